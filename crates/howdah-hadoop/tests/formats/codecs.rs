//! Compressed text: round trips, bzip2 splits and damage.

use std::io::{BufReader, Read, Write};

use howdah_hadoop::Error;
use howdah_hadoop::codec::{Codec, Decoder};
use howdah_hadoop::text::{TextBytesFormat, TextFormat};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::store::Store;
use crate::text::{DELIMITER, any_text, model_lines};
use crate::{Damage, any_codec, any_cuts, assert_mentions, compress, noise, offsets, seeded};

fn decompress(codec: Codec, file: &[u8], buffer: usize) -> std::io::Result<Vec<u8>> {
    let mut data = Vec::new();
    Decoder::new(Some(codec), BufReader::with_capacity(buffer, file)).read_to_end(&mut data).map(|_| data)
}

/// With blocks of 100 kB, the smallest there are.
fn small_bzip2(data: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// One stream, and so one block, for each piece.
fn bzip2_in_pieces(data: &[u8], mut edges: Vec<usize>) -> Vec<u8> {
    edges.extend([0, data.len()]);
    edges.sort();
    edges.windows(2).flat_map(|edge| small_bzip2(&data[edge[0]..edge[1]])).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn concatenated_streams_round_trip(codec in any_codec(), streams in vec(vec(0..4u8, 0..300), 0..4), buffer in 1..50usize) {
        let file: Vec<_> = streams.iter().flat_map(|data| compress(codec, data)).collect();
        prop_assert_eq!(decompress(codec, &file, buffer)?, streams.concat());
    }

    #[test]
    fn any_cut_of_bzip2_gives_the_same_lines((delimiter, text) in any_text(), blocks in any_cuts(), cuts in any_cuts(), chunk in 1..99usize) {
        let file = bzip2_in_pieces(text.as_bytes(), offsets(&blocks, text.len()));
        let store = Store::of("f.bz2", &file).set(DELIMITER, &delimiter).in_chunks_of(chunk);
        prop_assert_eq!(store.read_cut(TextFormat, &offsets(&cuts, file.len()))?.concat(), model_lines(&text, &delimiter));
    }

    #[test]
    fn no_cut_hides_damage_to_bzip2(damage in Damage::any(), cuts in any_cuts()) {
        let file = damage.apply(bzip2_in_pieces(&noise(200, b"abc\n"), vec![50, 100, 150]));
        let store = Store::of("f.bz2", &file);
        let read = |cuts: &[usize]| store.read_cut(TextBytesFormat, cuts).ok().map(|splits| splits.concat());
        let (cut, whole) = (read(&offsets(&cuts, file.len())), read(&[]));
        // A split from the middle of a stream cannot check that stream's own checksum, only those of its blocks.
        let sound = Store::of("f", noise(200, b"abc\n")).read(TextBytesFormat, 1).ok();
        prop_assert!(cut == whole || cut == sound);
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damage_is_an_error_that_names_the_file(codec in any_codec(), damage in Damage::any()) {
        let text = noise(300, b"abc\n");
        let name = format!("f{}", codec.extension());
        match Store::of(&name, damage.apply(compress(codec, &text))).in_chunks_of(32).read(TextBytesFormat, 1) {
            Err(error) => prop_assert!(matches!(&error, Error::Corrupt { path, .. } if path.ends_with(&name)), "{error}"),
            Ok(lines) => {
                prop_assert!(!matches!(damage, Damage::Truncate(_)));
                let has_checksum = !matches!(codec, Codec::Snappy | Codec::Lz4);
                prop_assert!(!has_checksum || lines == Store::of("f", text).read(TextBytesFormat, 1)?);
            }
        }
    }
}

#[test]
fn files_larger_than_every_buffer_round_trip() {
    let data = noise(600_000, b"abcdefgh\n");
    for codec in [Codec::Gzip, Codec::Deflate, Codec::Zstd, Codec::Snappy, Codec::Lz4] {
        let name = format!("f{}", codec.extension().to_uppercase());
        let lines = Store::of(&name, compress(codec, &data)).read(TextBytesFormat, 4).unwrap();
        assert!(lines.join(&b'\n') == data.strip_suffix(b"\n").unwrap_or(&data), "{codec}");
    }
}

#[test]
fn blocks_at_any_bit_offset_are_shared_out() {
    let text = String::from_utf8(noise(450_000, b"abcdefghijklmnopqrstuvwxyz\n")).unwrap();
    let file = small_bzip2(text.as_bytes());
    let cuts: Vec<_> = (1..10).map(|tenth| file.len() * tenth / 10).collect();
    let splits = Store::of("f.bz2", file).read_cut(TextFormat, &cuts).unwrap();
    assert!(splits.concat().iter().eq(text.lines()));
    assert_eq!(splits.iter().filter(|lines| !lines.is_empty()).count(), 5);
}

#[test]
fn a_block_marker_inside_a_block_is_passed_over() {
    // A block lists the byte values it uses as bits. These values spell the marker there.
    let marker = 0x3141_5926_5359u64;
    let alphabet: Vec<_> = (0..48).filter(|bit| marker >> (47 - bit) & 1 == 1).map(|bit| 0x30 + bit).collect();
    let text = String::from_utf8(noise(900, &alphabet)).unwrap();
    let file = bzip2_in_pieces(text.as_bytes(), vec![300, 600]);
    let bits: String = file.iter().map(|byte| format!("{byte:08b}")).collect();
    assert_eq!(bits.matches(&format!("{marker:048b}")).count(), 6);

    let store = Store::of("f.bz2", &file).set(DELIMITER, "A");
    let cuts: Vec<_> = (0..file.len()).step_by(7).collect();
    assert_eq!(store.read_cut(TextFormat, &cuts).unwrap().concat(), model_lines(&text, "A"));
}

#[test]
fn a_block_may_have_several_chunks() {
    for codec in [Codec::Snappy, Codec::Lz4] {
        let chunk = |data: &[u8]| compress(codec, data)[4..].to_vec();
        let block = [11u32.to_be_bytes().to_vec(), chunk(b"hello "), chunk(b"world")];
        assert_eq!(decompress(codec, &block.concat(), 64).unwrap(), b"hello world");
        assert_mentions(decompress(codec, &block[..2].concat(), 64).unwrap_err(), &["truncated"]);
    }
}

#[test]
fn written_chunks_fit_hadoops_buffer() {
    let data = noise(600_000, &Vec::from_iter(0..=255));
    for codec in [Codec::Snappy, Codec::Lz4] {
        let file = compress(codec, &data);
        let mut rest = &file[..];
        while let Some((lengths, chunks)) = rest.split_first_chunk::<8>() {
            let length = u64::from_be_bytes(*lengths) as u32 as usize;
            assert!(length <= 256 << 10);
            rest = &chunks[length..];
        }
    }
}

#[test]
fn a_false_length_is_refused() {
    let store = Store::of("f.lz4", [0x7f; 32]);
    assert_mentions(store.read(TextFormat, 1).unwrap_err(), &["mem://store/f.lz4", "byte 8", "64 MiB"]);
}

#[test]
fn other_formats_are_named_as_such() {
    let error = |name, content: &[u8]| Store::of(name, content).read(TextFormat, 1).unwrap_err();
    assert_mentions(error("f.lz4", b"\x04\x22\x4d\x18\x64\x40\xa7"), &["f.lz4", "frame format"]);
    assert_mentions(error("f.snappy", b"\xff\x06\0\0sNaPpY"), &["f.snappy", "frame format"]);
    assert_mentions(error("f.lzo", b"\x89LZO"), &["f.lzo", "not supported"]);
    assert_mentions(error("f.gz", b"plain text"), &["f.gz", "not valid gzip"]);
}

#[test]
fn empty_files_and_empty_streams_have_no_records() {
    for &codec in Codec::ALL {
        for content in [Vec::new(), compress(codec, b"")] {
            let store = Store::of(&format!("f{}", codec.extension()), content);
            assert_eq!(store.read(TextFormat, 9).unwrap(), [""; 0], "{codec}");
        }
    }
}

#[test]
fn only_bzip2_can_be_read_from_the_middle() {
    let store = Store::of("f.gz", compress(Codec::Gzip, b"a\nb\n"));
    assert_eq!(store.plan("~/f.gz", TextFormat, 4).unwrap().len(), 1);
    assert_mentions(store.read_cut(TextFormat, &[5]).unwrap_err(), &["f.gz", "in parts"]);
}

#[test]
fn a_codec_is_named_by_its_name_suffix_or_class() {
    for &codec in Codec::ALL {
        assert_eq!(codec.to_string().parse::<Codec>().unwrap(), codec);
        assert_eq!(codec.extension()[1..].parse::<Codec>().unwrap(), codec);
    }
    assert_eq!("org.apache.hadoop.io.compress.GzipCodec".parse::<Codec>().unwrap(), Codec::Gzip);
    assert_mentions("lzo".parse::<Codec>().unwrap_err(), &["lzo", "zstd"]);
}
