//! The recipes of the manual that need only HDFS and S3. The site tier runs the others.

#[allow(dead_code, reason = "a reader's crate runs its `main`")]
mod own_job;

use howdah_integration::{Folder, Recipe, Run, assert_mentions, hadoop, howdah, unique};

/// Puts two days of orders on HDFS, and returns the folder that stands for the page's `hdfs://`.
fn put_orders(folder: &Folder) -> String {
    folder.put("root/shop/orders/day=2026-12-01/a.csv", "id,country,cents\n1,NO,1250\n2,SE,300\n3,NO,50\n");
    folder.put("root/shop/orders/day=2026-12-02/a.csv", "id,country,cents\n4,DK,7\n");
    let root = unique("hdfs://");
    hadoop(&["fs", "-put", &folder.path("root"), &root]);
    root
}

/// The rows of a query, without their header.
fn rows(query: &str) -> Vec<String> {
    howdah(&["sql", "--output-format=csv", query]).succeeds().lines().skip(1).map(String::from).collect()
}

#[test]
fn a_daily_partition_is_replaced_and_the_other_days_stay() {
    let folder = Folder::new();
    let root = put_orders(&folder);
    let recipe = Recipe::named("A daily partition").with("hdfs://", &root);
    let ([mut first], [mut second]) =
        (recipe.commands(&folder), recipe.with("2026-12-01", "2026-12-02").commands(&folder));
    first.succeeds();
    second.succeeds();

    let late = folder.put("late.csv", "id,country,cents\n5,SE,1\n");
    hadoop(&["fs", "-put", &late, &format!("{root}/shop/orders/day=2026-12-01")]);
    first.succeeds();
    assert_eq!(
        rows(&format!("select day, country, cents from '{root}/mart/totals' order by all")),
        ["2026-12-01,NO,1300", "2026-12-01,SE,301", "2026-12-02,DK,7"]
    );
}

#[test]
fn hdfs_is_mirrored_and_converted_to_s3() {
    let (folder, bucket) = (Folder::new(), unique("s3a://test"));
    let root = put_orders(&folder);
    let recipe = Recipe::named("HDFS to S3").with("hdfs://", &root).with("s3a://bucket", &bucket);
    let [mut mirror, mut audit, mut convert] = recipe.commands(&folder);
    // A copy keeps its ledger in the home folder.
    mirror.env("HOME", folder.path("")).succeeds();
    audit.env("HOME", folder.path("")).succeeds();
    convert.succeeds();

    let day = format!("{root}/shop/orders/day=2026-12-01");
    hadoop(&["fs", "-mv", &format!("{day}/a.csv"), &format!("{day}/b.csv")]);
    assert_mentions(audit.fails(), &["a.csv", "b.csv"]);
    mirror.succeeds();
    audit.succeeds();
    convert.succeeds();
    for copy in [format!("'{bucket}/orders'"), format!("parquet.`{bucket}/parquet`")] {
        assert_eq!(
            rows(&format!("select id, country, cents, day from {copy} order by id")),
            ["1,NO,1250,2026-12-01", "2,SE,300,2026-12-01", "3,NO,50,2026-12-01", "4,DK,7,2026-12-02"]
        );
    }
}

#[test]
fn the_unit_test_on_the_page_is_the_one_that_runs_here() {
    assert_eq!(Recipe::named("A unit test of your own job").blocks("rust"), [include_str!("recipes/own_job.rs")]);
}
