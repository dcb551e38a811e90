//! A source of one's own: shards of sensor readings, each of which is cheapest to read on one host.
//!
//! `cargo run --example custom_source -- 127.0.0.2=FILE 127.0.0.3=FILE --master 'local-cluster[2,1]'`
//!
//! Each argument is `HOST=FILE`, and a file has one number on each line. A host is only a preference: a task runs
//! elsewhere if its host is gone or stays busy, so every executor must be able to open every file.

use howdah::{Context, CustomRdd, Error, Location, Records, Result, TaskContext};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{BufRead, BufReader};

#[derive(Clone, Serialize, Deserialize)]
struct Shard {
    host: String,
    file: String,
}

#[derive(Serialize, Deserialize)]
struct Readings {
    /// Only the driver needs the list. Each task is sent its own shard.
    #[serde(skip)]
    shards: Vec<Shard>,
}

impl CustomRdd for Readings {
    type Item = f64;
    type Partition = Shard;

    fn partitions(&self, _: &Context) -> Result<Vec<Shard>> {
        Ok(self.shards.clone())
    }

    fn preferred_locations(&self, _: usize, shard: &Shard) -> Vec<Location> {
        vec![Location::host(&shard.host)]
    }

    fn compute(self, _: usize, Shard { file, .. }: Shard, _: &TaskContext) -> Result<Records<f64>> {
        let opened = File::open(&file).map_err(|error| Error::new(format!("cannot open {file}: {error}")))?;
        Ok(Records::try_new(BufReader::new(opened).lines().map(move |line| -> Result<f64> {
            let line = line?;
            line.parse().map_err(|_| Error::new(format!("{file} holds {line:?}, which is not a number")))
        })))
    }
}

fn main() -> Result<()> {
    let context = howdah::init()?;
    let shard = |arg: &String| arg.split_once('=').map(|(host, file)| Shard { host: host.into(), file: file.into() });
    let shards = context.args().iter().map(shard).collect::<Option<Vec<_>>>().filter(|shards| !shards.is_empty());
    let shards = shards.ok_or_else(|| Error::new("usage: custom_source HOST=FILE..."))?;

    let stats = context.custom_rdd(Readings { shards }).stats()?;
    println!("{} readings from {} to {}, with a mean of {:.2}", stats.count(), stats.min(), stats.max(), stats.mean());
    Ok(())
}
