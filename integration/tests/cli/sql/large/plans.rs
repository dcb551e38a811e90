//! Plans that are far deeper or wider than protobuf and a thread's stack allow for.

use howdah_integration::{Folder, Run, howdah};

/// The query goes through a file, since it is too long for an argument.
#[track_caller]
fn printed(query: &str, format: &str) -> String {
    let folder = Folder::new();
    howdah(&["sql", "-f", &folder.put("query.sql", query), "--output-format", format]).succeeds()
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn five_hundred_branches_of_a_union_run() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "n\n1\n2\n");
    let branches = joined(500, " union all ", |n| format!("select n + {n} as n from t"));
    let query = format!("with t as (select * from '{table}') select count(*) c, sum(n) s from ({branches})");
    assert_eq!(printed(&query, "csv"), "c,s\n1000,251000\n");
}

#[test]
fn five_thousand_terms_run() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "n\n1\n2\n9999\n");
    let (sum, any) = (joined(5000, " + ", |_| "n".into()), joined(5000, " or ", |n| format!("n = {n}")));
    // The planner chains these anew, one below another.
    let all = joined(300, " and ", |n| format!("n <> {} - n", 2 * n + 4));
    assert_eq!(printed(&format!("select {sum} as s from '{table}' where ({any}) and {all}"), "csv"), "s\n5000\n");
}

#[test]
fn deeply_nested_calls_and_queries_run() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "n\n1\n2\n");
    let calls = (0..40).fold("n".to_owned(), |inner, _| format!("abs(1 + {inner})"));
    let queries = (0..60).fold(format!("'{table}'"), |inner, _| format!("(select n + 1 as n from {inner} limit 5)"));
    assert_eq!(printed(&format!("select sum({calls}) as s from {queries}"), "csv"), "s\n203\n");
}

#[test]
fn json_nested_a_hundred_deep_is_selected_and_shuffled() {
    let folder = Folder::new();
    let nest = |depth| (0..depth).fold("1".to_owned(), |inner, _| format!("{{\"a\":{inner}}}"));
    let (nested, rest) = (nest(100), nest(99));
    let table = folder.put("t.json", format!("{{\"id\":1,\"deep\":{nested}}}\n"));
    let query =
        format!("select x.deep, y.deep.a as rest from '{table}' x full join '{table}' y on x.id = y.id order by x.id");
    assert_eq!(printed(&query, "json"), format!("{{\"deep\":{nested},\"rest\":{rest}}}\n"));
}

#[test]
fn five_thousand_columns_are_shuffled() {
    let folder = Folder::new();
    let row = |first: usize| joined(5000, ",", |n| (first + n).to_string());
    let header = joined(5000, ",", |n| format!("c{n}"));
    folder.put("t/a.csv", format!("{header}\n{}\n", row(2)));
    folder.put("t/b.csv", format!("{header}\n{}\n", row(1)));
    let query = format!("select * from '{}' order by c0", folder.path("t"));
    assert!(printed(&query, "csv") == format!("{header}\n{}\n{}\n", row(1), row(2)));
}
