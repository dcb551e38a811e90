//! `howdah ls`.

use howdah_integration::{Folder, Run, assert_mentions, hadoop, howdah, unique};
use serde_json::{Value, json};
use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

fn objects(args: &[&str]) -> Vec<Value> {
    let lines = howdah(&["ls", "--json"]).args(args).succeeds();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn folders_files_and_globs_list_alike_on_every_store() {
    let folder = Folder::new();
    ["t/_SUCCESS", "t/day=1/a.gz", "t/day=2/b.gz", "t/day=2/deep/c.gz"]
        .iter()
        .for_each(|name| drop(folder.put(name, name)));
    let roots = [folder.path("t"), unique("hdfs://") + "/t", unique("s3a://test") + "/t"];
    for root in &roots[1..] {
        howdah(&["cp", &roots[0], root, "--state-dir", &folder.path("state")]).succeeds();
    }
    for root in &roots {
        for (path, flags, wanted) in [
            ("", &[][..], "_SUCCESS:10 day=1:null day=2:null"),
            ("/day=2", &["-R"], "day=2/b.gz:12 day=2/deep:null day=2/deep/c.gz:17"),
            ("/_SUCCESS", &[], "_SUCCESS:10"),
            ("/day=*", &[], "day=1/a.gz:12 day=2/b.gz:12 day=2/deep:null"),
            ("/*", &["-d"], "_SUCCESS:10 day=1:null day=2:null"),
            ("/**/[ac].gz", &[], "day=1/a.gz:12 day=2/deep/c.gz:17"),
        ] {
            let entry =
                |it: &Value| format!("{}:{}", it["path"].as_str().unwrap().split_once("/t/").unwrap().1, it["length"]);
            let found = objects(&[&[&*format!("{root}{path}")], flags].concat());
            assert_eq!(Vec::from_iter(found.iter().map(entry)).join(" "), wanted, "{root}{path}");
        }
    }
    let files = roots[1..].iter().map(|root| format!("{root}/_SUCCESS")).collect::<Vec<_>>();
    let times = objects(&[&files[0], &files[1]]).into_iter().map(|it| it["modified"].as_str().unwrap().to_owned());
    let by_hadoop = hadoop(&["fs", "-stat", "%y", &files[0], &files[1]]);
    assert_eq!(String::from_iter(times).replace('T', " ").replace('Z', "\n"), by_hadoop);
    assert_eq!(objects(&[&roots[2]])[1]["modified"], Value::Null);
}

#[test]
fn each_entry_takes_one_line_whatever_its_name_or_time() {
    let folder = Folder::new();
    let date = |name: &str, time| File::open(folder.path(name)).unwrap().set_modified(time).unwrap();
    ["a\nb", "d/x", "old"].iter().for_each(|name| drop(folder.put(name, "four")));
    date("a\nb", UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    date("d", UNIX_EPOCH + Duration::from_secs(1));
    date("old", UNIX_EPOCH - Duration::from_secs(1));
    let root = format!("file://{}", folder.path(""));
    assert_eq!(
        Vec::from_iter(howdah(&["ls"]).current_dir(folder.path("")).succeeds().lines()),
        [
            format!("            4  2001-09-09T01:46:40Z  {root}a\\nb"),
            format!("            -  1970-01-01T00:00:01Z  {root}d/"),
            format!("            4  -                     {root}old"),
        ]
    );
    let first = json!({"path": format!("{root}a\nb"), "type": "file", "length": 4, "modified": "2001-09-09T01:46:40Z"});
    assert_eq!(objects(&[&root])[0], first);
}

#[test]
fn a_path_that_is_missing_fails_and_the_others_are_listed() {
    let folder = Folder::new();
    let paths = [folder.path("missing"), folder.path("*.none"), folder.path("{a"), folder.put("there", "")];
    let ended = howdah(&["ls"]).args(paths).output().unwrap();
    assert!(!ended.status.success());
    assert_mentions(String::from_utf8_lossy(&ended.stdout), &["/there\n"]);
    assert_mentions(
        String::from_utf8_lossy(&ended.stderr),
        &["missing does not exist", "matches nothing", "not closed"],
    );
}
