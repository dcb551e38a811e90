//! Tables that Spark made give Spark's rows, whatever has happened to their partitions and columns.

use std::sync::LazyLock;

use howdah::{Context, Sql};
use howdah_hive::{Parameters, Partition, Table};
use howdah_integration::{Run, assert_mentions, howdah, service_variable, trials, unique};
use serde::{Deserialize, Serialize};

use super::{builder, metastore, new_name, spark_sql};

trials!(
    queries_give_sparks_rows_on_hdfs_and_s3,
    show_and_describe_print_what_sparks_do,
    a_program_reads_the_partitions_that_pass_its_filter,
    a_missing_name_suggests_the_nearest,
    what_cannot_be_read_is_refused_by_name,
    a_metastore_that_is_down_is_named_and_fails_only_what_needs_it,
);

const QUERIES: &[&str] = &[
    "select * from orders",
    "select id from {db}.orders where day = '2026-12-01' and city like 'S/%'",
    "select {db}.orders.id from spark_catalog.{db}.ORDERS where day is null or (city is null and id > 0)",
    "select id from orders where month(day) = 12 and day > date'2026-12-01' and city <> 'Far'",
    "select count(*) from orders where day = '2026-12-04' or day = '2026-12-09'",
    "select a.id, b.id from orders a join orders b on a.day = b.day - 1 where a.city = 'Oslo'",
    "with orders as (select id + 1 id from orders where city = 'Far') select * from orders",
    "select id from orders where day = (select max(day) from orders)",
    "select * from visits",
    "select page from visits where hour > 2",
    "select * from mixed",
    "select * from codes",
    "with c as (select * from codes) select length(code), code = 'ab', code in ('abcd  ', 'x'), label = 'y' from c",
    "select * from cities where place > 'P'",
    "select * from all_visits",
    "select id from odd",
];

const LISTINGS: &[&str] = &[
    "show partitions orders",
    "show partitions orders partition (day = '2026-12-01')",
    "show databases like '{db}|none*'",
    "show columns in visits",
    "describe orders",
    "describe table codes",
    "describe cities",
];

/// A database, with what Spark prints for each of the queries and then the listings.
struct Made {
    database: String,
    answers: Vec<String>,
}

/// One on HDFS and one on S3.
static MADE: LazyLock<Vec<Made>> = LazyLock::new(|| {
    let places = ["hdfs://", "s3a://test"].map(|store| (new_name(), unique(store)));
    let script = |(database, root): &(String, String)| {
        include_str!("reading.sql").replace("{db}", database).replace("{root}", root)
    };
    spark_sql(&places.iter().map(script).collect::<String>());
    let mut questions = String::new();
    for (database, _) in &places {
        alter_as_hive_would(database);
        questions += &format!("use {database};");
        for statement in statements(database) {
            // Spark's own readers take every partition to be in its table's format.
            let converts = !statement.contains("mixed");
            questions += &format!("set spark.sql.hive.convertMetastoreParquet = {converts}; {statement};");
        }
    }
    let printed = spark_sql(&questions);
    let answers = printed.split("spark.sql.hive.convertMetastoreParquet").skip(1);
    let mut answers = answers.map(|answer| answer.split_once('\n').unwrap().1.to_owned());
    let count = QUERIES.len() + LISTINGS.len();
    places.map(|(database, _)| Made { database, answers: answers.by_ref().take(count).collect() }).into()
});

fn statements(database: &str) -> Vec<String> {
    let as_text = |query| format!("select cast(struct(*) as string) from ({query}) order by 1");
    let all = QUERIES.iter().map(as_text).chain(LISTINGS.iter().map(|listing| listing.to_string()));
    all.map(|statement| statement.replace("{db}", database)).collect()
}

