//! The job page in Chromium, live and saved.

mod endings;
mod figures;
mod live;
mod moving;
mod program;
mod sample;

use super::browser::Browser;
use super::get;
use howdah_integration::{Cluster, Folder, Process, Run, assert_mentions, howdah, howdah_program, words};
use sample::Sample;
use serde_json::{Value, json};

/// With its folder, whose name ends in `<`, the path holds `</script>`.
const HOSTILE: &str = "<!--<script></script><img src=x onerror=\"window.hacked=1\">&amp;'{{script}}$&";

/// Writes a file of that name, and returns a glob for it.
fn put_hostile(folder: &Folder, suffix: &str, contents: &[u8]) -> String {
    folder.put(&format!("in/{HOSTILE}{suffix}"), contents);
    folder.path("in/*/*")
}

fn assert_unharmed(browser: &mut Browser, own_url: &str) {
    assert_eq!((browser.count("img"), browser.count("script")), (0, 2));
    assert_eq!(browser.evaluate("window.hacked"), Value::Null);
    assert!(browser.faults.is_empty(), "{:?}", browser.faults);
    let is_own = |url: &String| url.starts_with(own_url) || url == "data:,";
    assert!(!browser.requests.is_empty() && browser.requests.iter().all(is_own), "{:?}", browser.requests);
}

fn assert_shows_the_word_count(browser: &mut Browser, own_url: &str) {
    browser.wait_for("#status", "succeeded");
    assert_mentions(browser.text("#totals"), &["1 job, 2 stages", "7 / 7", "100%"]);
    assert_mentions(browser.text("#graph"), &["Stage 0", "Stage 1", "save_as_text_file", "at jobs.rs"]);
    assert_eq!((browser.count("#graph path"), browser.count("#tasks tbody tr")), (1, 7));
    assert_mentions(browser.text("#tasks"), &[&format!("{HOSTILE}.txt"), "plain.txt", "127.0.0.2"]);
    assert_mentions(browser.text("#findings"), &["Warning", HOSTILE]);
    assert_mentions(browser.text(".legend"), &["Node-local"]);

    browser.click("#graph .stage:nth-of-type(2)");
    assert_eq!(browser.count("#tasks tbody tr"), 3);
    assert_mentions(browser.text("#spread"), &["Median", "Shuffle read"]);
    browser.click("#selection button");
    browser.type_into("#tasks input", "onerror");
    assert_eq!(browser.count("#tasks tbody tr"), 2);
    assert_unharmed(browser, own_url);
}

#[test]
fn the_live_page_follows_a_job_to_its_end_and_the_saved_page_shows_the_same() {
    let (folder, mut browser) = (Folder::new(), Browser::start());
    let text = words(1, 20_000);
    // The bad byte draws a warning that names the file.
    let input = put_hostile(&folder, ".txt", &[b"\xff", &text.as_bytes()[1..]].concat());
    folder.put("in/other/plain.txt", text);
    // The job cannot end until the test gives it an executor.
    let mut cluster = Cluster::start(&howdah_program(), 0, &[]);
    let mut driver = Process::start(
        howdah(&["wordcount", &input, &folder.path("out"), "--min-partitions", "4", "--partitions", "3"])
            .args(["--master", &cluster.master, "--report", &folder.path("job.html")])
            .args(["-Dhowdah.ui.address=127.0.0.1:0", "-Dhowdah.executor.wait=10m", "-Dhowdah.input.packSize=0"]),
    );
    let url = driver.line_with("job page: ").replace("job page: ", "");

    let site = url.rsplitn(3, '/').last().unwrap();
    let guess = "0".repeat(32);
    for path in ["".into(), "report.json".into(), format!("{guess}/"), format!("{guess}/report.json")] {
        assert!(get(&format!("{site}/{path}")).starts_with("HTTP/1.1 404"), "{path}");
    }
    browser.open(&url);
    browser.wait_for("#graph", "0 / 4");
    assert_eq!(browser.text("#status"), "running");
    cluster.add_executors(1);
    assert_shows_the_word_count(&mut browser, &url);
    assert!(driver.wait().success(), "{}", driver.stderr());

    let saved = format!("file://{}", folder.path("job.html"));
    browser.open(&saved);
    assert_shows_the_word_count(&mut browser, &saved);
    browser.evaluate("document.body.insertAdjacentHTML('beforeend', '<img src=x onerror=window.hacked=1>')");
    howdah_integration::eventually("the policy refused markup that slipped in", || {
        assert_eq!(browser.evaluate("window.hacked"), Value::Null);
        browser.faults.len() >= 2
    });
}

