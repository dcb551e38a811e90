//! Ranks pages by the links between them. It shows a cached RDD that is joined again and again with no shuffle.
//!
//! `cargo run --example page_rank -- LINKS ITERATIONS`
//!
//! LINKS has lines of `from to`.

use howdah::{Error, Result};

const DAMPING: f64 = 0.85;

fn main() -> Result<()> {
    let context = howdah::init()?;
    let [input, iterations] = context.args() else { return Err(Error::new("usage: page_rank LINKS ITERATIONS")) };
    let iterations: u32 = iterations.parse().map_err(|_| Error::new("ITERATIONS must be a whole number"))?;

    let links = context
        .text_file(input)
        .try_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [from, to] => Ok((from.to_owned(), to.to_owned())),
            _ => Err(format!("expected two pages but found {line:?}")),
        })
        .distinct()
        .group_by_key()
        .cache();

    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..iterations {
        let shares = links.join(&ranks).flat_map(|(page, (targets, rank)): (String, (Vec<String>, f64))| {
            let share = rank / targets.len() as f64;
            // The share of zero keeps a page that nothing links to.
            targets.into_iter().map(move |target| (target, share)).chain([(page, 0.0)])
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|sum| 1.0 - DAMPING + DAMPING * sum);
    }

    for (page, rank) in ranks.sort_by_key(true).collect()? {
        println!("{page}\t{rank:.4}");
    }
    Ok(())
}
