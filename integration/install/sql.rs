//! A program with the `sql` feature, which `scripts/check-install` builds in a new crate outside the checkout.

fn main() -> howdah::Result<()> {
    let context = howdah::init()?;
    let query = "select id % 3 as class, sum(id) as total from range(1000) group by class order by class";
    let sums: Vec<(i64, i64)> = context.sql(query)?[0].to_vec()?;
    assert_eq!(sums, [(0, 166_833), (1, 166_167), (2, 166_500)]);

    println!("the query gave {sums:?}");
    Ok(())
}
