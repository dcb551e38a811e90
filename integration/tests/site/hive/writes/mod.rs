//! Tables of the metastore that Howdah makes and writes.

pub(crate) mod kills;

use howdah::{Context, Sql, SqlSession};
use howdah_integration::{assert_mentions, service_variable, unique};
use serde::{Deserialize, Serialize};

howdah_integration::trials!(
    spark_reads_by_name_each_table_that_howdah_wrote,
    howdah_writes_the_tables_that_spark_made_and_refuses_what_it_cannot,
    partitions_are_added_dropped_and_repaired_and_only_managed_files_are_deleted,
    a_table_persists_unless_its_statement_only_names_files,
    an_rdd_of_a_table_is_inserted_through_a_view_on_a_cluster,
);

/// A session that uses a new database, which is dropped with it.
struct Database {
    context: Context,
    session: SqlSession,
    name: String,
    folder: String,
}

impl Database {
    fn at(folder: String) -> Self {
        Self::of(Context::local(2), folder)
    }

    fn of(context: Context, folder: String) -> Self {
        service_variable("hive", "HIVE_CONF_DIR");
        let (name, mut session) = (super::new_name(), context.sql_session());
        session.run(format!("set time zone 'UTC'; create database {name} location '{folder}'; use {name}")).unwrap();
        Self { context, session, name, folder }
    }

    /// The rows of the last statement that has any, sorted, with commas between their values.
    #[track_caller]
    fn run(&mut self, statements: impl Into<Sql>) -> Vec<String> {
        let mut text = Vec::new();
        self.session.run(statements).unwrap().last().inspect(|rows| rows.write_csv(&mut text).unwrap());
        let mut lines: Vec<_> = String::from_utf8(text).unwrap().lines().skip(1).map(String::from).collect();
        lines.sort();
        lines
    }

    #[track_caller]
    fn refuses(&mut self, statement: &str, words: &str) {
        assert_mentions(self.session.run(statement).expect_err(statement), &[words]);
    }

    /// The names of the files below `folder`, hidden ones too, relative to it.
    fn files(&self, folder: &str) -> Vec<String> {
        let folder = howdah::hadoop::FilePath::parse(folder, self.context.configuration()).unwrap();
        let listed = self
            .context
            .block_on(async { self.context.file_systems().get(&folder).await?.list_recursive(&folder).await });
        let files = listed.unwrap_or_default().into_iter().filter(|entry| !entry.is_dir);
        files.map(|file| file.path.relative_to(&folder).unwrap().to_owned()).collect()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let dropped = self.session.run(format!("use default; drop database {} cascade", self.name));
        assert!(dropped.is_ok() || std::thread::panicking(), "{dropped:?}");
    }
}

fn spark(statements: &str) -> Vec<String> {
    // The first line repeats the setting.
    super::spark_sql(&format!("set time zone 'UTC'; {statements}")).lines().skip(1).map(String::from).collect()
}

const SCALARS: &str =
    "b boolean, i int, l bigint, f float, d double, s string, v varchar(4), c char(3), raw binary, day date";
const SCALAR_VALUES: &str =
    "true, -7, 9007199254740993, 1.5, -0.25, 'Zoë \"q\", \\\\ x', 'abcd  ', 'a', x'616263', date'1999-12-31'";
const MORE: &str =
    "y tinyint, m decimal(20, 3), t timestamp, a array<int>, p map<string, bigint>, r struct<x: int, z: char(2)>";
const MORE_VALUES: &str =
    "3, 12345.678, timestamp'2026-03-01 01:02:03.000004', array(1, null), map('k', 2), struct(4, 'z')";

