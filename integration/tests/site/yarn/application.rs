//! What an application looks like to YARN and to its user, from its start to each way of ending.

use super::job::{Job, assert_counts, assert_local, put_input};
use super::site::{Site, application_in, get, kill, processes_of};
use howdah_integration::{Folder, Report, Run, assert_mentions, eventually, hadoop, howdah, testbed, trials, unique};

trials![
    the_main_job_runs_beside_its_blocks_in_both_modes,
    sql_reads_its_file_and_prints_its_rows_in_both_modes,
    a_running_application_shows_its_page_and_hides_its_secrets,
    a_failed_job_is_a_failed_application_in_both_modes,
    every_way_to_end_a_driver_on_the_gateway_frees_its_containers,
    every_way_to_end_a_driver_in_the_cluster_frees_its_containers,
    a_driver_in_the_cluster_outlives_its_submitter,
];

const MODES: [&str; 2] = ["--deploy-mode=client", "--deploy-mode=cluster"];

fn the_main_job_runs_beside_its_blocks_in_both_modes() {
    let (mut site, folder) = (Site::shared(), Folder::new());
    let input = put_input(&mut site);
    for mode in MODES {
        let (output, report) = (unique("s3a://test"), folder.path("report.json"));
        let mut command = howdah(&["wordcount", &input, &output, mode, "--report", &report, "-Dhowdah.yarn.queue=etl"]);
        let ran =
            site.aim(command.args(["-Dhowdah.app.name=$(words)", "-Dhowdah.locality.wait=120s"])).output().unwrap();
        let stderr = String::from_utf8_lossy(&ran.stderr);
        assert!(ran.status.success(), "{stderr}");
        assert_counts(&output);
        let (id, report) = (application_in(&stderr), Report::read(&report));
        assert_local(&report);
        assert_eq!(site.final_status(&id), "SUCCEEDED");
        let shown = site.application(&id);
        assert!(shown["name"] == "$(words)" && shown["queue"] == "root.etl" && shown["progress"] == 100.0, "{shown}");

        let joined = format!("executor {} on ", report.stages[0].tasks[0].executor);
        eventually("its logs were gathered", || site.application(&id)["logAggregationStatus"] == "SUCCEEDED");
        assert_mentions(hadoop(&["yarn", "logs", "-applicationId", &id]), &[&joined]);
    }
}

fn sql_reads_its_file_and_prints_its_rows_in_both_modes() {
    let (mut site, folder, table) = (Site::shared(), Folder::new(), unique("hdfs://") + ".csv");
    site.fs(&["-put", &folder.put("t.csv", "k,v\na,1\nb,2\na,3\n"), &table]);
    folder.put("daily.sql", format!("select k, sum(v) as total from '{table}' group by k order by k"));
    for mode in MODES {
        let mut command = howdah(&["sql", "-f", "daily.sql", "--output-format=csv", mode]);
        assert_eq!(site.aim(command.current_dir(folder.path(""))).succeeds(), "k,total\na,4\nb,2\n");
    }
}

fn a_running_application_shows_its_page_and_hides_its_secrets() {
    let (mut site, folder) = (Site::shared(), Folder::new());
    let (input, file) = (put_input(&mut site), folder.put("a \"$(odd)\" name", "text"));
    for mode in MODES {
        let mut job = Job::start(&site, &input, |job| job.args([mode, "-Dmy.password=hunter2", "--files", &file]));
        job.executors(3);
        let page = || site.application(&job.id)["trackingUrl"].as_str().unwrap_or_default().to_owned();
        eventually("YARN leads to the job page", || {
            page().starts_with("http://") && get(&(page() + "report.json")).contains("\"master\":\"yarn\"")
        });
        let key = std::env::var("AWS_SECRET_ACCESS_KEY").unwrap();
        for (process, command) in processes_of(&job.id).iter().filter(|(_, command)| command.contains("howdah yarn")) {
            let script = std::fs::read_to_string(format!("/proc/{process}/cwd/launch_container.sh")).unwrap();
            assert!(
                [command, &script].iter().all(|text| !text.contains("hunter2") && !text.contains(&key)),
                "{script}"
            );
        }
        job.finish();
    }
}

fn a_failed_job_is_a_failed_application_in_both_modes() {
    let (mut site, folder, input) = (Site::shared(), Folder::new(), unique("hdfs://") + ".gz");
    site.fs(&["-put", &folder.put("bad.gz", "this is not gzip"), &input]);
    for mode in MODES {
        let message = site.aim(&mut howdah(&["count", &input, mode])).fails();
        assert_mentions(&message, &["is corrupt"]);
        let id = application_in(&message);
        assert_eq!(site.final_status(&id), "FAILED");
        assert_mentions(&site.application(&id)["diagnostics"], &["is corrupt"]);
    }
}

fn assert_ends(site: &Site, input: &str, mode: &str, end: fn(&mut Job), status: &str) -> String {
    let mut job = Job::start(site, input, |job| job.arg(mode));
    job.executors(2);
    end(&mut job);
    assert!(!job.process.wait().success());
    assert_eq!(site.final_status(&job.id), status, "{}", job.process.stderr());
    job.process.stderr()
}

fn kill_in_yarn(job: &mut Job) {
    testbed("hadoop").args(["yarn", "application", "-kill", &job.id]).succeeds();
}

fn every_way_to_end_a_driver_on_the_gateway_frees_its_containers() {
    let mut site = Site::shared();
    let input = put_input(&mut site);
    assert_ends(&site, &input, MODES[0], |job| job.process.signal(libc::SIGINT), "KILLED");
    assert_ends(&site, &input, MODES[0], |job| job.process.signal(libc::SIGKILL), "FAILED");
    assert_mentions(assert_ends(&site, &input, MODES[0], kill_in_yarn, "KILLED"), &["was killed"]);
}

fn every_way_to_end_a_driver_in_the_cluster_frees_its_containers() {
    let mut site = Site::shared();
    let input = put_input(&mut site);
    assert_ends(&site, &input, MODES[1], |job| job.process.signal(libc::SIGINT), "KILLED");
    let message = assert_ends(&site, &input, MODES[1], |job| kill(&job.id, super::PROGRAM_ARGUMENT), "FAILED");
    assert_mentions(message, &["SIGKILL", "yarn logs"]);
    assert_mentions(assert_ends(&site, &input, MODES[1], kill_in_yarn, "KILLED"), &["was killed"]);
}

fn a_driver_in_the_cluster_outlives_its_submitter() {
    let mut site = Site::shared();
    let input = put_input(&mut site);
    let mut job = Job::start(&site, &input, |job| job.arg(MODES[1]));
    job.executors(1);
    job.process.signal(libc::SIGKILL);
    job.process.wait();
    job.open_gate();
    assert_eq!(site.final_status(&job.id), "SUCCEEDED");
    assert_counts(&job.output);
}
