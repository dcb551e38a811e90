//! Fills the holes of `templates.txt` with values of `pools.txt`. Those files explain their own syntax.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use rand::prelude::*;
use regex::{Captures, Regex, RegexSet};

const ZONES: [&str; 3] = ["UTC", "America/Los_Angeles", "Asia/Kathmandu"];
const TABLE_ROWS: usize = 7;

static HOLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$([a-z_0-9]{2,})|\{([^{}]* / [^{}]*)\}").unwrap());
static POOLS: LazyLock<HashMap<String, Pool>> =
    LazyLock::new(|| entries("pools.txt").iter().map(|line| Pool::parse(line)).collect());

pub(crate) static DEPARTURES: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(entries("departures.txt")).unwrap());

/// The lines of a file that are no comments. An indented line continues the one before.
fn entries(name: &str) -> Vec<String> {
    let text = crate::file(&format!("tests/expressions/{name}")).replace("\n  ", " ");
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}

enum Pool {
    Typed(Vec<String>),
    Verbatim(Vec<String>),
    Union(Vec<String>),
}

impl Pool {
    fn parse(line: &str) -> (String, Self) {
        let (head, values) = line.split_once(" = ").unwrap();
        let values = values.split(" ; ");
        match head.split_once(": ") {
            Some((name, "pools")) => (name.into(), Self::Union(values.map(str::to_owned).collect())),
            Some((name, of)) => (
                name.into(),
                Self::Typed(values.chain(["null"]).map(|value| format!("cast({value} as {of})")).collect()),
            ),
            None => (head.into(), Self::Verbatim(values.map(str::to_owned).collect())),
        }
    }

    /// The pool of this name, or one of those that it unites.
    fn choose(name: &str, random: &mut StdRng) -> (&'static str, &'static Self) {
        match POOLS.get_key_value(name).unwrap_or_else(|| panic!("there is no pool {name}")) {
            (_, Self::Union(names)) => Self::choose(names.choose(random).unwrap(), random),
            (name, pool) => (name, pool),
        }
    }
}

pub(crate) struct Template {
    pub(crate) line: String,
    pub(crate) is_approximate: bool,
    pub(crate) may_be_refused: bool,
    text: String,
}

pub(crate) struct Case {
    pub(crate) zone: &'static str,
    pub(crate) query: String,
    /// For a scalar expression: its text with columns for its typed values, their pools, and those values.
    columns: Option<(String, Vec<&'static str>, Vec<String>)>,
}

impl Template {
    pub(crate) fn all() -> Vec<Self> {
        let parse = |line: String| {
            let text = line.trim_start_matches(['≈', '?', ' ']).to_owned();
            Self { is_approximate: line.contains('≈'), may_be_refused: line.starts_with('?'), text, line }
        };
        let expand = |line: String| match line
            .split_once('«')
            .and_then(|(before, rest)| Some((before, rest.split_once('»')?)))
        {
            Some((before, (names, after))) => names.split(", ").map(|name| format!("{before}{name}{after}")).collect(),
            None => vec![line],
        };
        entries("templates.txt").into_iter().flat_map(expand).map(parse).collect()
    }

    /// The seed is the template's own, so that a change to one leaves the cases of the others.
    pub(crate) fn cases(&self, draws: usize) -> Vec<Case> {
        let seed: u64 = std::env::var("HOWDAH_SEED").map_or(0, |seed| seed.parse().unwrap());
        let mut random = StdRng::seed_from_u64((seed << 32) + u64::from(crc32fast::hash(self.text.as_bytes())));
        // Spark needs a job for each query of a table.
        let draws = if self.text.starts_with("select ") { draws / 4 } else { draws };
        (0..draws).map(|_| self.case(&mut random)).unique_by(|case| case.query.clone()).collect()
    }

    fn case(&self, random: &mut StdRng) -> Case {
        let (zone, is_of_table) = (*ZONES.choose(random).unwrap(), self.text.starts_with("select "));
        let mut typed: Vec<(&'static str, &'static Vec<String>)> = Vec::new();
        let with_columns = HOLE.replace_all(&self.text, |hole: &Captures| {
            let Some(name) = hole.get(1) else { return hole[2].split(" / ").choose(random).unwrap().to_owned() };
            let pool = match Pool::choose(
                name.as_str().replace("same", typed.last().map_or("", |last| last.0)).as_str(),
                random,
            ) {
                (name, Pool::Typed(values)) => (name, values),
                (_, Pool::Verbatim(values) | Pool::Union(values)) => return values.choose(random).unwrap().clone(),
            };
            typed.push(pool);
            format!("_c{}_", typed.len() - 1)
        });
        let mut row = || typed.iter().map(|(_, values)| values.choose(random).unwrap().clone()).collect_vec();
        if is_of_table {
            let rows = (0..TABLE_ROWS)
                .map(|id| [vec![id.to_string(), (id * id % 3).to_string()], row()].concat())
                .collect_vec();
            // With two halves, partial results are merged.
            let halves =
                rows.chunks(4).map(|half| format!("select * from {}", values(half, &["id", "k"]))).join(" union all ");
            return Case { zone, query: with_columns.replace("@rows", &format!("({halves}) t")), columns: None };
        }
        let row = row();
        let query = row
            .iter()
            .enumerate()
            .fold(format!("select {with_columns}"), |text, (at, value)| text.replace(&format!("_c{at}_"), value));
        Case {
            zone,
            query,
            columns: (!row.is_empty()).then(|| (with_columns.into(), typed.iter().map(|pool| pool.0).collect(), row)),
        }
    }
}

fn values(rows: &[Vec<String>], first_names: &[&str]) -> String {
    let others = (0..rows[0].len() - first_names.len()).map(|index| format!("_c{index}_"));
    let names = first_names.iter().map(|name| name.to_string()).chain(others).join(", ");
    format!("values {} v({names})", rows.iter().map(|row| format!("({})", row.join(", "))).join(", "))
}

/// A query with a row for each case.
pub(crate) struct Columns<'a> {
    pub(crate) query: String,
    pub(crate) cases: Vec<&'a Case>,
}

/// The same cases with their values in columns, which constant folding does not reach. One that fails is alone.
pub(crate) fn as_columns<'a>(cases: &[&'a Case], fails: impl Fn(&Case) -> bool) -> Vec<Columns<'a>> {
    let keyed = cases.iter().enumerate().filter_map(|(index, case)| {
        let (text, pools, row) = case.columns.as_ref()?;
        Some(((text, pools, case.zone, fails(case).then_some(index)), (*case, row.clone())))
    });
    let query = |((text, ..), group): ((&String, _, _, _), Vec<(&'a Case, Vec<String>)>)| {
        // Each appears twice, so that no batch has a single row.
        let (cases, rows): (Vec<_>, Vec<_>) = group.iter().chain(&group).cloned().unzip();
        Columns { query: format!("select {text} from {}", values(&rows, &[])), cases }
    };
    keyed.into_group_map().into_iter().map(query).collect()
}
