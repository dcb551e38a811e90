//! YARN's final status, for a driver on the gateway that ends after a good action.

use super::job::context;
use super::site::{Site, application_in};
use howdah::{Error, Result};
use howdah_integration::{Process, assert_mentions, trials};
use std::process::Command;

trials![the_final_status_is_that_of_the_program];

/// Makes this test the program, and says how it ends.
const ENDING: &str = "HOWDAH_TEST_ENDING";

fn program(ending: &str) -> Result<()> {
    let context = context(&[("howdah.executor.cores", "1")]);
    assert_eq!(context.range(0..10, 1).count()?, 10);
    match ending {
        "return Err" => Err(Error::new("too few rows")),
        "panic" => panic!("too few rows"),
        _ => Ok(()),
    }
}

fn the_final_status_is_that_of_the_program() {
    if let Ok(ending) = std::env::var(ENDING) {
        std::process::exit(program(&ending).is_err().into());
    }
    let site = Site::shared();
    for (ending, status, reason) in [
        ("return", "SUCCEEDED", ""),
        ("return Err", "FAILED", "exited with code 1"),
        ("panic", "FAILED", "too few rows"),
    ] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "yarn::endings::the_final_status_is_that_of_the_program"]).env(ENDING, ending);
        let mut driver = Process::start(&mut command);
        driver.wait();
        let id = application_in(&driver.stderr());
        assert_eq!(site.final_status(&id), status, "{ending}: {}", driver.stderr());
        assert_mentions(&site.application(&id)["diagnostics"], &[reason]);
    }
}
