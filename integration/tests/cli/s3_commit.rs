//! `--overwrite` on S3 with a request of its commit failed, as a user would meet it.

use howdah_integration::{FlakyS3, Folder, Run, howdah, unique};

#[test]
fn after_a_fault_in_the_commit_a_sweep_leaves_one_whole_output() {
    let folder = Folder::new();
    let (old, new) = (folder.put("old", "a\nb\nc\nd\n"), folder.put("new", "w\nx\ny\nz\n"));
    for seed in 0..4 {
        let (s3, out) = (FlakyS3::start(seed), unique("s3a://test"));
        howdah(&["sort", &old, &out, "--partitions", "3"]).succeeds();

        let plan = s3.fail_commit();
        let through_relay = format!("-Dfs.s3a.endpoint={}", s3.endpoint());
        let mut overwrite = howdah(&["sort", &new, &out, "--partitions", "2", "--overwrite", &through_relay]);
        let succeeded = overwrite.arg("-Dfs.s3a.retry.limit=0").output().unwrap().status.success();
        assert!(s3.commit_fault_landed(), "{plan}");

        howdah(&["sweep", &out]).succeeds();
        let copy = format!("copy-{seed}");
        howdah(&["cp", &out, &folder.path(&copy)]).succeeds();
        let (text, names) = (String::from_utf8(folder.parts(&copy)).unwrap(), folder.list(&copy));
        assert!(text == "w\nx\ny\nz\n" || (text == "a\nb\nc\nd\n" && !succeeded), "{text:?} after {plan}");
        assert!(names.contains(&"_SUCCESS".into()), "{names:?} after {plan}");
    }
}
