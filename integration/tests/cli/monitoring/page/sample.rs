//! A real saved page, whose report a test changes into one that is hard to bring about.

use crate::monitoring::browser::Browser;
use howdah_integration::{Folder, Run, howdah};
use serde_json::{Value, json};

const REPORT_ELEMENT: &str = r#"<script type="application/json" id="report">"#;

/// The JSON that a saved page holds.
pub(super) fn json_in(page: &str) -> &str {
    page.split_once(REPORT_ELEMENT).unwrap().1.split_once("</script>").unwrap().0
}

pub(super) struct Sample {
    /// At first, that of counting a small file.
    pub(super) report: Value,
    page: String,
    folder: Folder,
}

impl Sample {
    pub(super) fn new() -> Self {
        let folder = Folder::new();
        howdah(&["count", &folder.put("in.txt", "a\n"), "--report", &folder.path("job.html")]).succeeds();
        let page = std::fs::read_to_string(folder.path("job.html")).unwrap();
        Self { report: serde_json::from_str(json_in(&page)).unwrap(), page, folder }
    }

    /// An attempt like the first, which runs for 100 ms after that of the partition before.
    pub(super) fn task(&self, partition: u64) -> Value {
        let mut task = self.report["stages"][0]["tasks"][0].clone();
        task["partition"] = json!(partition);
        (task["start_ms"], task["end_ms"]) = (json!(partition * 100), json!(partition * 100 + 100));
        task
    }

    /// A stage like the first, which reads the shuffle of the one before.
    pub(super) fn stage(&self, id: u64, tasks: Vec<Value>) -> Value {
        let mut stage = self.report["stages"][0].clone();
        (stage["id"], stage["parents"]) = (json!(id), json!(Vec::from_iter(id.checked_sub(1))));
        (stage["partitions"], stage["tasks"]) = (json!(tasks.len()), json!(tasks));
        stage
    }

    pub(super) fn open(&self) -> Browser {
        let page = self.page.replace(json_in(&self.page), &self.report.to_string());
        let mut browser = Browser::start();
        browser.open(&format!("file://{}", self.folder.put("sample.html", page)));
        browser
    }
}
