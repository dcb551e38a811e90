//! Finds the centres of K clusters of points. It shows a cached RDD, and a broadcast value that changes each round.
//!
//! `cargo run --example k_means -- POINTS K`
//!
//! POINTS has lines of `x y`. The first K are the first guess.

use howdah::{Error, Result};

const MAX_ROUNDS: usize = 100;
const SETTLED: f64 = 1e-9;

type Point = (f64, f64);

fn parse_point(line: &str) -> Option<Point> {
    let (x, y) = line.split_once(' ')?;
    Some((x.parse().ok()?, y.parse().ok()?))
}

fn distance(a: Point, b: Point) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

fn nearest(centres: &[Point], point: Point) -> usize {
    (0..centres.len()).min_by(|a, b| distance(centres[*a], point).total_cmp(&distance(centres[*b], point))).unwrap_or(0)
}

fn main() -> Result<()> {
    let context = howdah::init()?;
    let [input, k] = context.args() else { return Err(Error::new("usage: k_means POINTS K")) };
    let k: std::num::NonZeroUsize = k.parse().map_err(|_| Error::new("K must be a whole number above zero"))?;

    let points = context
        .text_file(input)
        .try_map(|line| parse_point(&line).ok_or_else(|| format!("expected two numbers but found {line:?}")))
        .cache();

    let mut centres = points.take(k.get())?;
    for _ in 0..MAX_ROUNDS {
        let guess = context.broadcast(centres.clone())?;
        let totals = points
            .map(move |point| (nearest(&guess.value(), point), (point, 1u64)))
            .reduce_by_key(|(a, m), (b, n)| ((a.0 + b.0, a.1 + b.1), m + n));

        let mut moved = 0.0;
        for (index, (sum, count)) in totals.collect()? {
            let mean = (sum.0 / count as f64, sum.1 / count as f64);
            moved += distance(centres[index], mean);
            centres[index] = mean;
        }
        guess.destroy();
        if moved < SETTLED {
            break;
        }
    }

    centres.iter().for_each(|(x, y)| println!("{x:.3} {y:.3}"));
    Ok(())
}
