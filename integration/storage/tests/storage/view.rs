//! A ViewFS that mounts folders of HDFS and of a bucket.

use howdah_hadoop::FilePath;
use howdah_hadoop::input::plan_splits;
use howdah_hadoop::text::TextFormat;

use crate::place::{Place, testbed};

#[tokio::test]
async fn jobs_read_with_locality_and_commit_through_mount_points() {
    let (hdfs, s3) = (Place::hdfs().await, Place::s3().await);
    hdfs.put("logs/a.txt", "one\n").await;
    s3.put("b.txt", "two\n").await;
    let registry = testbed(&[
        ("fs.defaultFS", "viewfs://site"),
        ("fs.viewfs.mounttable.site.link./data/hot", &hdfs.path("logs").to_string()),
        ("fs.viewfs.mounttable.site.link./data/cold", &s3.dir.to_string()),
    ]);
    let splits = plan_splits(&registry, "viewfs:///data/*/*.txt", &TextFormat, 1).await.unwrap();
    let parts = splits.iter().flat_map(|split| split.parts()).map(|part| part.path().to_string());
    assert_eq!(Vec::from_iter(parts), ["viewfs://site/data/cold/b.txt", "viewfs://site/data/hot/a.txt"]);
    assert!(splits.iter().any(|split| !split.hosts().is_empty()));

    for (point, real, output) in [("hot", &hdfs, "logs/out/part"), ("cold", &s3, "out/part")] {
        let view = Place::at(FilePath::new("viewfs", "site", &format!("/data/{point}")), registry.clone()).await;
        view.run_job(false, &[("part", "old")]).await;
        view.run_job(true, &[("part", "new")]).await;
        assert_eq!([view.text("out/part").await, real.text(output).await], ["new", "new"]);
        real.remove().await;
    }
}