/// Spark has no statements for these changes.
fn alter_as_hive_would(database: &str) {
    let context = context();
    let metastore = metastore(&context);
    let altered = context.block_on(async {
        let mut mixed = metastore.table(database, "mixed").await?.unwrap();
        mixed.storage.columns[1].name = "name".into();
        metastore.alter_table(&mixed).await?;
        for kind in ["parquet", "orc"] {
            let storage = metastore.table(database, &format!("as_{kind}")).await?.unwrap().storage;
            let partition = Partition { values: vec![kind.into()], storage, ..Partition::default() };
            metastore.add_partitions(&mixed, &[partition]).await?;
        }
        howdah::Result::<_>::Ok(())
    });
    altered.unwrap();
}

fn context() -> Context {
    builder().build().unwrap()
}

/// The rows of the last statement that has any, with tabs between their values.
fn printed(context: &Context, database: &str, statement: &str) -> howdah::Result<String> {
    let results = context.sql(Sql::new(format!("use identifier(:db); {statement}")).param("db", database))?;
    let mut json = Vec::new();
    results.last().unwrap().write_json(&mut json)?;
    let line = |row: serde_json::Result<serde_json::Value>| {
        let row = row.unwrap();
        let values = results.last().unwrap().columns().into_iter().map(|name| match &row[name] {
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string().replace("null", "NULL"),
        });
        values.collect::<Vec<_>>().join("\t") + "\n"
    };
    Ok(serde_json::Deserializer::from_slice(&json).into_iter().map(line).collect())
}