fn spark_reads_by_name_each_table_that_howdah_wrote() {
    // Each format, and whether it holds more than the simplest types.
    let formats = [
        ("", true),
        ("stored as parquet", true),
        ("stored as textfile", true),
        (
            "row format delimited fields terminated by '|' collection items terminated by ';' map keys terminated by ':'",
            true,
        ),
        ("using avro", true),
        ("stored as avro", true),
        ("using json", true),
        ("using orc", false),
        ("stored as orc", false),
        ("using csv options (header true, sep ';')", false),
    ];
    let mut databases = [unique("hdfs://"), unique("s3a://test")].map(Database::at);
    let (mut questions, mut answers) = (Vec::new(), Vec::new());
    for database in &mut databases {
        let mut ask = |database: &mut Database, table: &str, columns: &[&str], wanted: usize| {
            let values = columns.iter().map(|column| format!("coalesce(string({column}), 'NULL')")).collect::<Vec<_>>();
            let line = format!("hex(concat_ws('|', '{table}', {}))", values.join(", "));
            let question = format!("select {line} from {}.{table}", database.name);
            let answer = database.run(&question);
            assert_eq!(answer.len(), wanted, "{table}");
            answers.extend(answer);
            questions.push(question);
        };
        for (number, (format, is_rich)) in formats.into_iter().enumerate() {
            let (mut columns, mut values) = (SCALARS.to_owned(), SCALAR_VALUES.to_owned());
            if format.contains("csv") {
                (columns, values) = (columns.replace("binary", "string"), values.replace("x'616263'", "'abc'"));
            }
            if is_rich {
                (columns, values) = (format!("{columns}, {MORE}"), format!("{values}, {MORE_VALUES}"));
            }
            if format == "using avro" {
                columns = columns.replace("tinyint", "int");
            }
            let (table, (using, stored)) =
                (format!("t{number}"), if format.starts_with("using") { (format, "") } else { ("", format) });
            database.run(format!(
                "create table {table} ({columns}) {using} partitioned by (K int, city string) {stored};
                 insert into {table} partition (k = 1, city = 'gone') select {values};
                 insert overwrite {table} partition (k = 1, city = 'gone') select {values} where false;
                 insert into {table} select {values}, 2, 'S/H: 100%';
                 insert into {table} (i, k) values (1, 2)"
            ));
            let names = database.run(format!("show columns in {table}"));
            ask(database, &table, &Vec::from_iter(names.iter().map(String::as_str)), 2);
        }
        let wide = Vec::from_iter((0..90).map(|number| format!("{number} as column_{number}"))).join(", ");
        database.run(format!(
            "create table made partitioned by (Day) as select date'2026-12-01' + int(id) as Day, id, timestamp_ntz'2026-01-02 03:04:05' as `when` from range(3);
             create table plain stored as textfile as select id, 'x' || id as s from range(2);
             insert into plain values (7, 'y');
             create table wide using orc location '{}/outside' as select {wide}",
            database.folder
        ));
        ask(database, "made", &["id", "`when`", "day"], 3);
        ask(database, "plain", &["id", "s"], 3);
        ask(database, "wide", &["column_0", "column_89"], 1);
        let wanted = "true,-7,9007199254740993,abcd,a  |,12345.678,z |,2,S/H: 100%";
        assert_eq!(database.run("select b, i, l, v, c || '|', m, r.z || '|', k, city from t2 where b"), [wanted]);
    }
    let decoded = |lines: Vec<String>| {
        let bytes = |line: &str| {
            Vec::from_iter((0..line.len()).step_by(2).map(|at| u8::from_str_radix(&line[at..at + 2], 16).unwrap()))
        };
        // Where Spark reads through a SerDe, it gives a NULL partition's name for its value.
        let text = |line: &String| String::from_utf8(bytes(line)).unwrap().replace(howdah_hive::NULL_PARTITION, "NULL");
        let mut lines = Vec::from_iter(lines.iter().map(text));
        lines.sort();
        lines
    };
    assert_eq!(decoded(spark(&questions.join(" union all "))), decoded(answers));
}

