//! Fetches the wanted streams of a stripe in a few requests, where the library would make one for each.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use howdah_hadoop::FilePath;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{Stream, StripeFooter, StripeInformation, r#type};
use orc_rust::reader::ChunkReader;
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::numbers::{Numbers, is_number};
use super::runs;
use super::tail::{Tail, decode, end_of};
use super::types::Column;
use crate::fetch::Fetcher;
use crate::{Error, Result};

/// Arrow's lists hold no more. A dictionary has at least a byte for each of its entries.
const MOST_ITEMS: u128 = i32::MAX as u128;
const MOST_DICTIONARY_ENTRIES: u32 = 1 << 28;

/// What has been fetched, by its start and length in the file. The library gets nothing for the rest.
struct Held(HashMap<(u64, u64), Bytes>);

/// The wanted columns of a stripe.
pub(super) struct Fetched {
    /// For each column, its decoder if that is ours.
    pub(super) numbers: Vec<Option<Numbers>>,
    /// The others, for the library.
    pub(super) rest: Stripe,
    pub(super) writer_zone: Option<String>,
}

pub(super) fn fetch(
    fetcher: &Fetcher,
    path: &FilePath,
    tail: &Tail,
    stripe: &StripeInformation,
    columns: &[&Column],
) -> Result<Fetched> {
    let footer_start = end_of(stripe) - stripe.footer_length();
    let stored = fetcher.range(footer_start..end_of(stripe))?;
    let mut footer: StripeFooter = decode(path, footer_start, || tail.packing.unpack(stored))?;
    let (mut streams, mut ranges, mut end) = (Vec::new(), Vec::new(), stripe.offset());
    for stream in &footer.streams {
        let start = end;
        end = end.saturating_add(stream.length());
        let is_index = matches!(stream.kind(), Kind::RowIndex | Kind::BloomFilter | Kind::BloomFilterUtf8);
        if !is_index && columns.iter().any(|column| column.ids.contains(&(stream.column() as usize))) {
            streams.push(stream);
            ranges.push(start..end);
        }
    }
    let lacks_encoding = columns.iter().any(|column| column.ids.end > footer.columns.len());
    if end > footer_start
        || lacks_encoding
        || footer.columns.iter().any(|column| column.dictionary_size() > MOST_DICTIONARY_ENTRIES)
    {
        return Err(Error::corrupt(path, footer_start, "the streams of a stripe do not fit in it"));
    }
    let (mut held, mut by_kind) = (Held(HashMap::new()), HashMap::new());
    for ((stream, range), bytes) in streams.iter().zip(&ranges).zip(fetcher.ranges(&ranges)?) {
        decode(path, range.start, || check_lengths(tail, &footer, stream, &bytes))?;
        by_kind.insert((stream.column() as usize, stream.kind()), bytes.clone());
        held.0.insert((range.start, stream.length()), bytes);
    }
    let is_ours = |column: &Column| is_number(tail.footer.types[column.ids.start].kind());
    let decoder = |column: &Column| {
        let open = |kind| Some(tail.packing.open(by_kind.get(&(column.ids.start, kind))?.clone()));
        let streams = [Kind::Present, Kind::Data, Kind::Secondary].map(open);
        Numbers::new(column.decoded.clone(), is_version_2(&footer, column.ids.start), streams)
    };
    let numbers = columns.iter().map(|column| is_ours(column).then(|| decoder(column))).collect();
    // The library knows fewer names of zones than Java does, and has other rules for them before 1900.
    let writer_zone = footer.writer_timezone.take().filter(|name| !name.is_empty());
    held.0.insert((footer_start, stripe.footer_length()), tail.packing.pack(&footer).into());
    let rest = decode(path, footer_start, || {
        let metadata = tail.packing.metadata(tail.footer.types.clone())?;
        let (root, ids) = (metadata.root_data_type(), columns.iter().filter(|it| !is_ours(it)).map(|it| it.ids.start));
        let projected = root.project(&ProjectionMask::roots(root, ids));
        let opened = StripeMetadata::try_from(stripe).and_then(|it| Stripe::new(&mut held, &metadata, &projected, &it));
        opened.map_err(|error| error.to_string())
    })?;
    Ok(Fetched { numbers, rest, writer_zone })
}

fn is_version_2(footer: &StripeFooter, id: usize) -> bool {
    matches!(footer.columns.get(id).map(|column| column.kind()), Some(Encoding::DirectV2 | Encoding::DictionaryV2))
}

/// The library makes room for all the items of a list before it reads any, so a damaged length would end the process.
fn check_lengths(tail: &Tail, footer: &StripeFooter, stream: &Stream, bytes: &Bytes) -> Result<(), String> {
    let id = stream.column() as usize;
    if stream.kind() != Kind::Length || !matches!(tail.footer.types[id].kind(), r#type::Kind::List | r#type::Kind::Map)
    {
        return Ok(());
    }
    match runs::total(&tail.packing.decompress(bytes.clone())?, is_version_2(footer, id)) {
        Some(..=MOST_ITEMS) => Ok(()),
        _ => Err(format!("the lengths of a list or map are not valid, or add up to over {MOST_ITEMS}")),
    }
}

impl ChunkReader for Held {
    type T = io::Empty;

    fn len(&self) -> u64 {
        u64::MAX
    }

    fn get_read(&self, _: u64) -> io::Result<Self::T> {
        Ok(io::empty())
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        Ok(self.0.get(&(start, length)).cloned().unwrap_or_default())
    }
}
