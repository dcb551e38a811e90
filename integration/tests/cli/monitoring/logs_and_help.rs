//! `RUST_LOG`, the scheduler's metrics, `--help` and completions.

use howdah_integration::{Cluster, Folder, Run, assert_mentions, eventually, howdah, howdah_program};
use std::process::Command;

#[test]
fn rust_log_chooses_the_logs_and_they_go_to_standard_error() {
    let folder = Folder::new();
    let logs = |filter: &str| {
        let mut count = howdah(&["count", &folder.put("in.txt", "a\n"), "-Dfs.s3a.secret.key=hunter2"]);
        let output = count.env("RUST_LOG", filter).output().unwrap();
        assert_eq!(output.stdout, b"1\n");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(logs("howdah=error"), "");
    let (info, everything) = (logs("howdah=info"), logs("trace"));
    assert_mentions(&info, &["INFO", "job 0 starts: count at jobs.rs:", "job 0 succeeded"]);
    assert!(!info.contains("DEBUG") && !info.contains('\x1b'), "{info}");
    assert_mentions(&everything, &["partition 0 of stage 0 starts on"]);
    assert!(!everything.contains("hunter2"));
}

#[test]
fn the_scheduler_counts_stages_for_prometheus() {
    let (folder, cluster) = (Folder::new(), Cluster::start(&howdah_program(), 1, &[]));
    howdah(&["wordcount", &folder.put("in.txt", "a b\n"), &folder.path("out"), "--master", &cluster.master]).succeeds();
    let metrics = || cluster.curl().arg(cluster.master.replace("df://", "https://") + "/api/metrics").succeeds();
    assert_mentions(metrics(), &["job_submitted_total 2\n", "pending_task_queue_size"]);
    eventually("both stages count as completed", || metrics().contains("job_completed_total 2\n"));
}

#[test]
fn every_command_has_an_example_that_uses_only_its_own_options() {
    let overview = howdah(&["--help"]).succeeds();
    let commands =
        overview.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"doctor") && commands.contains(&"executor"), "{overview}");
    for command in commands {
        let help = howdah(&[command, "--help"]).succeeds();
        let (options, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("no example in: {help}"));
        assert_mentions(examples, &[&format!("howdah {command} ")]);
        let used = examples.lines().filter(|line| line.contains(&format!("howdah {command} ")));
        let used: Vec<_> = used.flat_map(str::split_whitespace).filter(|word| word.starts_with("--")).collect();
        assert_mentions(options, &used);
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let complete = |line: &str| {
        let script = r#"source <("$0" completions bash); COMP_WORDS=(howdah "$@"); COMP_CWORD=$#
            _howdah howdah "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        Command::new("bash").args(["-c", script]).arg(howdah_program()).args(line.split(' ')).succeeds()
    };
    assert_eq!(complete("doc"), "doctor\n");
    assert_eq!(complete("wordcount in out --overw"), "--overwrite\n");
    assert_eq!(complete("count in --format seq"), "sequence\n");
    for shell in ["zsh", "fish"] {
        assert_mentions(howdah(&["completions", shell]).succeeds(), &["wordcount", "overwrite"]);
    }
}
