//! SequenceFiles and their Writables.

use std::fmt::Debug;

use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::MAX_RECORD_SIZE;
use howdah_hadoop::output::OutputFormat;
use howdah_hadoop::sequence::{
    RawWritable, SequenceCompression, SequenceFileAsTextFormat, SequenceFileFormat, SequenceFileOutput, VInt, VLong,
    Writable,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::store::Store;
use crate::{Damage, any_codec, any_cuts, assert_mentions, noise, offsets, seeded};

type Pair = (VLong, String);
type Pairs = SequenceFileFormat<VLong, String>;

fn write<K: Writable + Clone, V: Writable + Clone>(compression: SequenceCompression, records: &[(K, V)]) -> Vec<u8> {
    let mut file = Vec::new();
    SequenceFileOutput::new(compression).write(&mut records.iter().cloned(), &mut file).unwrap();
    file
}

/// A file with a sync mark between any two `groups`, as if its writer had asked for them. Its sync value is fixed.
fn write_groups(compression: SequenceCompression, groups: &[Vec<Pair>]) -> Vec<u8> {
    const MARK: &[u8; 20] = b"\xff\xff\xff\xffsixteen syncings";
    let mut file = write::<VLong, String>(compression, &[]);
    let header = file.len();
    file[header - 16..].copy_from_slice(&MARK[4..]);
    for (index, group) in groups.iter().enumerate() {
        let written = write(compression, group);
        let mut body = &written[header..];
        let in_blocks = matches!(compression, SequenceCompression::Block(_));
        if in_blocks || index > 0 {
            file.extend(MARK);
        }
        if in_blocks {
            body = &body[MARK.len()..];
        }
        file.extend(body);
    }
    file
}

fn any_compression() -> impl Strategy<Value = SequenceCompression> {
    prop_oneof![
        Just(SequenceCompression::None),
        any_codec().prop_map(SequenceCompression::Record),
        any_codec().prop_map(SequenceCompression::Block),
    ]
}

fn any_groups() -> impl Strategy<Value = Vec<Vec<Pair>>> {
    let key = (any::<i64>(), 0..64).prop_map(|(key, shift)| VLong(key >> shift));
    vec(vec((key, "[a数]{0,50}"), 1..4), 0..5)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_cut_gives_the_same_records(compression in any_compression(), groups in any_groups(), cuts in any_cuts(), chunk in 1..99usize) {
        let file = write_groups(compression, &groups);
        let read = Store::of("f", &file).in_chunks_of(chunk).read_cut(Pairs::default(), &offsets(&cuts, file.len()))?;
        prop_assert_eq!(read.concat(), groups.concat());
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damage_never_panics(compression in any_compression(), damage in Damage::any(), cuts in any_cuts()) {
        let group = vec![(VLong(-500), "some text".to_owned()); 2];
        let file = damage.apply(write_groups(compression, &[group.clone(), group.clone()]));
        let (store, cuts) = (Store::of("f", &file), offsets(&cuts, file.len()));
        for result in [store.read_cut(Pairs::default(), &cuts).map(drop), store.read_cut(SequenceFileAsTextFormat, &cuts).map(drop)] {
            if let Err(error) = result {
                prop_assert!(error.to_string().contains("mem://store/f") && !error.is_retryable(), "{error}");
            }
        }
    }
}

#[test]
fn every_single_cut_gives_the_same_records() {
    let groups = [1, 2, 3].map(|key| vec![(VLong(key), "x".to_owned())]);
    for compression in [SequenceCompression::None, SequenceCompression::Block(Codec::Snappy)] {
        let file = write_groups(compression, &groups);
        let store = Store::of("f", &file);
        for cut in 0..file.len() {
            assert_eq!(store.read_cut(Pairs::default(), &[cut]).unwrap().concat(), groups.concat(), "cut at {cut}");
        }
    }
}

#[test]
fn a_file_cut_short_inside_a_record_is_an_error() {
    let records = [(VLong(1), "text".to_owned())];
    let codec = Codec::Deflate;
    for compression in
        [SequenceCompression::None, SequenceCompression::Record(codec), SequenceCompression::Block(codec)]
    {
        let (header, file) = (write::<VLong, String>(compression, &[]).len(), write(compression, &records));
        for length in (1..file.len()).filter(|&length| length != header) {
            let error = Store::of("f", &file[..length]).read(Pairs::default(), 1).expect_err(&format!("at {length}"));
            assert_mentions(error, &["mem://store/f", "cut short at byte"]);
        }
    }
}

#[test]
fn written_files_have_sync_marks_to_split_at() {
    let records: Vec<_> = (0..).zip(noise(2_500_000, &Vec::from_iter(0..=255)).chunks(5000).map(Vec::from)).collect();
    let codec = Codec::Snappy;
    for compression in
        [SequenceCompression::None, SequenceCompression::Record(codec), SequenceCompression::Block(codec)]
    {
        let file = write::<i32, _>(compression, &records);
        let cuts = [file.len() / 3, file.len() * 2 / 3];
        let splits = Store::of("f", file).read_cut(SequenceFileFormat::<i32, Vec<u8>>::default(), &cuts).unwrap();
        assert!(splits.iter().all(|split| !split.is_empty()) && splits.concat() == records, "{compression:?}");
    }
}

#[test]
fn writables_have_hadoops_bytes_and_text() {
    fn check<T: Writable + Clone + PartialEq + Debug>(value: T, bytes: &[u8], text: &str) {
        let store = Store::of("f", write(SequenceCompression::None, &[(value.clone(), ())]));
        assert_eq!(store.read(SequenceFileFormat::<T, ()>::default(), 1).unwrap(), [(value, ())]);
        assert_eq!(store.read(SequenceFileFormat::<RawWritable, ()>::default(), 1).unwrap()[0].0.0, bytes);
        assert_eq!(store.read(SequenceFileAsTextFormat, 1).unwrap(), [format!("{text}\t(null)").into_bytes()]);
    }
    check("é".to_owned(), b"\x02\xc3\xa9", "é");
    check(vec![0u8, 255], b"\0\0\0\x02\0\xff", "00 ff");
    check(true, b"\x01", "true");
    check(-2i8, b"\xfe", "-2");
    check(258i16, b"\x01\x02", "258");
    check(-2i32, b"\xff\xff\xff\xfe", "-2");
    check(1i64, b"\0\0\0\0\0\0\0\x01", "1");
    check(1e7f32, b"\x4b\x18\x96\x80", "1.0E7");
    check(f32::NEG_INFINITY, b"\xff\x80\0\0", "-Infinity");
    check(2f64, b"\x40\0\0\0\0\0\0\0", "2.0");
    check(VInt(-112), b"\x90", "-112");
    check(VInt(-113), b"\x87\x70", "-113");
    check(VInt(128), b"\x8f\x80", "128");
    check(VLong(i64::MIN), b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff", "-9223372036854775808");
}

#[test]
fn any_class_can_be_copied_as_raw_bytes() {
    let records = [(7, RawWritable(vec![1, 171]))];
    let (output, mut file) = (SequenceFileOutput::default(), Vec::new());
    assert_mentions(output.write(&mut records.iter().cloned(), &mut file).unwrap_err(), &["with_value_class"]);

    output.with_value_class("com.example.Point").write(&mut records.iter().cloned(), &mut file).unwrap();
    let store = Store::of("f", file);
    assert_eq!(store.read(SequenceFileFormat::<i32, RawWritable>::default(), 1).unwrap(), records);
    assert_eq!(store.read(SequenceFileAsTextFormat, 1).unwrap(), [b"7\t01 ab"]);
    let error = store.read(SequenceFileFormat::<i32, String>::default(), 1).unwrap_err();
    assert_mentions(error, &["values of mem://store/f", "com.example.Point", "RawWritable"]);
}

#[test]
fn text_that_is_not_utf8_gets_a_warning() {
    let (output, mut file) = (SequenceFileOutput::default().with_key_class(String::CLASS.unwrap()), Vec::new());
    output.write(&mut [(RawWritable(vec![2, b'a', 0xff]), ())].into_iter(), &mut file).unwrap();
    let (records, warnings) = Store::of("f", file).read_warned(SequenceFileFormat::<String, ()>::default(), 1).unwrap();
    assert_eq!(records[0].0, "a\u{fffd}");
    assert_mentions(&warnings[0], &["mem://store/f", "UTF-8"]);
}

#[test]
fn records_are_held_to_the_limit_in_every_layout() {
    let codec = Codec::Zstd;
    for compression in
        [SequenceCompression::None, SequenceCompression::Record(codec), SequenceCompression::Block(codec)]
    {
        let store = Store::of("f", write(compression, &[((), vec![0u8; 996]), ((), vec![0u8; 996])]));
        let read = |limit| store.clone().set(MAX_RECORD_SIZE, limit).read(SequenceFileAsTextFormat, 1);
        assert_eq!(read("1000").unwrap().len(), 2);
        assert_mentions(read("999").unwrap_err(), &["mem://store/f", "at byte", MAX_RECORD_SIZE]);
    }
}

#[test]
fn header_metadata_is_passed_over() {
    let records = [(VLong(1), "a".to_owned())];
    let (header, mut file) =
        (write::<VLong, String>(Default::default(), &[]).len(), write(Default::default(), &records));
    file.splice(header - 20..header - 16, *b"\0\0\0\x01\x03key\x05value");
    assert_eq!(Store::of("f", file).read(Pairs::default(), 1).unwrap(), records);
}

#[test]
fn a_map_file_is_read_through_its_data() {
    let records = [(VLong(1), "a".to_owned())];
    let store = Store::of("part-0/data", write(SequenceCompression::None, &records)).file("part-0/index", "not read");
    assert_eq!(store.read(Pairs::default(), 1).unwrap(), records);
}

#[test]
fn other_files_are_named_as_such() {
    let error = |content: &[u8]| Store::of("f", content).read(SequenceFileAsTextFormat, 1).unwrap_err();
    assert_mentions(error(b"plain text"), &["mem://store/f", "not a SequenceFile"]);
    assert_mentions(error(b"SEQ\x04"), &["version 4"]);
    assert_mentions(error(b"SEQ\x06\x01K\x01V\x01\x01\x08LzoCodec"), &["LzoCodec", "not supported"]);
}
