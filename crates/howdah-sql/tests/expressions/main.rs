//! Compares generated expressions with real Spark, by value, by type, and by whether they fail.

mod answer;
mod generate;
mod howdah;
mod queries;
mod spark;

use std::collections::BTreeSet;

use answer::Answer;
use generate::{Case, Template};
use howdah::Howdah;

const SPARK_NAMES: &str = include_str!("../../src/functions/spark_names.txt");

fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn names(answer: &Answer) -> BTreeSet<&str> {
    let names = answer.rows().iter().map(|row| row[0].as_str().unwrap());
    names.filter(|name| name.starts_with(char::is_alphabetic)).collect()
}

/// `HOWDAH_EXPRESSIONS` keeps only the templates that contain it.
fn compare(draws: usize) {
    let wanted = std::env::var("HOWDAH_EXPRESSIONS").unwrap_or_default();
    let templates = Template::all().into_iter().filter(|template| template.line.contains(&wanted));
    let templates: Vec<_> = templates.map(|template| (template.cases(draws), template)).collect();
    let questions = templates.iter().flat_map(|(cases, _)| cases).map(|case| (case.zone, case.query.clone()));
    let answers = spark::answers(questions.chain([("UTC", "show functions".into())]));
    let of_spark = |case: &Case| &answers[&(case.zone.into(), case.query.clone())];

    let known: BTreeSet<_> = SPARK_NAMES.split_whitespace().collect();
    let unknown = &names(&answers[&("UTC".into(), "show functions".into())]) - &known;
    assert!(unknown.is_empty(), "spark_names.txt lacks {unknown:?}");

    let (mut howdah, mut differences) = (Howdah::default(), Vec::new());
    for (cases, template) in &templates {
        let mut check = |zone, query: &str, theirs: &Answer| {
            let ours = howdah.answer(zone, query);
            let agrees = ours.agrees(theirs, template.is_approximate) || (template.may_be_refused && ours.is_refusal());
            if !agrees {
                differences.push(format!("[{zone}] {query}\n  Howdah: {ours}\n  Spark:  {theirs}"));
            }
            agrees
        };
        let agreed: Vec<_> = cases
            .iter()
            .filter(|case| !generate::DEPARTURES.is_match(&case.query))
            .filter(|case| check(case.zone, &case.query, of_spark(case)))
            .collect();
        let batches = generate::as_columns(&agreed, |case| of_spark(case).is_error());
        for batch in batches.iter().filter(|batch| !generate::DEPARTURES.is_match(&batch.query)) {
            check(batch.cases[0].zone, &batch.query, &Answer::joined(batch.cases.iter().map(|case| of_spark(case))));
        }
    }
    let cases = templates.iter().flat_map(|(cases, _)| cases);
    let (all, failing) = (cases.clone().count(), cases.filter(|case| of_spark(case).is_error()).count());
    println!("{all} cases of {} templates, of which {failing} fail in Spark", templates.len());
    assert!(failing * 2 < all || !wanted.is_empty(), "too few cases have a value");
    assert!(differences.is_empty(), "{}\n{} differences", differences.join("\n"), differences.len());
}

#[test]
fn generated_expressions_give_sparks_answers() {
    compare(4);
}

#[test]
#[ignore = "slow tier: ten times as many expressions"]
fn many_generated_expressions_give_sparks_answers() {
    compare(40);
}

#[test]
fn each_function_of_spark_is_generated_or_refused_by_name() {
    let mut howdah = Howdah::default();
    let (registered, templates) = (howdah.answer("UTC", "show functions"), Template::all());
    let words = templates
        .iter()
        .flat_map(|template| template.line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '('));
    let called: BTreeSet<_> =
        words.flat_map(|word| word.split_inclusive('(')).filter_map(|word| word.strip_suffix('(')).collect();
    let is_syntax = |name| ["and", "between", "case", "div", "in", "not", "or", "when", "cast"].contains(&name);
    let mut wrong = Vec::new();
    for name in SPARK_NAMES.split_whitespace().filter(|name| !is_syntax(name)) {
        if !names(&registered).contains(name) {
            let answer = howdah.answer("UTC", &format!("select {name}(1)"));
            wrong.extend(
                (!answer.is_refusal() || !answer.to_string().contains(name)).then(|| format!("{name} gives {answer}")),
            );
        } else if !called.contains(name) {
            wrong.push(format!("{name} has no template"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_docs_list_the_functions() {
    let page = file("../../docs/sql.md");
    let (_, lists) = page.split_once("\n## Functions\n").unwrap();
    let rows = lists.split("\n### ").next().unwrap().lines().filter(|line| line.starts_with('|'));
    let listed: BTreeSet<_> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    let registered = Howdah::default().answer("UTC", "show functions");
    let registered = names(&registered);
    assert!(
        listed == registered,
        "not listed: {:?}\nnot registered: {:?}",
        &registered - &listed,
        &listed - &registered
    );
}
