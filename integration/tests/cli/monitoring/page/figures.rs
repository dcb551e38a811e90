//! Whether the page's figures and names are the true ones.

use super::program::{Program, be_program, file};
use super::sample::{Sample, json_in};
use super::{HOSTILE, assert_unharmed};
use crate::monitoring::browser::Browser;
use howdah_integration::{Folder, Report, Run, assert_mentions, hadoop, howdah, unique, words};
use serde_json::json;

const OUTPUT: &str = "#totals > div:last-child";

#[test]
fn the_remote_filter_lists_every_task_that_read_from_another_host() {
    let mut sample = Sample::new();
    let task = |partition: u64| {
        let mut task = sample.task(partition);
        let locality = ["NODE_LOCAL", "RACK_LOCAL"].get(partition as usize / 2).unwrap_or(&"ANY");
        let (input, hosts) = if partition < 11 { ("hdfs://nn/a", &["dn1", "dn2"][..]) } else { ("s3a://b/a", &[][..]) };
        (task["locality"], task["input_is_local"]) = (json!(locality), json!(partition < 2));
        (task["input"], task["preferred_hosts"]) = (json!(format!("{input}:0+1")), json!(hosts));
        task
    };
    sample.report["stages"][0] = sample.stage(0, (0..12).map(task).collect());
    let mut browser = sample.open();
    assert_mentions(browser.text("#tasks"), &["Preferred hosts", "dn1, dn2"]);
    for (word, rows) in [("remote", 10), (" hdfs", 9), (" rack-local", 2)] {
        browser.type_into("#tasks input", word);
        assert_eq!(browser.count("#tasks tbody tr"), rows, "{word}");
    }
}

#[test]
fn with_locality_off_a_task_on_its_blocks_host_is_still_local() {
    const BLOCK: usize = 16 << 10;
    let (folder, input, block_size) = (Folder::new(), unique("hdfs://"), format!("dfs.blocksize={BLOCK}"));
    hadoop(&[
        "fs",
        "-D",
        &block_size,
        "-D",
        "dfs.replication=1",
        "-put",
        &folder.put("in", words(1, 48 * BLOCK)),
        &input,
    ]);
    howdah(&["count", &input, "--master", "local-cluster[1,1]", "-Dhowdah.locality.enabled=false"])
        .args(["--report", &folder.path("job.html")])
        .succeeds();
    let page = std::fs::read_to_string(folder.path("job.html")).unwrap();
    let report: Report = serde_json::from_str(json_in(&page)).unwrap();
    let (local, remote): (Vec<_>, Vec<_>) =
        report.attempts().partition(|task| task.preferred_hosts.contains(&task.host));
    let local_bytes: u64 = local.iter().map(|task| task.input_bytes).sum();
    let share = local_bytes * 100 / report.attempts().map(|task| task.input_bytes).sum::<u64>();

    let mut browser = Browser::start();
    browser.open(&format!("file://{}", folder.path("job.html")));
    let counts = [format!("Node-local: {}\n", local.len()), format!("Remote: {}", remote.len())];
    assert_mentions(browser.text(".legend"), &[&counts[0], &counts[1]]);
    assert_mentions(browser.text("#totals"), &[&format!("Read locally\n{share}%")]);
}

#[test]
fn output_is_what_was_kept() {
    be_program(|context, failing| {
        // Each line has two bytes.
        context.range(0..5, 1).save_as_text_file(file("kept"))?;
        if failing == "task" {
            let all_but_the_last = |number| if number < 8 { Ok(number) } else { Err("a bad record") };
            return context.range(0..9, 9).try_map(all_but_the_last).save_as_text_file(file("lost"));
        }
        // The last task puts a folder where the commit wants a file.
        let obstruct = |number| match number {
            7 => std::fs::create_dir_all(file("lost/_SUCCESS/x").replace("file://", "")).map(|()| number),
            _ => Ok(number),
        };
        context.range(0..8, 8).try_map(obstruct).save_as_text_file(file("lost"))
    });
    let mut browser = Browser::start();
    for failing in ["task", "commit"] {
        assert_eq!(Program::start(failing).open_saved_page(&mut browser), Some(1), "{failing}");
        assert_eq!(browser.text(OUTPUT), "Output\n10 B\n16 B in unfinished saves", "{failing}");
        assert_mentions(browser.text("#graph .stage:nth-of-type(2)"), &["unfinished output 16 B"]);
    }
}

#[test]
fn a_copy_shows_its_bytes() {
    let (folder, mut browser) = (Folder::new(), Browser::start());
    folder.put("in/a", "x".repeat(700));
    folder.put("in/b", "x".repeat(77));
    howdah(&["cp", &folder.path("in"), &folder.path("out"), "--report", &folder.path("job.html")]).succeeds();
    browser.open(&format!("file://{}", folder.path("job.html")));
    assert_eq!(browser.text(OUTPUT).trim(), "Output\n777 B");
}

#[test]
fn names_groups_descriptions_and_counters_are_shown_as_text() {
    be_program(|context, _| {
        context.set_job_group(format!("group {HOSTILE}"), format!("description {HOSTILE}"));
        let numbers = context.range(0..4, 2).set_name(format!("name {HOSTILE}"));
        numbers.pipe("sh -c 'cat; echo \"reporter:counter:<img>,rows,600\" >&2'").count().map(drop)
    });
    let (mut program, mut browser) = (Program::start(""), Browser::start());
    assert_eq!(program.open_saved_page(&mut browser), Some(0), "{}", program.process.stderr());
    let [group, description, name] = ["group", "description", "name"].map(|label| format!("{label} {HOSTILE}"));
    assert_mentions(browser.text("#jobs"), &[&group, &description]);
    assert_mentions(browser.text("#graph"), &[&description, &name]);
    assert_mentions(browser.text("#stages"), &[&name]);
    assert_eq!(browser.text("#counters tbody").trim(), "<img>\trows\t1,200");
    assert_unharmed(&mut browser, "file://");
}
