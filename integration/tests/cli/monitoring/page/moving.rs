//! Finding one's way through the page, by keyboard too.

use super::sample::Sample;
use howdah_integration::assert_mentions;
use serde_json::json;

#[test]
fn the_timeline_is_read_zoomed_and_used_by_keyboard_alone() {
    let mut sample = Sample::new();
    let task = |partition: u64| {
        let (mut task, host) = (sample.task(partition), format!("dn{}", partition % 2));
        (task["executor"], task["host"]) = (json!(host), json!(host));
        task
    };
    sample.report["stages"][0] = sample.stage(0, (0..60).map(task).collect());
    let mut browser = sample.open();
    browser.tab_to("canvas", "");
    for (keys, partition, host) in [
        (&[][..], 0, "dn0"),
        (&["ArrowRight", "ArrowRight", "ArrowLeft"], 2, "dn0"),
        (&["PageDown"], 8, "dn0"),
        (&["ArrowDown", "ArrowDown"], 7, "dn1"),
        (&["+", "+", "+", "End", "ArrowRight"], 59, "dn1"),
    ] {
        browser.press(keys);
        assert_mentions(browser.text("#tooltip"), &[&format!("partition {partition},"), &format!("on {host}")]);
    }
    // An eighth of 6 s is shown, up to the end. So the attempt from 5.5 s to 5.6 s is now left of the middle.
    browser.mouse("mouseMoved", "canvas", (0.43, 0.85));
    assert_mentions(browser.text("#tooltip"), &["partition 55,"]);
    browser.press(&["Enter"]);
    assert_mentions(browser.text("#selection"), &["Stage 0"]);

    browser.tab_to("#timeline h2 button", "Zoom out");
    assert_eq!(browser.text("#tooltip"), "");
    browser.press(&["Enter"]);
    assert_eq!((browser.text("#timeline h2 button"), browser.count("canvas:focus")), (String::new(), 1));
    assert!(browser.faults.is_empty(), "{:?}", browser.faults);
}

#[test]
fn the_link_of_a_failure_leads_to_its_row() {
    let mut sample = Sample::new();
    let mut tasks = Vec::from_iter((0..100).map(|partition| sample.task(partition)));
    (tasks[73]["status"], tasks[73]["error"]) = (json!("failed"), json!("a bad record"));
    sample.report["stages"][0] = sample.stage(0, tasks);
    let mut browser = sample.open();
    for (width, height) in [(1280, 700), (390, 700)] {
        browser.resize(width, height);
        browser.type_into("#tasks input", "succeeded");
        browser.click("#tasks th:nth-child(2) button");
        browser.tab_to("#failures button", "Stage 0, partition 73");
        browser.press(&["Enter"]);
        assert_mentions(browser.text("#tasks tr:focus"), &["\t73\t", "failed", "a bad record"]);
        assert!(browser.is_in_sight("#tasks tr:focus .failed"), "{width} wide");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    }
}

#[test]
fn the_graph_shows_every_call_and_line_number_and_follows_the_chosen_stage() {
    let mut sample = Sample::new();
    sample.report["stages"] = (0..32).map(|id| sample.stage(id, vec![sample.task(0)])).collect();
    let call = |line| format!("map_partitions_with_index at the sessions of one day, by country and device.rs:{line}");
    sample.report["stages"][0]["operators"] = (1001..1010).map(call).collect();
    let mut browser = sample.open();
    browser.resize(800, 900);
    assert!(browser.is_in_sight("#graph .line") && browser.text("#graph .line") == ":1001");

    assert!(!browser.text("#graph").contains(":1004"));
    browser.tab_to("#graph button", "4 more");
    browser.press(&["Enter"]);
    assert_eq!(browser.count("#graph .stage:first-of-type .line"), 9);
    assert_eq!([browser.text("#graph :focus"), browser.text("#selection")], ["Show fewer", ""]);
    assert!(browser.is_in_sight("#graph .stage:first-of-type > :last-child"));

    browser.click("#stages .pager button:last-child");
    browser.click("#stages tbody tr:last-child button");
    browser.evaluate("scrollTo(0, 0)");
    assert_mentions(browser.text("#graph .chosen"), &["Stage 29"]);
    assert!(browser.is_in_sight("#graph .chosen .title"));
}
