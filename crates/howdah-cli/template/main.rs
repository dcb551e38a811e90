//! Counts words: `new-job INPUT OUTPUT [--master df://HOST:PORT]`.

use howdah::{Emitter, Error, Result};

// Records are made and dropped by the million, and this is quicker at that than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    // On an executor, this runs tasks and never returns. It must come first.
    let context = howdah::init()?;
    let [input, output] = context.args() else {
        return Err(Error::new("usage: new-job INPUT OUTPUT [--master MASTER]"));
    };

    // Closures run in other processes. They can capture shared values, broadcasts and accumulators.
    let shortest = context.share(1)?;
    let emit_words = move |line: &str, out: &mut Emitter<str, u64>| {
        howdah::for_each_word(line, |word| {
            if word.len() >= *shortest {
                out.emit(word, 1);
            }
        });
    };

    context
        .lines(input)
        .flat_map_reduce(emit_words, |a, b| a + b)
        .map(|(word, count)| format!("{word}\t{count}"))
        .save_as_text_file(output)
}