#[test]
fn the_page_of_a_failed_job_gives_its_message_as_text() {
    let (folder, mut browser) = (Folder::new(), Browser::start());
    let input = put_hostile(&folder, ".gz", b"this is not gzip");
    let message = howdah(&["count", &input, "--report", &folder.path("job.html")]).fails();
    let saved = format!("file://{}", folder.path("job.html"));
    browser.open(&saved);
    assert_eq!(browser.text("#status"), "failed");
    assert_mentions(browser.text("#failures"), &[message.trim().trim_start_matches("error: "), HOSTILE, "1 attempt"]);
    assert_mentions(browser.text(".legend"), &["Failed or lost: 1"]);
    assert_unharmed(&mut browser, &saved);
}

#[test]
fn among_ten_thousand_tasks_the_page_finds_the_odd_ones_and_stays_small() {
    let mut sample = Sample::new();
    let like_the_first = |partition: u64| {
        let mut task = sample.task(partition);
        let (start, executor) = (partition / 8 * 100, format!("e{}", partition % 8));
        (task["executor"], task["host"]) = (json!(executor), json!(executor));
        (task["start_ms"], task["end_ms"]) = (json!(start), json!(start + if partition == 9999 { 9000 } else { 100 }));
        task["input_bytes"] = json!(if partition == 1234 { 64 << 20 } else { 1 << 20 });
        task
    };
    sample.report["stages"][0] = sample.stage(0, (0..10_000).map(like_the_first).collect());
    let mut browser = sample.open();

    assert_mentions(browser.text("#findings"), &["partition 1234 read 64.0 MiB", "partition 9999 took 9.0 s on e7"]);
    assert!(browser.count("*") < 2000);
    browser.click("#tasks .pager button:last-child");
    assert_mentions(browser.text("#tasks .pager"), &["26 to 50 of 10,000"]);
    browser.click("#tasks th:nth-child(2) button");
    assert_eq!(browser.text("#tasks td:nth-child(2)"), "9999");

    // The straggler ends the last executor's lane.
    browser.mouse("mouseMoved", "canvas", (0.99, 0.95));
    assert_mentions(browser.text("#tooltip"), &["partition 9999", "in.txt:"]);
    browser.mouse("mousePressed", "canvas", (0.3, 0.5));
    browser.mouse("mouseReleased", "canvas", (0.31, 0.5));
    assert_eq!(browser.text("#timeline h2 button"), "Zoom out");
    browser.mouse("mouseMoved", "canvas", (0.99, 0.95));
    assert_mentions(browser.text("#tooltip"), &["100 ms"]);
    assert!(browser.faults.is_empty(), "{:?}", browser.faults);
}

#[test]
fn an_address_that_is_taken_is_refused_unless_the_page_is_off() {
    let (folder, taken) = (Folder::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let setting = format!("-Dhowdah.ui.address={}", taken.local_addr().unwrap());
    let mut count = howdah(&["count", &folder.put("in.txt", "a\n"), &setting]);
    assert_mentions(count.fails(), &["job page", "howdah.ui.address"]);
    assert_eq!(count.arg("-Dhowdah.ui.enabled=false").succeeds(), "1\n");
}
