//! Jobs on a machine that is short of something, or shared with others.

use howdah_integration::{Folder, Process, Run, assert_mentions, eventually, files_under, howdah, howdah_program};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Runs `script` in a shell, with the program as `$0`.
fn shell(script: &str, args: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).arg(howdah_program()).args(args);
    command
}

fn numbers(range: std::ops::Range<u64>) -> String {
    range.map(|x| format!("{:08}\n", x * 7919 % 1_000_003)).collect()
}

fn sorted_lines(text: &str) -> Vec<u8> {
    let mut lines = Vec::from_iter(text.split_inclusive('\n'));
    lines.sort_unstable();
    lines.concat().into_bytes()
}

#[test]
fn a_sort_of_many_files_with_many_spills_needs_no_more_than_256_open_files() {
    let folder = Folder::new();
    (0..300).for_each(|file| drop(folder.put(&format!("in/{file}"), numbers(file * 300..(file + 1) * 300))));
    for (master, partitions) in [("local[32]", "300"), ("local-cluster[2,2]", "1")] {
        let (input, output) = (folder.path("in"), folder.path(partitions));
        let sort = ["sort", &input, &output, "--master", master, "--partitions", partitions];
        shell(r#"ulimit -n 256 && exec "$0" "$@" -D howdah.executor.memory=64k"#, &sort).succeeds();
        assert!(folder.parts(partitions) == sorted_lines(&numbers(0..90_000)), "{master}");
    }
}

#[test]
fn a_disk_that_fills_with_spills_or_map_output_is_named_and_left_empty() {
    let folder = Folder::new();
    let input = folder.put("in", numbers(0..200_000));
    std::fs::create_dir(folder.path("small")).unwrap();
    for memory in ["64k", "1g"] {
        // A small disk of its own, in a mount namespace that ends with the shell.
        let script = r#"mount -t tmpfs -o size=256k none "$1" || exit 0
            "$0" sort "$2" "$3" -D "howdah.local.dir=$1" -D "howdah.executor.memory=$4" && exit 0
            find "$1" -type f | sed 's/^/left behind: /' >&2; exit 1"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(howdah_program());
        let message = command.args([&folder.path("small"), &input, &folder.path("results/out"), memory]).fails();
        assert_mentions(&message, &["space", "howdah.local.dir", "small"]);
        assert!(!message.contains("left behind"), "{message}");
        assert_eq!(folder.list("results"), [""; 0]);
    }
}

#[test]
fn shuffle_and_spill_files_are_their_users_alone_whatever_the_umask() {
    let folder = Folder::new();
    let input = folder.put("in", numbers(0..2_000_000));
    // SAFETY: `geteuid` touches no memory and cannot fail.
    let ours = folder.path(&format!("work/howdah-{}", unsafe { libc::geteuid() }));
    std::fs::create_dir_all(&ours).unwrap();
    std::fs::set_permissions(&ours, std::fs::Permissions::from_mode(0o755)).unwrap();
    let script = r#"umask 0 && exec "$0" sort "$1" "$2" -D "howdah.local.dir=$3" -D howdah.executor.memory=1m"#;
    let mut job = Process::start(&mut shell(script, &[&input, &folder.path("out"), &folder.path("work")]));
    eventually("a reducer spilled", || {
        job.signal(libc::SIGSTOP);
        let spilled = files_under(&ours).iter().any(|file| file.parent().unwrap().ends_with("scratch"));
        job.signal(if spilled { libc::SIGKILL } else { libc::SIGCONT });
        spilled
    });
    job.wait();
    assert_eq!(Command::new("find").args([&ours, "-perm", "/077"]).succeeds(), "");
}

#[test]
#[ignore = "slow tier: a shuffle of 14,143 map tasks"]
fn a_word_count_of_14143_files_needs_no_option() {
    let folder = Folder::new();
    (0..14_143).for_each(|file| drop(folder.put(&format!("in/{file}"), "word\n")));
    howdah(&["wordcount", &folder.path("in"), &folder.path("out")]).succeeds();
    assert_eq!(folder.parts("out"), b"word\t14143\n");
}