fn howdah_writes_the_tables_that_spark_made_and_refuses_what_it_cannot() {
    let (mut database, outside) = (Database::at(unique("hdfs://")), unique("s3a://test"));
    let name = database.name.clone();
    spark(&format!(
        "use {name};
         create table hives (n int) partitioned by (k int) stored as parquet;
         insert into hives values (1, 1), (4, 4), (5, 5);
         alter table hives add partition (k = 2) location '{outside}' partition (k = 3);
         alter table hives partition (k = 4) set serde 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe';
         create table sparks (n varchar(2), d int, K int) using parquet partitioned by (K);
         alter table sparks alter column d set default 7;
         insert into sparks values ('a', 1, 1), ('b', 2, 2);
         create table counted (n int) using parquet; insert into counted values (1); analyze table counted compute statistics;
         create table headed (n int) stored as textfile tblproperties ('skip.header.line.count' = '1');
         create table buckets (n int) using parquet clustered by (n) into 2 buckets;
         create table deltas (n int) using delta;
         create table icebergs (n int) stored as parquet;
         create view seen as select 1 as n"
    ));
    // Spark keeps this property for itself.
    let metastore = super::metastore(&database.context);
    let mut icebergs = database.context.block_on(metastore.table(&name, "icebergs")).unwrap().unwrap();
    icebergs.parameters.insert("table_type".into(), "ICEBERG".into());
    database.context.block_on(metastore.alter_table(&icebergs)).unwrap();
    database.refuses("insert into hives values (0, 4)", "its format or its columns are not the table's");
    database.run("insert overwrite hives values (10, 1), (20, 2), (30, 3), (40, 4); insert into hives values (21, 2)");
    assert_eq!(database.files(&outside).iter().filter(|file| file.starts_with("part-")).count(), 2);
    database.refuses("insert into sparks values ('abc', 0, 1)", "too long for varchar(2)");
    database.refuses("insert into sparks (n, k) values ('a', 1)", "has a default");
    database.run("insert overwrite sparks values ('c   ', 3, 3); insert into counted values (2)");
    assert_eq!(database.run("show partitions sparks"), ["K=3"]);
    for (table, words) in [
        ("buckets", "bucketed"),
        ("deltas", "elta"),
        ("icebergs", "Iceberg"),
        ("seen", "is a view"),
        ("headed", "header"),
    ] {
        database.refuses(&format!("insert into {table} values (1)"), words);
    }
    let read = spark(&format!(
        "use {name}; select * from hives order by n; select * from sparks; show partitions hives; describe extended counted"
    ));
    assert_eq!(read[..7], ["5\t5", "10\t1", "20\t2", "21\t2", "30\t3", "40\t4", "c \t3\t3"]);
    assert_eq!(read[7..12], ["k=1", "k=2", "k=3", "k=4", "k=5"]);
    assert!(!read.iter().any(|line| line.contains("1 rows")), "the old count is forgotten: {read:?}");
}

