//! Outputs that outlive a killed driver or a full disk.

use howdah_integration::{
    Folder, Process, Run, assert_mentions, eventually, files_under, howdah, howdah_program, words,
};
use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn a_sweep_with_no_path_restores_the_output_of_a_driver_killed_on_this_machine() {
    let folder = Folder::new();
    let (input, out) = (folder.put("in", words(1, 16 << 20)), folder.put("out/part-00000", "old"));
    let local = format!("howdah.local.dir={}", folder.path("local"));
    let driver = Process::start(&mut howdah(&["wordcount", &input, &folder.path("out"), "--overwrite", "-D", &local]));
    let is_note = |file: &std::path::PathBuf| file.extension().is_some_and(|extension| extension == "v1");
    eventually("the job has begun", || files_under(folder.path("local")).iter().any(is_note));
    drop(driver);

    assert_mentions(howdah(&["sweep", "-D", &local]).succeeds(), &["/out: left a job that may be alive"]);
    // The next step of the job would have been this one.
    let job = folder.path(&format!(".out.howdah/{}", folder.list(".out.howdah")[0]));
    fs::create_dir(format!("{job}/replaced")).unwrap();
    fs::rename(folder.path("out"), format!("{job}/emptying")).unwrap();

    let sweep = || howdah(&["sweep", "--older-than", "0s", "-D", &local]).succeeds();
    assert_mentions(sweep(), &["/out: restored the old output"]);
    assert_eq!(fs::read_to_string(out).unwrap(), "old");
    assert_eq!(folder.list(""), ["in", "local", "out"]);
    assert!(files_under(folder.path("local")).is_empty());
}

#[test]
fn a_sweep_of_a_folder_restores_what_the_first_release_set_aside() {
    let folder = Folder::new();
    folder.put("tables/.sales.howdah/v1-killed/old/part-00000", "old");
    let local = format!("howdah.local.dir={}", folder.path("local"));
    let swept = howdah(&["sweep", &folder.path(""), "--older-than", "0s", "-D", &local]).succeeds();
    assert_mentions(swept, &["tables/sales: restored"]);
    assert_eq!(files_under(folder.path("tables")), [Path::new(&folder.path("tables/sales/part-00000"))]);
}

/// Runs out of bytes in a task, and then out of inodes at each step of the job up to its last.
#[test]
fn a_full_disk_leaves_the_old_output_and_nothing_else() {
    const SCRIPT: &str = r#"
        mount -t tmpfs -o "$2" none disk && mkdir disk/out && echo old >disk/out/part || exit
        "$1" sort in disk/out --overwrite --partitions 1 2>&1
        echo "exit $?:" $(cd disk && find . -mindepth 1 | LC_ALL=C sort)"#;
    let folder = Folder::new();
    folder.put("in", words(1, 64 << 10));
    fs::create_dir(folder.path("disk")).unwrap();
    let limits = ["size=16k".to_owned()].into_iter().chain((4..30).map(|count| format!("nr_inodes={count}")));
    for (failures, limit) in limits.enumerate() {
        let mut run = Command::new("unshare");
        run.args(["-rm", "sh", "-c", SCRIPT, "sh"]).arg(howdah_program()).arg(&limit).current_dir(folder.path(""));
        // Inside the namespace the user is root, and must not meet the real root's folders.
        let said = run.env("TMPDIR", folder.path("")).succeeds();
        if said.contains("exit 0") {
            assert!(failures > 5 && said.ends_with(": ./out ./out/_SUCCESS ./out/part-00000\n"), "{limit}: {said}");
            return;
        }
        assert_mentions(format!("{limit}: {said}"), &["No space left", "exit 1: ./out ./out/part\n"]);
    }
    panic!("the job never had room");
}
