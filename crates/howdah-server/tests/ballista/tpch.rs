//! The TPC-H queries through `howdah sql`, against DataFusion in one process.

use std::fmt::Display;

use datafusion::arrow::csv::WriterBuilder;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::DFParser;
use howdah_integration::{Folder, Report, Run, howdah, unique};
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;

const SCALE: f64 = 0.005;
const FILES: i32 = 3;
const SEPARATOR: &str = "next_query";

/// The values for each query's `:1`, `:2` and so on, chosen so that every query has rows at this scale.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "PERU,CANADA",
    "PERU,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "PERU,0.001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#13,JUMBO PKG",
    "250",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "g,1994-01-01,PERU",
    "PERU",
    "13,31,23,29,30,18,17",
];

/// Each table's name, the prefix of its columns, and those. A column without a type is text.
const TABLES: [(&str, &str, &str); 8] = [
    ("region", "r", "regionkey:I name comment"),
    ("nation", "n", "nationkey:I name regionkey:I comment"),
    ("supplier", "s", "suppkey:I name address nationkey:I phone acctbal:M comment"),
    ("customer", "c", "custkey:I name address nationkey:I phone acctbal:M mktsegment comment"),
    ("part", "p", "partkey:I name mfgr brand type size:I container retailprice:M comment"),
    ("partsupp", "ps", "partkey:I suppkey:I availqty:I supplycost:M comment"),
    (
        "orders",
        "o",
        "orderkey:I custkey:I orderstatus totalprice:M orderdate:D orderpriority clerk shippriority:I comment",
    ),
    (
        "lineitem",
        "l",
        "orderkey:I partkey:I suppkey:I linenumber:I quantity:M extendedprice:M discount:M tax:M returnflag linestatus \
         shipdate:D commitdate:D receiptdate:D shipinstruct shipmode comment",
    ),
];

fn generate(folder: &Folder) {
    fn text<T: Display>(rows: impl Iterator<Item = T>) -> String {
        rows.map(|row| format!("{}\n", row.to_string().trim_end_matches('|'))).collect()
    }
    let put = |table: &str, file: i32, text: String| {
        std::fs::create_dir_all(folder.path(table)).unwrap();
        folder.put(&format!("{table}/{file}.csv"), text);
    };
    // The standard pool of 300 MB takes minutes to fill in a debug build.
    let words = Distributions::static_default();
    let pool = TextPool::new(1 << 20, words);
    put("region", 1, text(RegionGenerator::new_with_distributions_and_text_pool(words, &pool).iter()));
    put("nation", 1, text(NationGenerator::new_with_distributions_and_text_pool(words, &pool).iter()));
    for file in 1..=FILES {
        macro_rules! scaled {
            ($table:literal, $generator:ident) => {
                put(
                    $table,
                    file,
                    text($generator::new_with_distributions_and_text_pool(SCALE, file, FILES, words, &pool).iter()),
                )
            };
        }
        scaled!("supplier", SupplierGenerator);
        scaled!("customer", CustomerGenerator);
        scaled!("part", PartGenerator);
        scaled!("orders", OrderGenerator);
        scaled!("lineitem", LineItemGenerator);
        put("partsupp", file, text(PartSuppGenerator::new_with_text_pool(SCALE, file, FILES, &pool).iter()));
    }
}

fn declare_text_tables(folder: &Folder) -> String {
    let declare = |(table, prefix, columns): (&str, &str, &str)| {
        let typed = |column: &str| match column.split_once(':') {
            Some((name, "I")) => format!("{prefix}_{name} bigint"),
            Some((name, "M")) => format!("{prefix}_{name} decimal(15, 2)"),
            Some((name, _)) => format!("{prefix}_{name} date"),
            None => format!("{prefix}_{column} text"),
        };
        let columns = columns.split(' ').map(typed).collect::<Vec<_>>().join(", ");
        let options = "options (delimiter '|', has_header false)";
        format!("create external table {table} ({columns}) stored as csv location '{}/' {options};", folder.path(table))
    };
    TABLES.map(declare).concat()
}