fn partitions_are_added_dropped_and_repaired_and_only_managed_files_are_deleted() {
    let (mut database, data) = (Database::at(unique("hdfs://")), unique("hdfs://"));
    let (managed, inside) = (format!("{}/m", database.folder), format!("{}/inside", database.folder));
    database.run(format!(
        "copy (from values (1, 'a', 1), (2, 'a', 2), (3, 'b/c', 1) as t(n, x, y)) to '{data}/t' partitioned by (x, y);
         copy (select 4 as n) to '{data}/more';
         create external table e (n int) partitioned by (x string, y int) stored as parquet location '{data}/t'"
    ));
    assert_eq!(database.run("table e"), [""; 0]);
    assert_eq!(database.run("msck repair table e; table e"), ["1,a,1", "2,a,2", "3,b/c,1"]);
    let add = "alter table e add if not exists partition (x = :x, y = 1) location :folder partition (y = 2, x = 'a'); table e";
    assert_eq!(database.run(Sql::new(add).param("x", "it's").param("folder", format!("{data}/more")))[3], "4,it's,1");
    database.refuses("alter table e add partition (x = 'a', y = '01')", "already has the partition");
    database.refuses("alter table e add partition (x = 'a')", "a value for each of x, y");
    database.refuses("alter table e drop partition (x = 'z')", "has no partition x=z");
    let before = database.files(&data);
    assert_eq!(
        database.run("alter table e drop if exists partition (x = 'a'), partition (y = 9); table e"),
        ["3,b/c,1", "4,it's,1"]
    );
    assert_eq!(
        database.run("insert overwrite e partition (x = 'b/c', y = 1) if not exists values (0); table e")[0],
        "3,b/c,1"
    );
    database.run("create table m partitioned by (x) as table e; drop table e purge");
    assert_eq!(database.files(&data), before);

    database.refuses("create table m (n int)", "already exists");
    database.run("create table if not exists m as select 1 as other; alter table m drop partition (x = 'b/c')");
    assert_eq!(database.files(&managed).iter().filter(|file| file.ends_with(".parquet")).count(), 1);
    let folder = howdah::hadoop::FilePath::parse(&managed, database.context.configuration()).unwrap();
    let all = database.context.file_systems();
    database.context.block_on(async { all.get(&folder).await?.delete(&folder.join("x=it%27s")).await }).unwrap();
    assert_eq!(database.run("repair table m sync partitions; show partitions m"), [""; 0]);
    database.run("drop table m; drop table if exists m");
    assert_eq!(database.files(&managed), [""; 0]);

    database.refuses("create table m as select 1 div id as n from range(2)", "by zero");
    database.refuses(&format!("create table m location '{data}' as select 1 as n"), "is not empty");
    database.refuses("create table m stored as orc as select array(1) as a", "cannot be written");
    database.refuses("create table m (n smallint) using avro", "use INT");
    database.refuses("drop table m", "no table or view named");
    database.run(format!("create table kept location '{inside}' as select 1 as n"));
    database.refuses(&format!("drop database {}", database.name), "CASCADE");
    let witness = Database::at(unique("hdfs://"));
    drop(database);
    assert_eq!(witness.files(&inside).len(), 2, "an external table's files outlive its database");
}

fn a_table_persists_unless_its_statement_only_names_files() {
    let mut database = Database::at(unique("hdfs://"));
    let (name, files) = (database.name.clone(), format!("{}/files", database.folder));
    database.run(format!("copy (select 1 as n) to '{files}'"));
    for _ in 0..2 {
        let script = format!("create external table {name} stored as parquet location '{files}'; table {name}");
        assert_eq!(database.context.sql(script).unwrap()[0].to_vec::<(i32,)>().unwrap(), [(1,)]);
    }
    database
        .context
        .sql(format!("create external table {name}.qualified stored as parquet location '{files}'"))
        .unwrap();
    database.run(format!(
        "create table after_use using parquet location '{files}'; create temporary table own using parquet location '{files}'"
    ));
    let listed =
        database.context.sql(format!("show tables in {name}")).unwrap()[0].to_vec::<(String, String, bool)>().unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|table| &*table.1)), ["after_use", "qualified"]);
    assert_eq!(database.run("select * from qualified union all select * from after_use"), ["1", "1"]);
}

fn an_rdd_of_a_table_is_inserted_through_a_view_on_a_cluster() {
    #[derive(Serialize, Deserialize)]
    struct Order {
        id: i64,
        day: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Score {
        points: f64,
        day: String,
    }
    let context = Context::builder().master("local-cluster[2,1]").set("howdah.driver.maxResultSize", "50k");
    let mut database = Database::of(context.build().unwrap(), unique("hdfs://"));
    database.run(
        "create table orders partitioned by (day) as select id, '2026-12-0' || id % 2 as day from range(40000);
         create table scores (points double) partitioned by (day string) stored as parquet",
    );
    let (context, name) = (&database.context, &database.name);
    let orders = context.table::<Order>(&format!("{name}.orders"), "day = '2026-12-01'").unwrap();
    orders.map(|order| Score { points: order.id as f64 / 2.0, day: order.day }).create_temp_view("scored").unwrap();
    context.sql(format!("insert into {name}.scores select * from scored")).unwrap();
    let scores = context.sql_rdd::<Score>(format!("table {name}.scores")).unwrap();
    assert_eq!(scores.map(|score| score.points).fold(0.0, |a, b| a + b).unwrap(), 2e8);
}
