//! Hadoop itself reads every format and codec that Howdah writes.

use std::io::Write;
use std::process::Command;

use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::input::{InputFormat, ReadContext, plan_literal_splits};
use howdah_hadoop::output::OutputFormat;
use howdah_hadoop::sequence::{
    SequenceCompression, SequenceFileAsTextFormat, SequenceFileOutput, VInt, VLong, Writable,
};
use howdah_hadoop::text::TextBytesFormat;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::place::Place;

/// Hadoop's jars read zstd only with a native library that they do not include.
const HADOOP_CODECS: [Codec; 5] = [Codec::Gzip, Codec::Deflate, Codec::Bzip2, Codec::Snappy, Codec::Lz4];

/// A file that Howdah wrote, and what `hadoop fs -text` must print for it.
struct Sample {
    name: String,
    content: Vec<u8>,
    text: String,
}

/// Random letters, which Snappy and LZ4 cannot shrink, so that their chunks are as large as they get.
fn lines(count: usize, length: usize) -> Vec<String> {
    let mut random = SmallRng::seed_from_u64(1);
    (0..count).map(|_| (0..length).map(|_| random.random_range('A'..='z')).chain(['数']).collect()).collect()
}

fn text_file(name: &str, codec: Option<Codec>, lines: &[String]) -> Sample {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let mut encoder = Encoder::new(codec, Vec::new()).unwrap();
    // One large write, then small ones.
    let (large, rest) = text.as_bytes().split_at(text.len() / 2);
    [large].into_iter().chain(rest.chunks(100)).for_each(|bytes| encoder.write_all(bytes).unwrap());
    let name = format!("{name}.txt{}", codec.map_or("", Codec::extension));
    Sample { name, content: encoder.finish().unwrap(), text }
}

fn sequence_file<K: Writable, V: Writable>(
    name: &str,
    compression: SequenceCompression,
    records: impl IntoIterator<Item = (K, V)>,
    text: &str,
) -> Sample {
    let mut content = Vec::new();
    SequenceFileOutput::new(compression).write(&mut records.into_iter(), &mut content).unwrap();
    Sample { name: format!("{name}-{compression:?}.seq").replace(['(', ')'], "_"), content, text: text.to_owned() }
}

fn numbered(name: &str, compression: SequenceCompression, lines: &[String]) -> Sample {
    let records = (0i64..).zip(lines.iter().cloned());
    let text: String = records.clone().map(|(number, line)| format!("{number}\t{line}\n")).collect();
    sequence_file(name, compression, records, &text)
}

fn samples() -> Vec<Sample> {
    // Enough for several sync marks, two SequenceFile blocks, two bzip2 blocks and a value of two chunks.
    let large = [lines(20, 40_000), lines(1, 300_000), lines(5, 10)].concat();
    let mut samples = Vec::new();
    for codec in HADOOP_CODECS.map(Some).into_iter().chain([None]) {
        samples.extend([text_file("large", codec, &large), text_file("empty", codec, &[])]);
    }
    let layouts = HADOOP_CODECS.map(|codec| [SequenceCompression::Record(codec), SequenceCompression::Block(codec)]);
    for layout in layouts.into_iter().flatten().chain([SequenceCompression::None]) {
        samples.extend([numbered("large", layout, &large), numbered("empty", layout, &[])]);
        samples.push(sequence_file("null", layout, [(1, ()), (-1, ())], "1\t(null)\n-1\t(null)\n"));
    }

    let plain = SequenceCompression::None;
    let varints = [(VInt(-113), VLong(128)), (VInt(i32::MAX), VLong(i64::MIN))];
    let floats = [(0.001f32, 1e7f64), (-0.0, 9.5e-4), (f32::NAN, 9_999_999.0), (1.5e20, f64::INFINITY)];
    samples.extend([
        sequence_file("varints", plain, varints, "-113\t128\n2147483647\t-9223372036854775808\n"),
        sequence_file("floats", plain, floats, "0.001\t1.0E7\n-0.0\t9.5E-4\nNaN\t9999999.0\n1.5E20\tInfinity\n"),
        sequence_file("short", plain, [(-1i8, 300i16)], "-1\t300\n"),
        sequence_file("bytes", plain, [(true, vec![0u8, 171])], "true\t00 ab\n"),
    ]);
    samples
}

fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

async fn read_in_splits<F: InputFormat<Record = Vec<u8>>>(place: &Place, name: &str, format: F) -> Vec<u8> {
    let splits = plan_literal_splits(&place.registry, vec![place.path(name)], &format, 3).await.unwrap();
    let context = ReadContext::new(place.registry.clone(), tokio::runtime::Handle::current());
    let read = move || {
        let mut text = Vec::new();
        for record in splits.iter().flat_map(|split| split.records(&format, &context)) {
            text.append(&mut record.unwrap());
            text.push(b'\n');
        }
        text
    };
    tokio::task::spawn_blocking(read).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn hadoop_and_howdah_read_back_every_format_and_codec() {
    let (hdfs, s3, samples) = (Place::hdfs().await, Place::s3().await, samples());
    let mut hadoop = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/testbed"));
    hadoop.args(["hadoop", "fs", "-text"]);
    // Half of the files go to each store.
    for (Sample { name, content, text }, place) in samples.iter().zip([&hdfs, &hdfs, &s3, &s3].into_iter().cycle()) {
        hadoop.arg(place.put(name, content.clone()).await.to_string());
        let read = match name.ends_with(".seq") {
            true => read_in_splits(place, name, SequenceFileAsTextFormat).await,
            false => read_in_splits(place, name, TextBytesFormat).await,
        };
        assert!(read == text.as_bytes(), "Howdah reads other records from {}", place.path(name));
    }

    let printed = output_of(&mut hadoop);
    let mut rest = &printed[..];
    for Sample { name, text, .. } in &samples {
        rest = rest.strip_prefix(text.as_bytes()).unwrap_or_else(|| panic!("Hadoop reads other records from {name}"));
    }
    assert_eq!(String::from_utf8_lossy(rest), "");
    hdfs.remove().await;
    s3.remove().await;
}

#[test]
fn the_zstd_program_reads_back_zstd() {
    let decompress = |frames: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, frames).unwrap();
        output_of(Command::new("zstd").args(["--decompress", "--stdout"]).arg(file.path()))
    };
    for lines in [lines(10, 40_000), Vec::new()] {
        let sample = text_file("any", Some(Codec::Zstd), &lines);
        assert!(decompress(&sample.content) == sample.text.as_bytes());
    }
    // Both layouts end with the frame that holds the value.
    for layout in [SequenceCompression::Record(Codec::Zstd), SequenceCompression::Block(Codec::Zstd)] {
        let file = numbered("any", layout, &["value".to_owned()]).content;
        let last_frame = file.windows(4).rposition(|bytes| bytes == b"\x28\xb5\x2f\xfd").unwrap();
        assert_eq!(decompress(&file[last_frame..]), b"\x05value");
    }
}
