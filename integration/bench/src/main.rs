//! The RDD jobs that `scripts/bench` times. It builds them in a crate from `howdah new`, so they have the public API alone.
//!
//! Those that have a namesake in `peers/SparkJobs.java` make the same records and call the same operators. Each
//! prints its answer; one that times itself prints `seconds` and the time first.

use howdah::hbase::Scan;
use howdah::{Context, Emitter, Error, Result};
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: howdah-bench wordcount|wordcount-plain|sort INPUT OUTPUT | count INPUT [SPLITS] | \
                     pagerank PAGES | kmeans POINTS | join ROWS | one-key RECORDS | stages COUNT | tasks COUNT | \
                     wide-shuffle PARTITIONS | hbase-scan TABLE";

const ITERATIONS: usize = 10;
const PARTITIONS: usize = 8;
const JOIN_PARTITIONS: usize = 32;
const LINKS_PER_PAGE: u64 = 10;
const CLUSTERS: u64 = 10;
const DIMENSIONS: usize = 10;
const GROUPED_RECORD_BYTES: usize = 100;

fn main() -> Result<()> {
    let context = howdah::init()?;
    let args: Vec<&str> = context.args().iter().map(String::as_str).collect();
    let (job, size): (fn(&Context, u64) -> Result<String>, _) = match args[..] {
        ["wordcount", input, output] => return word_count(&context, input, output),
        ["wordcount-plain", input, output] => return plain_word_count(&context, input, output),
        ["sort", input, output] => return sort(&context, input, output),
        ["count", input] => return context.lines(input).count().map(|lines| println!("{lines}")),
        ["count", input, splits] => {
            return context.lines(input).min_partitions(splits.parse()?).count().map(|lines| println!("{lines}"));
        }
        ["hbase-scan", table] => return hbase_scan(&context, table).map(|answer| println!("{answer}")),
        ["pagerank", size] => (page_rank, size),
        ["kmeans", size] => (k_means, size),
        ["join", size] => (join, size),
        ["one-key", size] => (one_key, size),
        ["stages", size] => (stages, size),
        ["tasks", size] => (tasks, size),
        ["wide-shuffle", size] => (wide_shuffle, size),
        _ => return Err(Error::new(USAGE)),
    };
    let size = size.parse().ok().filter(|size| *size > 0).ok_or_else(|| Error::new(USAGE))?;
    println!("{}", job(&context, size)?);
    Ok(())
}

/// The `index`th number of SplitMix64, less its top bit so that Java's signed remainder agrees.
fn random(index: u64) -> u64 {
    let x = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (x ^ (x >> 31)) >> 1
}

/// As `howdah new` writes it.
fn word_count(context: &Context, input: &str, output: &str) -> Result<()> {
    let emit_words = |line: &str, out: &mut Emitter<str, u64>| howdah::for_each_word(line, |word| out.emit(word, 1));
    context
        .lines(input)
        .flat_map_reduce(emit_words, |a, b| a + b)
        .map(|(word, count)| format!("{word}\t{count}"))
        .save_as_text_file(output)
}

/// As the README has it.
fn plain_word_count(context: &Context, input: &str, output: &str) -> Result<()> {
    context
        .text_file(input)
        .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        .map(|word| (word, 1u64))
        .reduce_by_key(|a, b| a + b)
        .map(|(word, count)| format!("{word}\t{count}"))
        .save_as_text_file(output)
}

fn sort(context: &Context, input: &str, output: &str) -> Result<()> {
    context.text_file(input).map(|line| (line, ())).sort_by_key(true).keys().save_as_text_file(output)
}

/// The rows, the bytes of their values, and the sum of each value's last byte. `HBaseScan.java` is Spark's side.
fn hbase_scan(context: &Context, table: &str) -> Result<String> {
    let totals = context.hbase_table(table, Scan::new()).map(|row| {
        let values = row.cells().map(|cell| (cell.value.len() as u64, u64::from(cell.value[cell.value.len() - 1])));
        values.fold((1u64, 0, 0), |total, value| (1, total.1 + value.0, total.2 + value.1))
    });
    let (rows, bytes, sum) = totals.fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))?;
    Ok(format!("{rows} {bytes} {sum}"))
}

