//! This program, handed to stock servers: its child processes, what they print, and what is left when one is killed.

use crate::support::{Rig, cluster, sorted};
use futures::executor::block_on;
use howdah::hadoop::Configuration;
use howdah::hadoop::security::User;
use howdah::{Context, Rdd, TaskContext};
use howdah_integration::{
    Cluster, Folder, Process, Run, assert_mentions, children_of, eventually, files_under, howdah, is_alive,
};
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::time::Duration;

trials![
    map_outputs_outlive_a_killed_or_frozen_child,
    a_killed_executor_leaves_no_process_and_no_file,
    a_killed_driver_leaves_no_process_and_no_file,
    a_local_cluster_ends_with_its_driver_and_has_a_secret_of_its_own,
    a_child_that_aborts_or_leaks_hurts_only_its_own_job,
    apps_shows_true_states_and_kill_ends_a_hung_application,
    what_tasks_print_reaches_the_driver_with_task_and_host,
    an_edited_program_runs_beside_the_old_one_with_no_restart,
    tasks_find_their_files_and_not_the_secret,
    tasks_get_their_drivers_user_and_its_latest_secrets,
];

/// As the first argument, makes this program a user's driver.
pub(crate) const DRIVE: &str = "drive";
/// The test that edits this program finds this in its file.
static EDITION: [u8; 17] = *b"program edition 1";

