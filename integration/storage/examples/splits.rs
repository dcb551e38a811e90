//! Uses the connectors alone, with no cluster: lists an input's splits with their hosts, and reads the first.
//!
//! ```sh
//! cargo run -p howdah-storage-tests --example splits -- 'hdfs:///logs/*.txt'
//! ```

use std::error::Error;
use std::io::Write;

use howdah_hadoop::input::{ReadContext, plan_splits};
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{Configuration, FileSystems};

fn main() -> Result<(), Box<dyn Error>> {
    let input = std::env::args().nth(1).ok_or("usage: splits INPUT")?;
    describe(&input, &mut std::io::stdout())
}

pub(crate) fn describe(input: &str, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let mut file_systems = FileSystems::new(Configuration::load()?);
    howdah_hdfs::register(&mut file_systems);
    howdah_s3::register(&mut file_systems);

    let runtime = tokio::runtime::Runtime::new()?;
    let splits = runtime.block_on(plan_splits(&file_systems, input, &TextFormat, 2))?;
    for split in &splits {
        let hosts: Vec<&str> = split.hosts().iter().map(|host| host.name.as_str()).collect();
        for part in split.parts() {
            writeln!(out, "{} {}..{} on {hosts:?}", part.path(), part.start(), part.end())?;
        }
    }

    // Records are parsed on this thread, while the runtime reads ahead.
    if let Some(first) = splits.first() {
        let context = ReadContext::new(file_systems, runtime.handle().clone());
        for line in first.records(&TextFormat, &context) {
            writeln!(out, "{}", line?)?;
        }
    }
    Ok(())
}