fn page_rank(context: &Context, pages: u64) -> Result<String> {
    let pages = context.share(pages)?;
    let links = context
        .range(0..*pages * LINKS_PER_PAGE, PARTITIONS)
        .map(move |link| (link % *pages, random(link) % *pages))
        .group_by_key()
        .cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..ITERATIONS {
        let shares = links.join(&ranks).values().flat_map(|(targets, rank): (Vec<u64>, f64)| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|sum| 0.15 + 0.85 * sum);
    }
    Ok(format!("{:?}", ranks.map(|(page, rank)| (page % 1000) as f64 * rank).sum()?))
}

type Point = [f64; DIMENSIONS];

fn point(index: u64) -> Point {
    std::array::from_fn(|axis| {
        let centre = random(index % CLUSTERS * DIMENSIONS as u64 + axis as u64) % 1000;
        (centre + random(index * DIMENSIONS as u64 + axis as u64) % 1000) as f64
    })
}

fn nearest(centres: &[Point], point: &Point) -> usize {
    let mut best = (0, f64::INFINITY);
    for (index, centre) in centres.iter().enumerate() {
        let distance = centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
        if distance < best.1 {
            best = (index, distance);
        }
    }
    best.0
}

fn k_means(context: &Context, points: u64) -> Result<String> {
    let points = context.range(0..points, PARTITIONS).map(point).cache();
    let mut centres: Vec<Point> = (0..CLUSTERS).map(point).collect();
    for _ in 0..ITERATIONS {
        let guess = context.share(centres.clone())?;
        let totals = points
            .map(move |point| (nearest(&guess, &point), (point, 1u64)))
            .reduce_by_key(|a, b| (std::array::from_fn(|axis| a.0[axis] + b.0[axis]), a.1 + b.1));
        for (index, (sum, count)) in totals.collect()? {
            centres[index] = sum.map(|total| total / count as f64);
        }
    }
    Ok(centres.iter().map(|centre| format!("{:?}", centre.iter().sum::<f64>())).collect::<Vec<_>>().join(" "))
}

fn join(context: &Context, rows: u64) -> Result<String> {
    let keys = context.share(rows)?;
    let side = |first| context.range(first..first + rows, JOIN_PARTITIONS).map(move |row| (random(row) % *keys, row));
    let matches = side(0).join(&side(rows)).map(|(_, (left, right))| (1u64, left ^ right));
    let (count, sum) = matches.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
    Ok(format!("{count} {sum}"))
}

fn one_key(context: &Context, records: u64) -> Result<String> {
    let values = context.range(0..records, PARTITIONS).map(|index| {
        let mut digits = format!("{:020}", random(index)).repeat(GROUPED_RECORD_BYTES.div_ceil(20));
        digits.truncate(GROUPED_RECORD_BYTES);
        (0u8, digits)
    });
    let sizes = values.map_groups(|_, values| values.map(|value| value.len()).sum::<usize>()).values().collect()?;
    Ok(sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(" "))
}

/// The median time of a job of one stage of four tasks.
fn stages(context: &Context, count: u64) -> Result<String> {
    let (mut times, mut total) = (Vec::new(), 0);
    for _ in 0..count {
        let start = Instant::now();
        total += context.range(0..4, 4).count()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(format!("seconds {} {total}", times[times.len() / 2].as_secs_f64()))
}

fn tasks(context: &Context, count: u64) -> Result<String> {
    Ok(context.range(0..count, count as usize).count()?.to_string())
}

/// Every map task has one record for every reducer.
fn wide_shuffle(context: &Context, partitions: u64) -> Result<String> {
    let records = context.range(0..partitions * partitions, partitions as usize).repartition(partitions as usize);
    Ok(records.fold(0, |a, b| a + b)?.to_string())
}
