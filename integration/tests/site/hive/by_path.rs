//! RDDs of structs from each format, by path.

use chrono::NaiveDate;
use howdah::Context;
use howdah_integration::{Folder, Report, assert_mentions, trials, unique};
use serde::{Deserialize, Serialize};

trials!(
    each_format_gives_the_same_records,
    the_fields_of_a_record_type_its_text,
    orc_avro_and_hive_text_are_read_once_and_beside_their_blocks,
);

fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

struct Rig {
    context: Context,
    folder: Folder,
}

impl Rig {
    fn new(master: &str, settings: &[(&str, &str)]) -> Self {
        let folder = Folder::new();
        let builder = Context::builder().master(master).report(folder.path("report.json"));
        let builder = settings.iter().fold(builder, |builder, (key, value)| builder.set(*key, *value));
        Self { context: builder.set("howdah.local.dir", folder.path("work")).build().unwrap(), folder }
    }

    fn report(&self) -> Report {
        self.context.stop().unwrap();
        Report::read(&self.folder.path("report.json"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Visit {
    id: u64,
    zip: Option<String>,
    day: NaiveDate,
    shard: String,
}

fn each_format_gives_the_same_records() {
    let (context, folder) = (Context::local(2), Folder::new());
    let rows =
        "select * from values (1, '01234', date'2026-01-02', 7), (2, null, date'1999-12-31', 8) t(ID, zip, day, shard)";
    for format in ["parquet", "orc", "avro", "csv", "json", "textfile"] {
        let target = folder.path(format);
        context.sql(format!("copy ({rows}) to '{target}' stored as {format} partitioned by (shard)")).unwrap();
    }
    let visit = |id, zip: Option<&str>, day: &str, shard: &str| Visit {
        id,
        zip: zip.map(String::from),
        day: day.parse().unwrap(),
        shard: shard.into(),
    };
    let expected = [visit(1, Some("01234"), "2026-01-02", "7"), visit(2, None, "1999-12-31", "8")];
    for rdd in [
        context.parquet_file::<Visit>(folder.path("parquet")),
        context.orc_file(folder.path("orc")),
        context.avro_file(folder.path("avro")),
        context.csv_file(folder.path("csv")),
        context.json_file(folder.path("json")),
        context.load("textfile", folder.path("textfile"), &[]),
    ] {
        assert_eq!(sorted(rdd.collect().unwrap()), expected);
    }
    assert_mentions(context.delta_table::<Visit>(folder.path("parquet")).count().unwrap_err(), &["not a Delta table"]);
    assert_mentions(context.load::<Visit>("iceberg", folder.path("orc"), &[]).count().unwrap_err(), &["iceberg"]);
}

fn the_fields_of_a_record_type_its_text() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Item {
        code: String,
        count: i16,
    }
    let (context, folder) = (Context::local(2), Folder::new());
    let read = |text: &str, options: &[_]| context.load::<Item>("csv", folder.put("a.csv", text), options).collect();
    let expected = [Item { code: "1.50".into(), count: 7 }];
    assert_eq!(read("note,Count,code\n\"a\nb\",007,1.50\n", &[]).unwrap(), expected);
    assert_eq!(read("1.50;7\n", &[("header", "false"), ("sep", ";")]).unwrap(), expected);
    assert_mentions(read("code,count\nx,70000\n", &[]).unwrap_err(), &["a.csv", "line 2", "SMALLINT"]);
    assert_mentions(read("code,amount\nx,1\n", &[]).unwrap_err(), &["count", "columns code, amount"]);
}

fn orc_avro_and_hive_text_are_read_once_and_beside_their_blocks() {
    #[derive(Serialize, Deserialize)]
    struct Id {
        id: i64,
    }
    let blocks = [("dfs.blocksize", "1m"), ("dfs.replication", "1"), ("howdah.locality.wait", "60s")];
    let (writer, base) = (Rig::new("local[1]", &blocks), unique("hdfs://"));
    let formats = [
        ("orc", "compression none, 'orc.stripe.size' 200000"),
        ("avro", "compression none"),
        ("textfile", "compression none"),
    ];
    for (format, options) in formats {
        let rows = "select id, repeat('x', 100) noise from range(35000)";
        let copy = format!("copy ({rows}) to '{base}/{format}' stored as {format} options ({options})");
        writer.context.sql(copy).unwrap();
    }
    let rig = Rig::new("local-cluster[3,1]", &blocks);
    for (format, _) in formats {
        let ids = rig.context.load::<Id>(format, format!("{base}/{format}"), &[]).map(|row| row.id).glom();
        let ids = ids.collect().unwrap();
        assert!(ids.iter().filter(|ids| !ids.is_empty()).count() >= 3, "{format}");
        assert!(ids.concat() == Vec::from_iter(0..35_000), "{format}");
    }
    for format in ["orc", "avro"] {
        let rows = rig.context.sql(format!("select id from {format}.`{base}/{format}` where id % 10000 = 1")).unwrap();
        assert_eq!(sorted(rows[0].to_vec::<(i64,)>().unwrap()), [(1,), (10_001,), (20_001,), (30_001,)]);
    }
    let report = rig.report();
    assert!(report.attempts().count() >= 15);
    assert!(report.attempts().all(|task| task.locality == "NODE_LOCAL"), "{report:?}");
}
