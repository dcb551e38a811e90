//! What YARN will not run is explained, by the job and by `howdah doctor`.

use super::site::{Site, application_in};
use howdah_integration::{Folder, Process, Run, assert_mentions, howdah, trials};

trials![
    an_unknown_queue_and_a_container_past_the_maximum_are_refused,
    a_full_queue_is_named_while_the_application_waits,
    missing_and_wrong_site_files_are_named,
    the_doctor_checks_the_queue_and_an_executor,
];

fn count(site: &Site, options: &[&str]) -> std::process::Command {
    let mut command = howdah(&["count", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")]);
    site.aim(command.args(options));
    command
}

fn an_unknown_queue_and_a_container_past_the_maximum_are_refused() {
    let site = Site::shared();
    for mode in ["--deploy-mode=client", "--deploy-mode=cluster"] {
        let refusal = |setting| count(&site, &[mode, "-D", setting]).fails();
        assert_mentions(refusal("howdah.yarn.queue=nightly"), &["unknown queue: nightly", "root.etl"]);
        assert_mentions(refusal("howdah.executor.memory=100g"), &["maximum is 8192 MiB", "howdah.executor.memory"]);
        assert_mentions(refusal("howdah.executor.cores=64"), &["64 cores", "howdah.executor.cores"]);
    }
    assert_mentions(
        count(&site, &["--deploy-mode=cluster", "-Dhowdah.driver.memory=9g"]).fails(),
        &["howdah.driver.memory"],
    );
    assert_mentions(howdah(&["count", "x", "--deploy-mode=cluster"]).fails(), &["needs --master yarn"]);
}

fn a_full_queue_is_named_while_the_application_waits() {
    let site = Site::shared();
    for mode in ["--deploy-mode=client", "--deploy-mode=cluster"] {
        let mut process = Process::start(&mut count(&site, &[mode, "-Dhowdah.yarn.queue=full"]));
        assert_mentions(process.line_with("is full"), &["warning", "howdah.yarn.queue"]);
        process.signal(libc::SIGINT);
        assert!(!process.wait().success());
        assert_eq!(site.final_status(&application_in(&process.stderr())), "KILLED");
    }
    let impatient = count(&site, &["-Dhowdah.yarn.queue=full", "-Dhowdah.executor.wait=1s"]).fails();
    assert_mentions(impatient, &["no executor for 1s"]);
}

fn missing_and_wrong_site_files_are_named() {
    let (site, empty) = (Site::shared(), Folder::new());
    assert_mentions(count(&site, &[]).env("HADOOP_CONF_DIR", empty.path("")).fails(), &["yarn-site.xml"]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let message = count(&site, &[&format!("-Dyarn.resourcemanager.address={closed}")]).fails();
    assert_mentions(message, &["cannot reach the ResourceManager", &closed]);
}

fn the_doctor_checks_the_queue_and_an_executor() {
    let site = Site::shared();
    let doctor = |queue: &str| {
        let mut command = howdah(&["doctor", "--timeout=120s", &format!("-Dhowdah.yarn.queue={queue}")]);
        let output = site.aim(&mut command).output().unwrap();
        format!("{}{}", String::from_utf8_lossy(&output.stdout), output.status)
    };
    assert_mentions(doctor("etl"), &["the queue etl is open to you", "3 nodes", "ran a task", "exit status: 0"]);
    assert_mentions(doctor("full"), &["warn  the queue full is full"]);
    assert_mentions(doctor("nightly"), &["FAIL", "the queue nightly does not exist", "root.etl", "exit status: 1"]);
}
