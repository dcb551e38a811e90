//! The live page, while its reader and the network get in its way.

use super::program::{Program, be_program, file, wait_at};
use crate::monitoring::browser::Browser;
use howdah::{Context, Result};
use howdah_integration::assert_mentions;

/// The second job is the first to read a file, so it adds columns.
fn two_jobs(context: Context, _: &str) -> Result<()> {
    context.range(0..60, 30).map(|number| (number % 2, number)).reduce_by_key_in(2, |a, b| a + b).count()?;
    wait_at("second");
    context.text_file(file("in.txt")).count()?;
    wait_at("end");
    Ok(())
}

fn after_the_first_job() -> (Program, Browser) {
    be_program(two_jobs);
    let (mut program, mut browser) = (Program::start(""), Browser::start());
    program.folder.put("in.txt", "a\n");
    program.open_live_page(&mut browser);
    browser.wait_for("#jobs", "succeeded");
    (program, browser)
}

#[test]
fn the_page_says_when_the_driver_is_out_of_reach_and_catches_up() {
    let (mut program, mut browser) = after_the_first_job();
    browser.set_offline(true);
    browser.wait_for("#status", "no answer");
    assert_mentions(browser.text("#connection"), &["has not answered since", "Trying again"]);
    program.open_gate("second");
    browser.set_offline(false);
    browser.wait_for("#totals", "2 jobs");
    assert_eq!([browser.text("#status"), browser.text("#connection")], ["running", ""]);

    program.process.signal(libc::SIGKILL);
    browser.wait_for("#status", "no answer");
    assert_mentions(browser.text("#totals"), &["2 jobs"]);
}

#[test]
fn selected_text_pauses_the_page_with_a_sign_until_it_is_resumed() {
    let (program, mut browser) = after_the_first_job();
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#jobs td'))");
    browser.wait_for("#paused", "Paused while text is selected");
    program.open_gate("second");
    program.open_gate("end");
    browser.wait_for("#status", "succeeded");
    assert_mentions(browser.evaluate("String(getSelection())"), &["0: count at live.rs:"]);
    assert_mentions(browser.text("#totals"), &["1 job,"]);

    browser.click("#paused button");
    browser.wait_for("#totals", "2 jobs");
    assert_eq!(browser.text("#paused"), "");
}

#[test]
fn the_focus_stays_on_its_button_as_columns_appear_and_pages_run_out() {
    let (program, mut browser) = after_the_first_job();
    browser.tab_to("#tasks th button", "Shuffle write");
    assert!(!browser.text("#tasks thead").contains("Input"));
    program.open_gate("second");
    browser.wait_for("#tasks thead", "Input");
    assert_eq!(browser.text("#tasks :focus"), "Shuffle write");

    browser.tab_to("#tasks .pager button", "Next");
    browser.press(&["Enter", "Enter"]);
    assert_mentions(browser.text("#tasks .pager"), &["26 to "]);
    assert_eq!(browser.text("#tasks :focus"), "Next");
}
