//! Runs the job with its tasks in other processes, as a cluster does. It needs `howdah` on the `PATH`.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn it_counts_words() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-job");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("in.txt"), "to be or\nnot to be\n").unwrap();

    let master = if cfg!(target_os = "linux") { "local-cluster[2,1]" } else { "local[2]" };
    let mut job = Command::new(env!("CARGO_BIN_EXE_new-job"));
    job.current_dir(&folder).args(["in.txt", "out", "--master", master]);
    assert!(job.status().unwrap().success());

    let files = fs::read_dir(folder.join("out")).unwrap();
    let saved: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let mut counts: Vec<&str> = saved.lines().collect();
    counts.sort_unstable();
    assert_eq!(counts, ["be\t2", "not\t1", "or\t1", "to\t2"]);
}
