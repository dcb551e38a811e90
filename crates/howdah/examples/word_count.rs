//! Counts words, without regard to case, and prints the three most common.
//!
//! `cargo run --example word_count -- INPUT OUTPUT [--master 'local-cluster[2,1]']`

use howdah::{Error, Result};
use std::cmp::Reverse;

fn main() -> Result<()> {
    let context = howdah::init()?;
    let [input, output] = context.args() else { return Err(Error::new("usage: word_count INPUT OUTPUT")) };

    let counts = context
        .text_file(input)
        .flat_map(|line| line.split_whitespace().map(str::to_lowercase).collect::<Vec<_>>())
        .map(|word| (word, 1u64))
        .reduce_by_key(|a, b| a + b);
    counts.map(|(word, count)| format!("{word}\t{count}")).save_as_text_file(output)?;

    // This job starts from the first one's shuffle, and does not read the input again.
    for (word, count) in counts.take_ordered_by(3, |(word, count)| (Reverse(*count), word.clone()))? {
        println!("{word}\t{count}");
    }
    Ok(())
}
