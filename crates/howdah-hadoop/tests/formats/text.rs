//! Lines, delimiters, encodings and whole files.

use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{ENCODING, MAX_RECORD_SIZE};
use howdah_hadoop::text::{
    LineReader, TextBytesFormat, TextFormat, TextWithOffsetFormat, TextWithPathFormat, WholeBinaryFormat,
    WholeTextFormat,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::store::Store;
use crate::{any_cuts, assert_mentions, compress, noise, offsets, seeded};

pub(crate) const DELIMITER: &str = "textinputformat.record.delimiter";
const SKIP_LENGTH: &str = "mapreduce.input.linerecordreader.line.maxlength";

/// Each record's offset, its text and its length with its ending, found the slow and obvious way.
pub(crate) fn model(text: &str, delimiter: &str) -> Vec<(u64, String, usize)> {
    let endings = if delimiter.is_empty() { &["\r\n", "\n", "\r"][..] } else { &[delimiter] };
    let (mut records, mut start) = (Vec::new(), 0);
    let mut at = if text.starts_with('\u{feff}') { 3 } else { 0 };
    while at < text.len() {
        let ending_at = |at: usize| endings.iter().find(|ending| text.as_bytes()[at..].starts_with(ending.as_bytes()));
        let (end, ending) = (at..text.len()).find_map(|at| Some((at, *ending_at(at)?))).unwrap_or((text.len(), ""));
        records.push((start as u64, text[at..end].to_owned(), end + ending.len() - start));
        start = end + ending.len();
        at = start;
    }
    records
}

pub(crate) fn model_lines(text: &str, delimiter: &str) -> Vec<String> {
    model(text, delimiter).into_iter().map(|(_, line, _)| line).collect()
}

/// A delimiter, and text that is full of it and of near misses.
pub(crate) fn any_text() -> impl Strategy<Value = (String, String)> {
    let newlines = (Just(String::new()), "\u{feff}?[a数\r\n]{0,60}");
    let custom = ("[ab]{1,5}", "\u{feff}?[ab]{0,80}");
    let common = select(&["\n\n", "\r\n", "|+|", "数", "\u{1}"][..]).prop_flat_map(|delimiter| {
        let pieces = vec(select(vec![delimiter, "\n", "\r", "|", "+", "x", "数"]), 0..40);
        (Just(delimiter.to_owned()), pieces.prop_map(|pieces| pieces.concat()))
    });
    prop_oneof![newlines, custom, common]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_cut_gives_the_same_lines((delimiter, text) in any_text(), cuts in any_cuts(), chunk in 1..40usize) {
        let store = Store::of("f", &text).set(DELIMITER, &delimiter).in_chunks_of(chunk);
        let cuts = offsets(&cuts, text.len());
        let expected: Vec<_> = model(&text, &delimiter).into_iter().map(|(at, line, _)| (at, line)).collect();
        let splits = store.read_cut(TextWithOffsetFormat, &cuts)?;
        prop_assert_eq!(splits.concat(), expected);

        for (split, lines) in store.cut(&cuts).iter().zip(splits) {
            prop_assert_eq!(LineReader::open(split, &store.context())?.count()?, lines.len() as u64);
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_record_limit_is_exact((delimiter, text) in any_text(), cuts in any_cuts(), chunk in 1..40usize, limit in 1..16usize) {
        let text = text.trim_start_matches('\u{feff}');
        let store = Store::of("f", text).set(DELIMITER, &delimiter).set(MAX_RECORD_SIZE, &limit.to_string());
        let read = store.in_chunks_of(chunk).read_cut(TextFormat, &offsets(&cuts, text.len()));
        let expected = Some(model_lines(text, &delimiter)).filter(|lines| lines.iter().all(|line| line.len() <= limit));
        prop_assert_eq!(read.ok().map(|splits| splits.concat()), expected);
    }

    #[test]
    fn hadoops_line_length_setting_skips_lines((delimiter, text) in any_text(), cuts in any_cuts(), chunk in 1..40usize, limit in 1..16usize) {
        let store = Store::of("f", &text).set(DELIMITER, &delimiter).set(SKIP_LENGTH, &limit.to_string());
        let read = store.in_chunks_of(chunk).read_cut(TextFormat, &offsets(&cuts, text.len()))?;
        let kept = model(&text, &delimiter).into_iter().filter(|record| record.2 < limit).map(|record| record.1);
        prop_assert_eq!(read.concat(), Vec::from_iter(kept));
    }

    #[test]
    fn bad_bytes_never_move_a_line_ending(
        bytes in vec(select(&[b'\n', b'\r', b'1', b'a', 0x81, 0xa0, 0xc3, 0xed, 0xf0][..]), 0..40),
        encoding in select(&["utf-8", "gbk", "shift_jis", "big5", "euc-jp", "euc-kr", "latin1"][..]),
        cuts in any_cuts(),
    ) {
        let store = Store::of("f", &bytes).set(ENCODING, encoding).in_chunks_of(5);
        let whole = store.read(WholeTextFormat, 1)?.remove(0).1;
        prop_assert_eq!(store.read_cut(TextFormat, &offsets(&cuts, bytes.len()))?.concat(), model_lines(&whole, ""));
    }
}

#[test]
fn a_line_belongs_to_the_split_that_hadoop_gives_it() {
    let read = |text: &str, delimiter: &str, cut: usize| {
        let splits = Store::of("f", text).set(DELIMITER, delimiter).read_cut(TextFormat, &[cut]).unwrap();
        splits.iter().map(|lines| lines.join(",")).collect::<Vec<_>>().join(" | ")
    };
    assert_eq!(read("a\nb\nc", "", 2), "a,b | c");
    assert_eq!(read("a\nb\nc", "", 1), "a | b,c");
    assert_eq!(read("a\r\nb\r\nc", "", 2), "a | b,c");
    assert_eq!(read("a<>b<>c", "<>", 2), "a,b | c");
    assert_eq!(read("a<>b<>c", "<>", 1), "a | b,c");
    assert_eq!(read("one\n\ntwo\n\n\nthree", "\n\n", 5), "one,two | \nthree");
}

#[test]
fn lines_cross_batches_and_buffers() {
    let mut text = String::from_utf8(noise(1_500_000, b"abcdefghijklmnopqrstuvwxyz \n")).unwrap();
    text.insert_str(900_000, &"x".repeat(400_000));
    text.insert_str(200_000, "\r\n");
    assert!(Store::of("f", &text).read(TextFormat, 3).unwrap().iter().eq(text.lines()));
}

#[test]
fn a_long_line_is_refused_without_being_read() {
    let store = Store::of("f", [&b"ok\n"[..], &vec![b'x'; 20 << 20]].concat()).set(MAX_RECORD_SIZE, "1k");
    assert_mentions(store.read(TextFormat, 1).unwrap_err(), &["mem://store/f", "byte 3", "1024", MAX_RECORD_SIZE]);
    assert!(store.calls.bytes_served.load(std::sync::atomic::Ordering::SeqCst) < 8 << 20);
}

#[test]
fn skipped_lines_are_reported() {
    let (lines, warnings) =
        Store::of("f", "a\nlong line\nb\n").set(SKIP_LENGTH, "5").read_warned(TextFormat, 1).unwrap();
    assert_eq!(lines, ["a", "b"]);
    assert_mentions(&warnings[0], &["mem://store/f", SKIP_LENGTH]);
}

#[test]
fn invalid_utf8_is_replaced_as_java_does_with_one_warning() {
    let bytes = b"caf\xe9\n\xed\xa0\x80\n\xed\xa0x\n\xf0\x9f\x90\n\xc0\x80\n\xf4\x90\x80\x80\n";
    let (lines, warnings) = Store::of("f", bytes).read_warned(TextFormat, 4).unwrap();
    assert_eq!(lines.join(" ").replace('\u{fffd}', "?"), "caf? ? ?x ? ?? ????");
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], &["mem://store/f", ENCODING]);

    let (lines, warnings) = Store::of("f", b"caf\xe9").read_warned(TextBytesFormat, 1).unwrap();
    assert_eq!((lines, warnings), (vec![b"caf\xe9".to_vec()], vec![]));
}

#[test]
fn an_encoding_gives_the_same_lines_as_utf8() {
    let text = "café\r\n上\u{a0d}\nend";
    let utf16 = |to_bytes: fn(u16) -> [u8; 2], mark: &str| -> Vec<u8> {
        format!("{mark}{text}").encode_utf16().flat_map(to_bytes).collect()
    };
    for (encoding, bytes, text, is_split) in [
        ("GBK", b"\xca\xfd\r\n\xbe\xdd\n".to_vec(), "数\n据", true),
        ("ISO-8859-1", b"caf\xe9\nna\xefve".to_vec(), "café\nnaïve", true),
        ("utf-16", utf16(u16::to_le_bytes, "\u{feff}"), text, false),
        ("utf-16", utf16(u16::to_be_bytes, "\u{feff}"), text, false),
        ("utf-16be", utf16(u16::to_be_bytes, ""), text, false),
    ] {
        let expected = model_lines(text, "");
        let store = Store::of("f", &bytes).set(ENCODING, encoding).in_chunks_of(3);
        assert_eq!(store.read_warned(TextFormat, 4).unwrap(), (expected.clone(), vec![]), "{encoding}");
        assert!(store.read(TextBytesFormat, 4).unwrap().iter().eq(expected.iter().map(String::as_bytes)));
        assert_eq!(store.plan("~/f", TextFormat, 4).unwrap().len() > 1, is_split, "{encoding}");

        let gzipped = Store::of("f.gz", compress(Codec::Gzip, &bytes)).set(ENCODING, encoding);
        assert_eq!(gzipped.read(TextFormat, 4).unwrap(), expected);
    }
}

#[test]
fn a_delimiter_is_not_found_inside_a_character() {
    // The second byte of this GBK character is `|`.
    let store = Store::of("f", b"\x81\x7c|b").set(ENCODING, "gbk").set(DELIMITER, "|");
    assert_eq!(store.read(TextFormat, 4).unwrap(), ["亅", "b"]);
}

#[test]
fn offsets_count_stored_bytes_or_else_decompressed_ones() {
    let expected = [(0, "数".to_owned()), (3, "b".to_owned())];
    assert_eq!(Store::of("f", b"\xca\xfd\nb").set(ENCODING, "gbk").read(TextWithOffsetFormat, 2).unwrap(), expected);

    let streams = [compress(Codec::Bzip2, b"a\n"), compress(Codec::Bzip2, b"b\nc\n")].concat();
    let read = Store::of("f.bz2", streams).read(TextWithOffsetFormat, 8).unwrap();
    assert_eq!(Vec::from_iter(read.iter().map(|(offset, _)| *offset)), [0, 2, 4]);
}

#[test]
fn utf16_without_the_setting_gets_a_warning_even_when_counted() {
    let store = Store::of("f", b"\xff\xfea\0\r\0\n\0");
    let context = store.context();
    LineReader::open(&store.cut(&[])[0], &context).unwrap().count().unwrap();
    assert_mentions(&context.take_warnings()[0], &["mem://store/f", ENCODING]);
}

#[test]
fn bad_settings_stop_planning() {
    for (key, value) in [(ENCODING, "klingon"), (MAX_RECORD_SIZE, "0"), (MAX_RECORD_SIZE, "big"), (SKIP_LENGTH, "0")] {
        assert_mentions(Store::of("f", "a").set(key, value).plan("~/f", TextFormat, 1).unwrap_err(), &[key]);
    }
}

#[test]
fn lines_can_carry_their_file_name() {
    let read = Store::of("a #1", "x\ny").file("b", "z").read(TextWithPathFormat, 1).unwrap();
    let read: Vec<_> = read.iter().map(|(path, line)| format!("{path}={line}")).collect();
    assert_eq!(read, ["mem://store/a #1=x", "mem://store/a #1=y", "mem://store/b=z"]);
}

#[test]
fn whole_files_include_empty_ones_and_only_text_is_decompressed() {
    let gzipped = compress(Codec::Gzip, b"zipped");
    let store = Store::of("a", "\u{feff}x\r\ny\n").file("b", "").file("c.gz", &gzipped).file("d.gz", "");
    let (paths, texts): (Vec<_>, Vec<_>) = store.read(WholeTextFormat, 1).unwrap().into_iter().unzip();
    assert_eq!(paths[2], "mem://store/c.gz");
    assert_eq!(texts, ["x\r\ny\n", "", "zipped", ""]);
    assert_eq!(store.read(WholeBinaryFormat, 1).unwrap()[2].1, gzipped);
    assert_eq!(store.plan("~/", WholeBinaryFormat, 1).unwrap().len(), 1);
}

#[test]
fn a_whole_file_is_held_to_the_record_limit() {
    for (name, content) in [("f", vec![b'x'; 101]), ("f.gz", compress(Codec::Gzip, &[b'x'; 101]))] {
        let store = Store::of(name, content);
        let error = store.clone().set(MAX_RECORD_SIZE, "100").read(WholeTextFormat, 1).unwrap_err();
        assert_mentions(error, &["mem://store/f", MAX_RECORD_SIZE]);
        assert_eq!(store.set(MAX_RECORD_SIZE, "101").read(WholeTextFormat, 1).unwrap()[0].1.len(), 101);
    }
}
