use std::time::Duration;

use super::*;
use crate::OutputJob;

/// A view of folders in `dir`, with a file in each that is named after it.
fn view(dir: &tempfile::TempDir, links: &[(&str, &str)]) -> FileSystems {
    let mut conf = Configuration::default();
    for (kind, name) in links {
        let folder = dir.path().join(name);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("in-".to_owned() + &name.replace('/', "-")), name).unwrap();
        conf.set(&format!("fs.viewfs.mounttable.v.{kind}"), &format!("file://{}", folder.display())).unwrap();
    }
    let mut all = FileSystems::new(conf);
    all.register("viewfs", Arc::new(ViewConnector));
    all
}

fn at(path: &str) -> FilePath {
    FilePath::new("viewfs", "v", path)
}

#[tokio::test]
async fn the_deepest_mount_point_decides_and_hides_what_is_under_it() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(dir.path().join("rest/a/hidden")).unwrap();
    let links = [("link./a", "one"), ("link./a/b/c", "two"), ("link./a-b/", "three"), ("linkFallback", "rest")];
    let fs = view(&dir, &links).get(&at("/")).await.unwrap();
    let found = fs.list_recursive(&at("/")).await.unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().map(|entry| entry.path.path())),
        ["/a", "/a-b", "/a-b/in-three", "/a/b", "/a/b/c", "/a/b/c/in-two", "/a/in-one", "/in-rest"]
    );
    assert_eq!(fs.read_all(&at("/a/b/c/in-two")).await.unwrap(), "two");
    assert_eq!(fs.list(&at("/a/in-one")).await.unwrap()[0].path, at("/a/in-one"));
    for kept in ["/", "/a/b", "/a-b"] {
        assert!(fs.delete(&at(kept)).await.unwrap_err().to_string().contains("mount table"));
    }
}

#[tokio::test]
async fn a_job_commits_below_a_mount_point_and_never_over_its_own_input() {
    let dir = tempfile::tempdir().unwrap();
    let all = view(&dir, &[("link./data/a", "one"), ("link./alias", "one")]);
    OutputJob::begin(&all, &at("/data/a/out"), false, &[]).await.unwrap().commit(Vec::new()).await.unwrap();
    assert!(dir.path().join("one/out/_SUCCESS").exists());
    assert_eq!(OutputJob::sweep(&all, &at("/data/a"), Duration::ZERO).await.unwrap(), []);
    for (output, words) in [("/alias/out", "holds the job's input"), ("/other", "no mount point"), ("/data", "/data")] {
        let refused = OutputJob::begin(&all, &at(output), true, &[at("/data/a/out/_SUCCESS")]).await.unwrap_err();
        assert!(refused.to_string().contains(words), "{refused}");
    }
}

#[tokio::test]
async fn a_table_that_cannot_be_followed_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    for (links, words) in [
        (&[][..], "no setting starts with fs.viewfs.mounttable.v.link"),
        (&[("link./a", "a"), ("linkRegex.^/(?<user>\\w+)", "b")], "v.linkRegex"),
        (&[("linkNfly../a", "a")], "v.linkNfly"),
        (&[("linkFallback", "a"), ("linkMergeSlash", "b")], "the same folder"),
    ] {
        let refused = view(&dir, links).get(&at("/")).await.unwrap_err();
        assert!(refused.to_string().contains(words), "{refused}");
    }
}
