use howdah::{Error, Rdd, Result};

/// The cents of each country, from lines such as `NO,1250`.
fn totals(lines: &Rdd<String>) -> Rdd<(String, i64)> {
    let orders = lines.try_map(|line| {
        let order = line.split_once(',').and_then(|(country, cents)| Some((country.to_owned(), cents.parse().ok()?)));
        order.ok_or_else(|| Error::new(format!("not an order: {line}")))
    });
    orders.reduce_by_key(|a, b| a + b)
}

fn main() -> Result<()> {
    let context = howdah::init()?;
    let [input, output] = context.args() else { return Err(Error::new("usage: my-job INPUT OUTPUT")) };
    totals(&context.text_file(input)).map(|(country, cents)| format!("{country}\t{cents}")).save_as_text_file(output)
}

#[test]
fn orders_add_up_across_partitions() -> Result<()> {
    let context = howdah::Context::local(2);
    let lines = context.parallelize(["NO,1250", "SE,300", "NO,50"].map(String::from), 3);
    let mut found = totals(&lines).collect()?;
    found.sort();
    assert_eq!(found, [("NO".to_owned(), 1300), ("SE".to_owned(), 300)]);
    Ok(())
}

#[test]
fn a_bad_line_fails_the_job() {
    let context = howdah::Context::local(2);
    let error = totals(&context.parallelize(["NO,lots".to_owned()], 1)).collect().unwrap_err();
    assert!(error.to_string().contains("not an order: NO,lots"));
}