pub(crate) fn drive() -> howdah::Result<ExitCode> {
    let context = howdah::init()?;
    let two = context.range(0..2, 2);
    match context.args()[1].as_str() {
        "edition" => {
            let editions = two.map(|_| String::from_utf8_lossy(std::hint::black_box(&EDITION)).into_owned());
            println!("{}", editions.collect()?.join(","));
        }
        "print" => two.for_each(|number| {
            println!("out {number}");
            eprintln!("err {number}");
            print!("unfinished {number}");
        })?,
        "panic" => two.for_each(|number| assert!(number == 0, "one is wrong"))?,
        "file" => println!("{}", two.map(|_| read(task().file("a.txt").unwrap()) + &read("b.txt")).collect()?.concat()),
        _ => two.repartition(2).map_partitions(|_| hang()).for_each(|()| ())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn task() -> TaskContext {
    TaskContext::get().unwrap()
}

fn read(file: impl AsRef<std::path::Path>) -> String {
    std::fs::read_to_string(file).unwrap()
}

/// Starts a process, names it, and heeds no cancellation.
fn hang() -> Option<()> {
    let mut sleeper = Command::new("sleep").arg("600").spawn().unwrap();
    eprintln!("hanging with {}", sleeper.id());
    sleeper.wait().ok().map(drop)
}

fn driver(what: &str, master: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([DRIVE, what, "--master", master]);
    command
}

/// A driver whose task hangs, and the process that the task started.
fn hung(command: &mut Command) -> (Process, u32) {
    let mut driver = Process::start(command);
    let sleeper = driver.line_with("hanging with").split(' ').next_back().unwrap().parse().unwrap();
    (driver, sleeper)
}

fn all_gone(processes: &[u32], disk: &str) {
    eventually("the processes and files are gone", || {
        !processes.iter().any(|id| is_alive(*id)) && files_under(disk).is_empty()
    });
}

fn apps(cluster: &Cluster) -> Value {
    serde_json::from_str(&howdah(&["apps", "--json", "--master", &cluster.master]).succeeds()).unwrap()
}

fn map_outputs_outlive_a_killed_or_frozen_child() {
    let cluster = cluster(2);
    let rig = Rig::new(&cluster.master, &[]);
    let gate = rig.gate("gate");
    let action = gate.hold(&rig.context.range(0..60, 6).repartition(2), 0).spawn(Rdd::collect);
    gate.await_marks("held", 2);
    let children = [cluster.children(0), cluster.children(1)].concat();
    assert_eq!(children.len(), 2);
    for (child, signal) in children.iter().zip([libc::SIGKILL, libc::SIGSTOP]) {
        // SAFETY: `kill` touches no memory, and the process is a child of an executor of this test.
        unsafe { libc::kill(*child as i32, signal) };
    }
    eventually("the children have ended", || !children.iter().any(|child| is_alive(*child)));
    gate.open();
    assert_eq!(sorted(block_on(action).unwrap()), Vec::from_iter(0..60));

    let children = [cluster.children(0), cluster.children(1)].concat();
    let report = rig.report();
    assert_eq!((report.stages[0].reruns(), sorted(report.stages[1].reruns())), (vec![], vec![0, 1]));
    (0..2).for_each(|index| all_gone(&children, &cluster.disk(index)));
}

fn a_killed_executor_leaves_no_process_and_no_file() {
    let mut cluster = cluster(1);
    let (mut driver, sleeper) = hung(driver("hang", &cluster.master).arg("-Dhowdah.executor.wait=100ms"));
    let child = cluster.children(0)[0];
    assert!(!files_under(cluster.disk(0)).is_empty());
    cluster.executors[0].signal(libc::SIGKILL);
    all_gone(&[child, sleeper], &cluster.disk(0));
    assert!(!driver.wait().success());
    assert_mentions(driver.stderr(), &["no executor"]);
    assert_eq!(apps(&cluster)["executors"][0]["state"], "lost");
}

fn a_killed_driver_leaves_no_process_and_no_file() {
    let cluster = cluster(1);
    let (mut driver, sleeper) = hung(&mut driver("hang", &cluster.master));
    let child = cluster.children(0)[0];
    driver.signal(libc::SIGKILL);
    all_gone(&[child, sleeper], &cluster.disk(0));
    assert_eq!(apps(&cluster)["applications"][0]["state"], "lost");
}

fn a_local_cluster_ends_with_its_driver_and_has_a_secret_of_its_own() {
    let folder = Folder::new();
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let disk = format!("-Dhowdah.local.dir={}", folder.path(""));
        let (mut driver, sleeper) = hung(driver("hang", "local-cluster[2,1]").arg(disk));
        let servers = children_of(driver.id());
        assert_eq!(servers.len(), 3);
        let mut processes: Vec<_> = servers.iter().flat_map(|server| children_of(*server)).chain([sleeper]).collect();
        processes.extend(&servers);
        let lines = servers.iter().map(|server| read(format!("/proc/{server}/cmdline"))).collect::<String>();
        let address = lines.split('\0').skip_while(|arg| *arg != "--scheduler").nth(1).unwrap();
        assert_mentions(howdah(&["apps", "--master", address]).fails(), &["does not share the secret"]);
        driver.signal(signal);
        all_gone(&processes, &folder.path(""));
    }
}

fn a_child_that_aborts_or_leaks_hurts_only_its_own_job() {
    let (cluster, folder) = (cluster(0), Folder::new());
    let mut executor = howdah(&["executor", "--scheduler", &cluster.master, "--cores", "2"]);
    executor.args(["-Dhowdah.executor.memory=50m", "-Dhowdah.executor.memoryOverhead=150m"]);
    let mut executor = Process::start(executor.arg(format!("-Dhowdah.local.dir={}", folder.path(""))));
    executor.line_with("has joined");
    let (calm, wild) = (Rig::new(&cluster.master, &[]), Rig::new(&cluster.master, &[("howdah.task.maxFailures", "2")]));
    let gate = calm.gate("gate");
    let bystander = gate.hold(&calm.context.range(0..5, 1), 0).spawn(Rdd::count);
    gate.await_marks("held", 1);

    let one = wild.context.range(0..1, 1);
    let aborted = one.for_each(|_| {
        eprintln!("last words");
        std::process::abort()
    });
    assert_mentions(aborted.unwrap_err(), &["2 times", "SIGABRT", "127.0.0.1", "last words"]);
    let leaked = one.for_each(|_| {
        for _ in 0..200 {
            std::mem::forget(std::hint::black_box(vec![1u8; 10 << 20]));
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    assert_mentions(leaked.unwrap_err(), &["may take 200 MiB", "howdah.executor.memoryOverhead"]);
    assert_eq!(one.count().unwrap(), 1);

    gate.open();
    assert_eq!((block_on(bystander).unwrap(), calm.report().attempts().count()), (5, 1));
}

fn apps_shows_true_states_and_kill_ends_a_hung_application() {
    let cluster = cluster(1);
    let (mut stuck, sleeper) = hung(&mut driver("hang", &cluster.master));
    let (child, next) = (cluster.children(0)[0], Rig::new(&cluster.master, &[]));
    let states = || Vec::from_iter([0, 1].map(|index| apps(&cluster)["applications"][index]["state"].clone()));
    let waiting = next.context.range(0..7, 1).spawn(Rdd::count);
    eventually("the second application waits", || states() == ["running", "waiting"]);
    let listed = apps(&cluster);
    let (application, executor) = (&listed["applications"][0], &listed["executors"][0]);
    assert_eq!([&application["running_tasks"], &application["waiting_tasks"], &executor["running_tasks"]], [1; 3]);
    let id = application["id"].as_str().unwrap();
    assert_mentions(howdah(&["apps", "--master", &cluster.master]).succeeds(), &[id, "running", "alive", "127.0.0.2"]);

    let kill = || howdah(&["kill", id, "--master", &cluster.master]);
    assert_mentions(kill().env("HOWDAH_SECRET", "f".repeat(32)).fails(), &["does not share the secret"]);
    kill().succeeds();
    assert!(!stuck.wait().success());
    assert_mentions(stuck.stderr(), &["howdah kill"]);
    assert_eq!(block_on(waiting).unwrap(), 7);
    assert_eq!(states(), ["killed", "idle"]);
    assert_mentions(kill().fails(), &["no application", "howdah apps"]);
    next.report();
    assert_eq!(states(), ["killed", "finished"]);
    all_gone(&[child, sleeper], &cluster.disk(0));
}

fn what_tasks_print_reaches_the_driver_with_task_and_host() {
    let cluster = cluster(1);
    let output = driver("print", &cluster.master).output().unwrap();
    let marked = |words: &[&str]| {
        let lines = |task| words.iter().map(move |word| format!("[stage 0, task {task}, 127.0.0.2] {word} {task}\n"));
        (0..2).flat_map(lines).collect::<String>()
    };
    assert_eq!(String::from_utf8(output.stdout).unwrap(), marked(&["out", "unfinished"]));
    assert_mentions(String::from_utf8(output.stderr).unwrap(), &[&marked(&["err"])]);

    let output = driver("panic", &cluster.master).output().unwrap();
    let words = ["partition 1 of stage 0", "127.0.0.2", "one is wrong", "shipping.rs"];
    assert_mentions(String::from_utf8(output.stderr).unwrap(), &words);
}

fn an_edited_program_runs_beside_the_old_one_with_no_restart() {
    let (folder, edited) = (Folder::new(), "job");
    let cluster = cluster(2);
    let rig = Rig::new(&cluster.master, &[]);
    let gate = rig.gate("gate");
    let beside = gate.hold(&rig.context.range(0..5, 1), 0).spawn(Rdd::count);
    gate.await_marks("held", 1);
    let run = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!(r#"{script}; exec "$1" {DRIVE} edition --master "$2""#)]);
        shell.arg(std::env::current_exe().unwrap()).args([&folder.path(edited), &cluster.master]).succeeds()
    };
    let edition = String::from_utf8_lossy(std::hint::black_box(&EDITION));
    assert_eq!(run(r#"cp "$0" "$1""#), format!("{edition},{edition}\n"));
    // In place and to the same size, as a careless cache would miss it.
    let edit = format!(
        r#"at=$(grep -abom1 '{edition}' "$1" | cut -d: -f1); printf 2 | dd of="$1" bs=1 seek=$((at + 16)) conv=notrunc"#
    );
    assert_eq!(run(&edit), format!("{edition},{edition}\n").replace('1', "2"));
    gate.open();
    assert_eq!(block_on(beside).unwrap(), 5);
}

fn tasks_find_their_files_and_not_the_secret() {
    let (cluster, folder) = (cluster(1), Folder::new());
    let files = [folder.put("a.txt", "a"), folder.put("deep/b.txt", "b")];
    assert_eq!(driver("file", &cluster.master).args(["--files", &files.join(",")]).succeeds(), "abab\n");
    for master in ["local[1]", &cluster.master] {
        let context = Context::builder().master(master).file(&files[0]).build().unwrap();
        let seen = context
            .range(0..1, 1)
            .map(|_| (read(task().file("a.txt").unwrap()), task().file("b").unwrap_err().to_string()));
        let (text, missing) = seen.collect().unwrap().remove(0);
        assert_eq!(text, "a");
        assert_mentions(missing, &["\"b\"", "--files"]);
    }
    let twins = Context::builder().file(&files[0]).file(folder.put("deep/a.txt", "")).build();
    assert_mentions(twins.unwrap_err(), &["has the same name"]);
    assert_mentions(Context::builder().file(folder.path("none")).build().unwrap_err(), &["--files", "none"]);

    let rig = Rig::new(&cluster.master, &[]);
    let inherited = rig.context.range(0..1, 1).map(|_| {
        format!("{:?} {:?}", Vec::from_iter(std::env::vars()), task().file_systems().configuration().entries())
    });
    assert!(!inherited.collect().unwrap()[0].contains(howdah_integration::secret()));
}

fn tasks_get_their_drivers_user_and_its_latest_secrets() {
    let cluster = cluster(1);
    let shared = [("howdah.secrets.share", "true"), ("my.password", "hunter3"), ("howdah.proxy.user", "carol")];
    for (master, settings) in [("local[1]", &shared[..]), (&cluster.master, &shared), (&cluster.master, &[])] {
        let rig = Rig::new(master, settings);
        let conf = rig.context.configuration();
        for secret in [None, Some(b"hunter1".to_vec()), Some(b"hunter2".to_vec())] {
            secret.iter().for_each(|secret| conf.keyring().set_secret("db", secret.clone()));
            let seen = rig.context.range(0..1, 1).map(|_| known_to(task().file_systems().configuration()));
            assert_eq!(seen.collect().unwrap(), [known_to(conf)]);
            assert_eq!(known_to(conf).0, secret);
        }
        rig.context.stop().unwrap();
        assert!(!read(rig.folder.path("report.json")).contains("hunter"));
    }
}

fn known_to(conf: &Configuration) -> (Option<Vec<u8>>, Option<String>, String) {
    (conf.keyring().secret("db"), conf.get("my.password"), User::new(conf).unwrap().name())
}
