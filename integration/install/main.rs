//! A user's first program, which `scripts/check-install` builds in a new crate outside the checkout.

use std::collections::BTreeSet;

fn main() -> howdah::Result<()> {
    let context = howdah::init()?;
    let numbers = context.range(0..1000, 8);

    let classes = context.share(3)?;
    let mut sums = numbers.map(move |n| (n % *classes, n)).reduce_by_key(|a, b| a + b).collect()?;
    sums.sort();
    assert_eq!(sums, [(0, 166_833), (1, 166_167), (2, 166_500)]);

    let processes = BTreeSet::from_iter(numbers.map(|_| std::process::id()).collect()?);
    assert_eq!(processes.len(), 2, "the closures ran in {processes:?}");
    assert!(!processes.contains(&std::process::id()));

    println!("closures ran in processes {processes:?} and gave {sums:?}");
    Ok(())
}
