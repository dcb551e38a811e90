//! What readers ask of the file system, and what they make of its failures.

use std::cell::Cell;
use std::io::BufRead;
use std::sync::atomic::Ordering::SeqCst;

use howdah_hadoop::Error;
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::text::{LineReader, TextFormat, WholeTextFormat};

use crate::store::Store;
use crate::{assert_mentions, compress, noise};

const KIB: u64 = 1024;

#[test]
fn the_split_is_requested_exactly_and_its_last_line_in_growing_ranges() {
    let store = Store::of("f", [vec![b'x'; 500 << 10], vec![b'\n'; 2 << 20]].concat());
    let context = store.context();
    assert_eq!(LineReader::open(&store.cut(&[1024])[0], &context).unwrap().count().unwrap(), 1);
    assert_eq!(*store.calls.reads.lock(), [0..KIB, KIB..65 * KIB, 65 * KIB..321 * KIB, 321 * KIB..1345 * KIB]);
    assert_eq!(context.bytes_read(), KIB);
}

#[test]
fn a_split_inside_a_long_line_does_not_read_to_its_end() {
    let store = Store::of("f", vec![b'x'; 1 << 20]);
    assert_eq!(LineReader::open(&store.cut(&[10, 20])[1], &store.context()).unwrap().count().unwrap(), 0);
    assert_eq!(store.calls.reads.lock().len(), 2);
}

#[test]
fn the_fetch_runs_ahead_in_bounded_memory() {
    let store = Store::of("f", vec![0; 16 << 20]);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let served_when_idle = || {
        runtime.block_on(async {
            for _ in 0..20 {
                tokio::task::yield_now().await;
            }
        });
        store.calls.bytes_served.load(SeqCst) >> 20
    };
    let mut reader = ReadContext::new(store.file_systems(), runtime.handle().clone()).open(&store.cut(&[])[0]);
    // Four chunks are queued, and the fifth waits for room.
    assert_eq!(served_when_idle(), 5);
    reader.fill_buf().unwrap();
    assert_eq!(served_when_idle(), 6);
    drop(reader);
    assert_eq!(served_when_idle(), 6);
}

#[test]
fn small_files_are_opened_ahead_and_large_ones_are_not() {
    let opened_for_first = |length: usize, files: usize| {
        let store = (0..files).fold(Store::default(), |store, n| store.file(&n.to_string(), vec![0; length]));
        let (split, opened) = (store.plan("~/", WholeTextFormat, 1).unwrap().remove(0), Cell::new(0));
        let mut parts = split.open_parts(|_| opened.set(opened.get() + 1));
        parts.next();
        let early = opened.get();
        assert_eq!(parts.count(), files - 1);
        early
    };
    assert_eq!([opened_for_first(10, 40), opened_for_first(3 << 20, 3), opened_for_first(5 << 20, 2)], [17, 2, 1]);
}

#[test]
fn a_failure_of_the_store_is_not_taken_for_damage() {
    for &codec in Codec::ALL {
        for offset in [2, 30] {
            let store = Store::of(&format!("f{}", codec.extension()), compress(codec, &noise(300, b"abc\n")));
            let store = store.failing_at(offset, Some(Error::unreachable("the DataNode", "it died")));
            let error = store.read(TextFormat, 2).unwrap_err();
            assert!(error.is_retryable() && error.to_string().contains("it died"), "{codec}: {error}");
        }
    }
}

#[test]
fn a_read_that_ends_early_is_not_the_end_of_the_file() {
    let store = Store::of("f", "a\nb\nc\n");
    assert_mentions(store.clone().failing_at(4, None).read(TextFormat, 1).unwrap_err(), &["mem://store/f", "changed"]);

    let stopped = tokio::runtime::Builder::new_current_thread().build().unwrap().handle().clone();
    let reader = LineReader::open(&store.cut(&[])[0], &ReadContext::new(store.file_systems(), stopped)).unwrap();
    assert_mentions(reader.count().unwrap_err(), &["mem://store/f", "stopped"]);
}