fn query(number: usize) -> String {
    let template =
        tpchgen::q_and_a::queries::query(number as i32).unwrap().replace(":s", "0").replace("day (3)", "day");
    let values: Vec<_> = PARAMETERS[number - 1].split(',').enumerate().collect();
    values.iter().rev().fold(template, |text, (index, value)| text.replace(&format!(":{}", index + 1), value))
}

/// What the statements print as CSV.
async fn in_one_process(context: &SessionContext, statements: &str) -> String {
    let mut printed = Vec::new();
    for statement in DFParser::parse_sql(statements).unwrap() {
        let plan = context.state().statement_to_plan(statement).await.unwrap();
        let batches = context.execute_logical_plan(plan).await.unwrap().collect().await.unwrap();
        let mut writer = WriterBuilder::new().build(&mut printed);
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
    }
    String::from_utf8(printed).unwrap()
}

/// Whether two results have the same rows. Spark names columns otherwise, and keeps other digits of a quotient.
fn agree(ours: &str, datafusions: &str) -> bool {
    let fields = |text: &str| {
        Vec::from_iter(text.lines().skip(1).flat_map(|row| row.split(',')).map(|field| field.replace('"', "")))
    };
    let same = |(ours, theirs): (&String, &String)| match (ours.parse::<f64>(), theirs.parse::<f64>()) {
        (Ok(ours), Ok(theirs)) => (ours - theirs).abs() <= 2e-6,
        _ => ours == theirs,
    };
    let (ours, theirs) = (fields(ours), fields(datafusions));
    ours.len() == theirs.len() && ours.iter().zip(&theirs).all(same)
}

async fn compare(numbers: &[usize]) {
    let (folder, hdfs, context) = (Folder::new(), unique("hdfs://"), SessionContext::new());
    generate(&folder);
    let text_tables = declare_text_tables(&folder);
    in_one_process(&context, &text_tables).await;
    let copies = TABLES.map(|(table, ..)| format!("copy {table} to '{hdfs}/{table}';")).concat();
    howdah(&["sql", &(text_tables + &copies), "--master", "local[3]", "-D", "dfs.replication=1"]).succeeds();

    let mut expected = Vec::new();
    let mut script =
        TABLES.map(|(table, ..)| format!("create view {table} as select * from '{hdfs}/{table}';")).concat();
    for &number in numbers {
        expected.push(in_one_process(&context, &query(number)).await);
        script += &format!("{} select 1 as {SEPARATOR} where false;", query(number));
    }
    let empty = numbers.iter().zip(&expected).filter(|(_, rows)| rows.lines().nth(1).is_none_or(|row| row == "\"\""));
    assert_eq!(empty.map(|(number, _)| *number).collect::<Vec<_>>(), [0; 0], "these queries have no rows to compare");

    let (report, shared) = (folder.path("report.json"), format!("howdah.shuffle.dir={}", unique("s3a://test")));
    // Tables this small would all be broadcast, so the second run shuffles both sides of each join.
    let no_broadcast =
        ["threshold", "threshold_rows"].map(|key| format!("datafusion.optimizer.hash_join_single_partition_{key}=0"));
    for settings in [&[][..], &["-D", &shared, "-D", &no_broadcast[0], "-D", &no_broadcast[1]]] {
        let mut sql = howdah(&["sql", &script, "--output-format", "csv", "--master", "local-cluster[3,1]"]);
        let printed = sql.args(["--report", &report, "-D", "howdah.locality.wait=60s"]).args(settings).succeeds();
        let answers: Vec<_> = printed.split_terminator(&format!("{SEPARATOR}\n")).collect();
        assert_eq!(answers.len(), numbers.len());
        for ((number, answer), expected) in numbers.iter().zip(answers).zip(&expected) {
            assert!(agree(answer, expected), "query {number} with {settings:?}:\n{answer}\n{expected}");
        }
        let report = Report::read(&report);
        let scans: Vec<_> = report.attempts().filter(|task| task.input_bytes > 0).collect();
        assert!(scans.len() > numbers.len() && report.attempts().any(|task| task.shuffle_read_bytes > 0));
        assert!(scans.iter().all(|task| task.locality == "NODE_LOCAL" && task.preferred_hosts == [task.host.clone()]));
    }
}

pub(crate) async fn all_22_queries_match_one_process() {
    compare(&Vec::from_iter(1..=22)).await;
}
