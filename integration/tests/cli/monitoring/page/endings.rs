//! What the page says of how a program ended.

use super::program::{Program, be_program, wait_at};
use super::sample::{Sample, json_in};
use crate::monitoring::browser::Browser;
use howdah::{Context, Error, Result};
use howdah_integration::{assert_mentions, eventually};
use serde_json::Value;

fn end_after_a_good_action(context: Context, how: &str) -> Result<()> {
    assert_eq!(context.range(0..10, 2).count()?, 10);
    wait_at("end");
    match how {
        "return" => Ok(()),
        "return Err" => Err(Error::new("too few rows")),
        "panic" => panic!("too few rows"),
        "stop as failed" => context.stop_as_failed("too few rows"),
        "stop, then return Err" => context.stop().and(Err(Error::new("too few rows"))),
        "exit with 0" => std::process::exit(0),
        "exit with 3" => std::process::exit(3),
        _ => unreachable!("{how}"),
    }
}

#[test]
fn a_program_that_fails_after_a_good_action_has_failed() {
    be_program(end_after_a_good_action);
    let mut browser = Browser::start();
    for (how, code, is_told_live, reason) in [
        ("return", 0, true, &[][..]),
        ("return Err", 1, true, &["exited with code 1"]),
        ("panic", 101, true, &["panicked at ", "endings.rs:", "too few rows"]),
        ("stop as failed", 0, true, &["too few rows"]),
        ("stop, then return Err", 1, false, &["exited with code 1"]),
        ("exit with 0", 0, false, &[]),
        ("exit with 3", 3, false, &["exited with code 3"]),
    ] {
        let check = |browser: &mut Browser| {
            assert_eq!(browser.text("#status"), if reason.is_empty() { "succeeded" } else { "failed" }, "{how}");
            assert_eq!(browser.text("#failures").is_empty(), reason.is_empty(), "{how}");
            assert_mentions(browser.text("#failures"), reason);
            assert_mentions(browser.text("#jobs"), &["succeeded"]);
        };
        let mut program = Program::start(how);
        if is_told_live {
            program.open_live_page(&mut browser);
        }
        program.open_gate("end");
        if is_told_live {
            eventually("the live page heard of the end", || browser.text("#status") != "running");
            check(&mut browser);
        }
        assert_eq!(program.open_saved_page(&mut browser), Some(code), "{how}: {}", program.process.stderr());
        check(&mut browser);
    }
    assert!(browser.faults.is_empty(), "{:?}", browser.faults);
}

#[test]
fn a_program_that_goes_on_without_its_context_still_tells_the_live_page() {
    be_program(|context, _| {
        context.range(0..10, 2).count()?;
        wait_at("drop");
        drop(context);
        wait_at("end");
        Ok(())
    });
    let (mut program, mut browser) = (Program::start(""), Browser::start());
    program.open_live_page(&mut browser);
    program.open_gate("drop");
    browser.wait_for("#status", "succeeded");
    assert!(program.process.is_running());
}

#[test]
fn a_driver_that_is_stopped_in_its_first_job_leaves_a_page_that_shows_the_job() {
    be_program(|context, _| {
        let is_stuck = || !howdah::TaskContext::get().unwrap().is_interrupted();
        let numbers = context.range(0..2, 2).map(move |number| {
            eventually("the task was interrupted", || number == 0 || !is_stuck());
            number
        });
        numbers.count().map(drop)
    });
    let mut browser = Browser::start();
    for (signal, status, story) in [
        (libc::SIGKILL, "unfinished", ["had not ended", "Job 0 was running: count at endings.rs:"]),
        (libc::SIGINT, "interrupted", ["The program was interrupted", "Job 0 failed: count at endings.rs:"]),
    ] {
        let mut program = Program::start("");
        program.process.line_with("job page: ");
        // Every version of the file is whole.
        eventually("the file showed the second task", || {
            let page = std::fs::read_to_string(program.folder.path("job.html")).unwrap();
            let report: Value = serde_json::from_str(json_in(&page)).unwrap();
            report["stages"][0]["tasks"][0]["status"] == "succeeded"
                && report["stages"][0]["tasks"][1]["status"] == "running"
        });
        program.process.signal(signal);
        program.open_saved_page(&mut browser);
        assert_eq!(browser.text("#status"), status);
        assert_mentions(browser.text("#failures"), &story);
        assert_mentions(browser.text("#totals"), &["1 job, 1 stage", "1 / 2"]);
        assert_eq!(browser.count(".running"), 0);
    }
}

#[test]
fn a_report_keeps_the_fields_of_its_first_version_and_needs_no_others() {
    let keep = |record: &mut Value, fields: &str| {
        let (record, fields) = (record.as_object_mut().unwrap(), Vec::from_iter(fields.split_whitespace()));
        record.retain(|field, _| fields.contains(&&**field));
        assert_eq!(record.len(), fields.len(), "{record:?}");
    };
    let mut sample = Sample::new();
    keep(&mut sample.report, "version program master started_at_ms elapsed_ms finished warnings jobs stages");
    keep(&mut sample.report["jobs"][0], "id name status start_ms end_ms");
    keep(&mut sample.report["stages"][0], "id name job parents operators partitions tasks");
    keep(
        &mut sample.report["stages"][0]["tasks"][0],
        "partition attempt status executor host preferred_hosts locality input input_is_local start_ms end_ms \
         input_bytes output_bytes shuffle_read_bytes shuffle_write_bytes spill_bytes cache_read_bytes cache_write_bytes",
    );
    assert_eq!(sample.report["version"], 1);
    let mut browser = sample.open();
    assert_eq!(browser.text("#status"), "succeeded");
    assert_mentions(browser.text("#tasks"), &["in.txt", "Node-local"]);
    assert!(browser.faults.is_empty(), "{:?}", browser.faults);
}
