//! The jobs that read records.

use crate::args::{Format, Input, Rewrite};
use crate::hbase;
use bytes::Bytes;
use howdah::hadoop::input::plan_splits;
use howdah::hadoop::sequence::SequenceFileAsTextFormat;
use howdah::hadoop::text::TextFormat;
use howdah::{Context, Rdd, Result, for_each_word};
use serde_json::json;
use std::io::Write;

/// Each record's bytes. Unlike `Vec<u8>`, `Bytes` is encoded with one copy rather than byte by byte.
fn records(context: &Context, input: &Input) -> Rdd<Bytes> {
    match input.format {
        Format::Text => {
            context.byte_lines(&input.paths).min_partitions(input.min_partitions(context)).map(Bytes::copy_from_slice)
        }
        Format::Sequence => context
            .hadoop_file_in(input.min_partitions(context), &input.paths, SequenceFileAsTextFormat)
            .map(Bytes::from),
    }
}

pub(crate) fn wordcount(context: &Context, args: &Rewrite) -> Result<()> {
    let add = |a: u64, b: u64| a + b;
    let counts = match args.input.format {
        Format::Text => {
            let lines = context.lines(&args.input.paths).min_partitions(args.input.min_partitions(context));
            let emit = |line: &str, out: &mut howdah::Emitter<str, u64>| for_each_word(line, |word| out.emit(word, 1));
            match args.partitions {
                Some(partitions) => lines.flat_map_reduce_in(partitions.get(), emit, add),
                None => lines.flat_map_reduce(emit, add),
            }
        }
        Format::Sequence => {
            let ones = records(context, &args.input).flat_map(|record| {
                let mut ones = Vec::new();
                for_each_word(&String::from_utf8_lossy(&record), |word| ones.push((word.to_owned(), 1)));
                ones
            });
            match args.partitions {
                Some(partitions) => ones.reduce_by_key_in(partitions.get(), add),
                None => ones.reduce_by_key(add),
            }
        }
    };
    counts.map(|(word, count)| format!("{word}\t{count}")).save_as_text_file(args.output())
}

pub(crate) fn sort(context: &Context, args: &Rewrite) -> Result<()> {
    let lines = records(context, &args.input).map(|line| (line, ()));
    let sorted = match args.partitions {
        Some(partitions) => lines.sort_by_key_in(partitions.get(), true),
        None => lines.sort_by_key(true),
    };
    sorted.keys().save_as_byte_lines(args.output())
}

pub(crate) fn count(context: &Context, input: &Input, as_json: bool, out: &mut impl Write) -> Result<()> {
    let partitions = match input.format {
        _ if let Some(table) = hbase::table_in(&input.paths) => hbase::rows_by_region(context, table)?,
        Format::Text => {
            context.byte_lines(&input.paths).min_partitions(input.min_partitions(context)).count_by_partition()?
        }
        Format::Sequence => records(context, input).map_partitions(|records| [records.count() as u64]).collect()?,
    };
    let records: u64 = partitions.iter().sum();
    Ok(writeln!(
        out,
        "{}",
        if as_json { json!({"records": records, "partitions": partitions}) } else { json!(records) }
    )?)
}

pub(crate) fn cat(context: &Context, input: &Input, out: &mut impl Write) -> Result<()> {
    for record in records(context, input).to_local_iterator() {
        out.write_all(&record?)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

pub(crate) fn splits(context: &Context, input: &Input, as_json: bool, out: &mut impl Write) -> Result<()> {
    if let Some(table) = hbase::table_in(&input.paths) {
        return hbase::splits(context, table, as_json, out);
    }
    let (file_systems, least) = (context.file_systems(), input.min_partitions(context));
    let splits = match input.format {
        Format::Text => context.block_on(plan_splits(file_systems, &input.paths, &TextFormat, least)),
        Format::Sequence => context.block_on(plan_splits(file_systems, &input.paths, &SequenceFileAsTextFormat, least)),
    };
    for (partition, split) in splits?.iter().enumerate() {
        let hosts: Vec<&str> = split.hosts().iter().map(|host| &*host.name).collect();
        for part in split.parts() {
            let (path, start, length) = (part.path().to_string(), part.start(), part.length());
            match as_json {
                true => writeln!(
                    out,
                    "{}",
                    json!({"partition": partition, "path": path, "start": start, "length": length, "hosts": hosts})
                ),
                false => writeln!(out, "{partition}\t{path}\t{start}\t{length}\t{}", hosts.join(",")),
            }?;
        }
    }
    Ok(())
}
