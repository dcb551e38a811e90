//! Compares whole queries with real Spark, and gives the parser text that nobody meant.

use itertools::Itertools;
use rand::prelude::*;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::howdah::Howdah;
use crate::spark;

/// Paragraphs: the tables, the queries of the default tier, and those of the slow tier.
const QUERIES: &str = include_str!("queries.txt");

fn paragraph(index: usize) -> impl Iterator<Item = &'static str> {
    QUERIES.split("\n\n").nth(index).unwrap().lines().filter(|line| !line.starts_with("--"))
}

fn with_tables(query: &str) -> String {
    format!("{} {query}", paragraph(0).join(" "))
}

/// Sorts the rows, unless the query ends in an order of its own.
fn ordered(query: &str, mut answer: Answer) -> Answer {
    if let Answer::Rows { rows, .. } = &mut answer
        && !query.rsplit(')').next().unwrap().contains("order by")
    {
        rows.sort_by_key(Value::to_string);
    }
    answer
}

fn compare(queries: Vec<&str>) {
    let (answers, mut howdah) =
        (spark::answers(queries.iter().map(|query| ("UTC", with_tables(query)))), Howdah::default());
    let mut differences = Vec::new();
    for query in &queries {
        let theirs = ordered(query, answers[&("UTC".into(), with_tables(query))].clone());
        let ours = ordered(query, howdah.answer("UTC", &with_tables(query)));
        if !ours.agrees(&theirs, false) {
            differences.push(format!("{query}\n  Howdah: {ours}\n  Spark:  {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(answers.values().any(|answer| !answer.is_error()), "Spark answered no query");
}

#[test]
fn queries_give_sparks_answers() {
    compare(paragraph(1).collect());
}

#[test]
#[ignore = "slow tier: every clause, literal and cast"]
fn many_queries_give_sparks_answers() {
    compare(paragraph(2).collect());
}

#[test]
fn a_damaged_query_runs_or_is_refused_in_words() {
    let (mut random, mut howdah, mut ran) = (StdRng::seed_from_u64(12), Howdah::default(), 0);
    let queries: Vec<_> = paragraph(1).chain(paragraph(2)).collect();
    let pieces = |query: &'static str| query.split_inclusive([' ', '(', ')', '\'', '\\']).collect_vec();
    for _ in 0..1500 {
        let mut damaged = pieces(queries.choose(&mut random).unwrap());
        let place = random.random_range(0..damaged.len());
        match random.random_range(0..4) {
            0 => damaged.truncate(place + 1),
            1 => damaged[place] = "",
            _ => damaged[place] = pieces(queries.choose(&mut random).unwrap()).choose(&mut random).unwrap(),
        }
        let query = damaged.concat();
        match howdah.answer("UTC", &with_tables(&query)) {
            Answer::Rows { .. } => ran += 1,
            Answer::Error { error } => {
                let shows_insides =
                    ["Internal error", "Schema error", "Arrow error", "Optimizer rule", "Int32", "Utf8"];
                assert!(!shows_insides.iter().any(|words| error.contains(words)), "{query}\n{error}");
            }
        }
    }
    assert!(ran > 20, "only {ran} queries ran");
}

#[test]
fn any_text_can_be_written_as_a_string_and_as_a_name() {
    let (mut random, mut howdah) = (StdRng::seed_from_u64(12), Howdah::default());
    let pieces = ["'", "\"", "`", "\\", "\n", ";", "--", "/*", "%", "_", "n", "u0041", "0", "é", "😀", " ", ":a"];
    for _ in 0..100 {
        let text: String = (0..random.random_range(1..8)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        let (escaped, name) = (text.replace('\\', "\\\\"), text.replace('`', "``"));
        let (doubled, slashed) = (escaped.replace('\'', "''"), escaped.replace('"', "\\\""));
        let query = format!("select `{name}`, '' \"{slashed}\" from (select '{doubled}' as `{name}`)");
        assert_eq!(howdah.answer("UTC", &query).rows(), [json!([text, text])], "{query}");
    }
}
