use super::{doctor_findings, java, numbered};
use howdah_integration::{Folder, Run, assert_mentions, howdah, trials};
use serde_json::{Value, json};

trials!(
    count_and_splits_show_each_region,
    doctor_checks_the_cluster_and_its_tables,
    a_missing_table_or_setting_is_named
);

fn count_and_splits_show_each_region() {
    let table = java().create(&["010", r"\xFF"]);
    java().put(&table, &[numbered(25), vec!["003\tb\tsecond\t1\t".into()]].concat());
    let path = format!("hbase:{table}");
    assert_eq!(howdah(&["count", &path]).succeeds(), "25\n");
    let counts: Value = serde_json::from_str(&howdah(&["count", &path, "--json"]).succeeds()).unwrap();
    assert_eq!(counts, json!({"records": 25, "partitions": [10, 15, 0]}));

    let splits = howdah(&["splits", &path, "--json"]).succeeds();
    let splits: Vec<Value> = splits.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let bounds = Vec::from_iter(splits.iter().map(|split| json!([split["start"], split["end"]])));
    assert_eq!(json!(bounds), json!([["", "010"], ["010", r"\xFF"], [r"\xFF", ""]]));
    let line = howdah(&["splits", &path]).succeeds().lines().nth(1).unwrap().to_owned();
    assert_mentions(line, &[&format!("1\t{path}\t010\t\\xFF\t127.0.0.")]);
}

fn doctor_checks_the_cluster_and_its_tables() {
    let path = format!("hbase:{}", java().create(&["m"]));
    let findings = doctor_findings(howdah(&["doctor", &path]));
    assert_mentions(&findings, &["No check failed"]);
    assert_mentions(findings, &["read hbase:meta on 127.0.0.", &format!("read {path}: 2 regions"), "from executor"]);
    let findings = doctor_findings(howdah(&["doctor", "hbase:absent"]));
    assert_mentions(findings, &["FAIL  read hbase:absent", "fix: check the name"]);
}

fn a_missing_table_or_setting_is_named() {
    let count = || howdah(&["count", "hbase:absent"]);
    assert_mentions(count().fails(), &["the HBase table absent does not exist"]);
    assert_mentions(count().env_remove("HBASE_CONF_DIR").env_remove("HBASE_HOME").fails(), &["HBASE_CONF_DIR"]);
    assert_mentions(count().env("HBASE_CONF_DIR", Folder::new().path("")).fails(), &["has no hbase-site.xml"]);
}