fn compare(positions: std::ops::Range<usize>) {
    let (context, mut differences) = (context(), Vec::new());
    // Spark fills the columns of DESCRIBE with spaces, and leaves out its NULLs.
    let cells = |text: &str| Vec::from_iter(text.split(['\t', '\n']).map(|cell| cell.trim().replace("NULL", "")));
    for Made { database, answers } in &*MADE {
        for (statement, sparks) in statements(database)[positions.clone()].iter().zip(&answers[positions.clone()]) {
            let ours = printed(&context, database, statement).unwrap_or_else(|error| error.to_string());
            if sparks.is_empty() || cells(&ours) != cells(sparks) {
                differences.push(format!("{statement}\nSpark:\n{sparks}Howdah:\n{ours}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn queries_give_sparks_rows_on_hdfs_and_s3() {
    compare(0..QUERIES.len());
}

fn show_and_describe_print_what_sparks_do() {
    compare(QUERIES.len()..QUERIES.len() + LISTINGS.len());
    let (context, database) = (context(), &MADE[0].database);
    let ask = |statement| printed(&context, database, statement).unwrap();
    let tables = ask("create temp view mine as select * from orders; show tables like 'M*|odd'");
    assert_eq!(tables, format!("{database}\tmixed\tfalse\n{database}\todd\tfalse\n\tmine\ttrue\n"));
    assert_eq!(ask("show views").lines().count(), 2);
    assert_eq!(ask("create temp view v as select * from orders; use default; select count(*) from v"), "6\n");
    assert_eq!(ask("create temp view orders as select 1; select count(*) from cities"), "6\n");
    assert_mentions(ask("describe extended visits"), &["Provider\tcsv", "Type\tMANAGED", "/db/visits", "sep=|"]);
    assert_mentions(ask("describe extended orders partition (day = '2026-12-03', city = 'Far')"), &["/elsewhere/"]);
    assert_mentions(ask("describe database identifier(:db)"), &["Location\thdfs://"]);
}

#[derive(Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Order {
    id: i64,
    city: Option<String>,
}

fn a_program_reads_the_partitions_that_pass_its_filter() {
    #[derive(Serialize, Deserialize)]
    struct Misspelled {
        id: i64,
        citty: Option<String>,
    }
    let context = builder().master("local-cluster[2,1]").build().unwrap();
    for Made { database, .. } in &*MADE {
        let name = format!("{database}.orders");
        let ids = |filter: &str| {
            let mut ids = context.table::<Order>(&name, filter).unwrap().map(|order| order.id).collect().unwrap();
            ids.sort();
            ids
        };
        assert_eq!(ids(""), [1, 2, 3, 4, 5, 6]);
        assert_eq!(ids("day = '2026-12-01'"), [1, 2]);
        assert_eq!(ids("not (day <= date '2026-12-01' or city = 'Far')"), [5]);
        assert_eq!(ids("day = '2026-12-09'"), [0; 0]);
        let odd = context.table::<Order>(format!("spark_catalog.`{database}`.ORDERS"), "city > 'S' and city < 'Sa'");
        assert_eq!(odd.unwrap().collect().unwrap(), [Order { id: 2, city: Some("S/H: 50% = #1".into()) }]);
        assert_mentions(context.table::<Order>(&name, "id = 1").unwrap_err(), &["partition columns", "day, city"]);
        assert_mentions(context.table::<Misspelled>(&name, "").unwrap_err(), &["citty", "did you mean city?"]);
        assert_mentions(context.table::<Order>(format!("{database}.cities"), "").unwrap_err(), &["view", "SQL"]);
    }
}

fn a_missing_name_suggests_the_nearest() {
    let (context, database) = (context(), &MADE[0].database);
    for (statement, words) in [
        ("select * from ordres", "did you mean orders?"),
        ("describe visit", "did you mean visits?"),
        ("select totl from orders", "did you mean Total?"),
        ("select * from defualt.orders", "did you mean default?"),
        ("use defualt", "did you mean default?"),
        ("show partitions orders partition (dya = 1)", "did you mean day?"),
        ("select * from `orders where 1 = 1`", "there is no table or view"),
    ] {
        assert_mentions(printed(&context, database, statement).unwrap_err(), &[words]);
    }
}

fn what_cannot_be_read_is_refused_by_name() {
    let (context, made) = (context(), &MADE[0].database);
    assert_mentions(printed(&context, made, "select v from odd").unwrap_err(), &["column v", "variant"]);
    assert_mentions(printed(&context, made, "select id from odd where n > 1").unwrap_err(), &["column n", "DEFAULT"]);
    let metastore = metastore(&context);
    let model = context.block_on(metastore.table(made, "as_orc")).unwrap().unwrap();
    let refusal = |change: &dyn Fn(&mut Table)| {
        let mut table = Table { database: "default".into(), name: new_name(), ..model.clone() };
        change(&mut table);
        context.block_on(metastore.create_table(&table)).unwrap();
        let error = context.sql(format!("select count(*) from {}", table.name)).unwrap_err().to_string();
        assert_mentions(&error, &[&table.name]);
        error
    };
    for (key, value, words) in [
        ("table_type", "ICEBERG", "Iceberg"),
        ("spark.sql.sources.provider", "hudi", "Hudi"),
        ("storage_handler", "org.example.KuduStorageHandler", "KuduStorageHandler"),
    ] {
        assert_mentions(refusal(&|table| table.parameters = Parameters::from([(key.into(), value.into())])), &[words]);
    }
    // The metastore takes the other kind only if it has Hive's own ORC classes.
    let acid = [("transactional", "true"), ("transactional_properties", "insert_only")];
    let acid = Parameters::from(acid.map(|(key, value)| (key.into(), value.into())));
    assert_mentions(refusal(&|table| table.parameters = acid.clone()), &["ACID"]);
    assert_mentions(refusal(&|table| table.storage.serde = "org.example.OwnSerDe".into()), &["org.example.OwnSerDe"]);
}

fn a_metastore_that_is_down_is_named_and_fails_only_what_needs_it() {
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = down.local_addr().unwrap().to_string();
    let setting = format!("hive.metastore.uris=thrift://{address}");
    assert_mentions(howdah(&["sql", "select * from t", "-D", &setting]).fails(), &["metastore", &address]);
    assert_mentions(howdah(&["sql", "with t as (select 42) select * from t", "-D", &setting]).succeeds(), &["42"]);
    let doctor = howdah(&["doctor", "-D", &setting]).output().unwrap();
    assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains(&address), "{doctor:?}");
    service_variable("hive", "HIVE_CONF_DIR");
    assert_mentions(howdah(&["doctor"]).succeeds(), &["Hive metastore at 127.0.0.1", "database"]);
}
