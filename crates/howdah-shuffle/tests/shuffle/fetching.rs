use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use super::*;

/// A peer that answers from memory after an uneven delay, and notes the size of each request.
#[derive(Default)]
struct Peer {
    /// Indexed by map. `None` is a file that the peer has lost.
    files: Vec<Option<Bytes>>,
    requests: Mutex<Vec<u64>>,
}

impl Peer {
    fn requests(&self) -> Vec<u64> {
        self.requests.lock().unwrap().clone()
    }
}

#[async_trait]
impl BlockSource for Peer {
    async fn read(&self, ranges: &[FileRange]) -> Result<Vec<Bytes>> {
        let bytes = ranges.iter().map(|FileRange { range, .. }| range.end - range.start).sum();
        self.requests.lock().unwrap().push(bytes);
        for _ in 0..seeded(bytes + ranges[0].range.start).random_range(0..20) {
            tokio::task::yield_now().await;
        }
        let answer = |FileRange { file, range }: &FileRange| match &self.files[file.map as usize] {
            Some(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            None => Err(Error::remote("no such file")),
        };
        ranges.iter().map(answer).collect()
    }
}

/// The stored form of each map's blocks.
async fn stored(maps: &[Vec<Block>]) -> (Vec<Option<Bytes>>, Vec<FileRange>) {
    let [(_dir, store), _] = both_stores();
    let mut ranges = Vec::new();
    for (map, blocks) in (0..).zip(maps) {
        ranges.push(write(&store, file_id(map), blocks).await.unwrap().file_range(0));
    }
    (store.read(&ranges).await.unwrap().into_iter().map(Some).collect(), ranges)
}

fn peers(count: usize, files: &[Option<Bytes>]) -> (Vec<Arc<Peer>>, Vec<Arc<dyn BlockSource>>) {
    (0..count).map(|_| Arc::new(Peer { files: files.to_vec(), ..Peer::default() })).map(|p| (p.clone(), p as _)).unzip()
}

/// Lets spawned requests get as far as they can.
async fn settle() {
    for _ in 0..25 {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn blocks_arrive_in_order_and_reading_stays_within_the_budget() {
    for seed in 0..30 {
        let random = &mut seeded(seed);
        let maps: Vec<Vec<Block>> =
            (0..20).map(|_| (0..random.random_range(0..4)).map(|_| any_block(random)).collect()).collect();
        let (files, ranges) = stored(&maps).await;
        let (peers, sources) = peers(3, &files);
        let inputs = ranges.into_iter().map(|range| (random.random_range(0..3), range)).collect();
        let budget = random.random_range(1_000..100_000);
        let mut frames = fetch(sources, inputs, budget);

        let mut consumed = 0;
        for (input, block) in maps.iter().enumerate().flat_map(|(map, blocks)| blocks.iter().map(move |b| (map, b))) {
            settle().await;
            let requested: u64 = peers.iter().flat_map(|peer| peer.requests()).sum();
            assert!(requested <= consumed + budget, "seed {seed}: {requested} > {consumed} + {budget}");
            let frame = frames.try_next().await.unwrap().unwrap();
            consumed += frame.stored_bytes();
            assert_eq!(frame.input(), input, "seed {seed}");
            assert!(frame.decode().unwrap() == *block, "seed {seed}");
        }
        assert!(frames.next().await.is_none());
        assert_eq!(peers.iter().flat_map(|peer| peer.requests()).sum::<u64>(), consumed, "seed {seed}");
    }
}

#[tokio::test]
async fn the_smallest_budgets_still_make_progress() {
    let [(_dir, store), _] = both_stores();
    let blocks = [repetition(9), repetition(0), repetition(30)];
    let range = write(&store, file_id(0), &blocks).await.unwrap().file_range(0);
    for budget in 0..80 {
        assert_eq!(read(&store, vec![range.clone()], budget).await.unwrap(), blocks, "budget {budget}");
    }
}

#[tokio::test]
async fn reading_starts_before_the_first_poll_in_requests_of_8_mib() {
    let (peers, sources) = peers(1, &[Some(vec![0; 60 * MIB].into())]);
    let _frames = fetch(sources, vec![(0, FileRange { file: file_id(0), range: 0..60 << 20 })], 48 << 20);
    settle().await;
    assert_eq!(peers[0].requests(), [8 << 20; 6]);
}

#[tokio::test]
async fn tiny_blocks_take_one_request_for_each_source() {
    let (files, ranges) = stored(&vec![vec![repetition(50)]; 200]).await;
    let (peers, sources) = peers(4, &files);
    let frames = fetch(sources, (0..4).cycle().zip(ranges).collect(), 48 << 20);
    assert_eq!(frames.try_collect::<Vec<_>>().await.unwrap().len(), 200);
    assert!(peers.iter().all(|peer| peer.requests().len() == 1));
}

#[tokio::test]
async fn a_failed_batch_blames_the_input_at_fault_and_ends_the_stream() {
    let (files, ranges) = stored(&vec![vec![repetition(50)]; 40]).await;
    for lost in 0..40 {
        let mut files = files.clone();
        files[lost] = None;
        let results: Vec<_> =
            fetch(peers(2, &files).1, (0..2).cycle().zip(ranges.clone()).collect(), 1 << 20).collect().await;
        assert_eq!(results.len(), lost + 1);
        assert_eq!(results[lost].as_ref().unwrap_err().input, lost);
    }

    let (dead, sources) = peers(1, &vec![None; 40]);
    let mut frames = fetch(sources, ranges.into_iter().map(|range| (0, range)).collect(), 1 << 20);
    assert_eq!(frames.try_next().await.unwrap_err().to_string(), "no such file");
    assert_eq!(dead[0].requests().len(), 2);
}

#[tokio::test]
async fn a_source_that_is_absent_or_answers_wrongly_is_an_error() {
    struct Silent;
    #[async_trait]
    impl BlockSource for Silent {
        async fn read(&self, _: &[FileRange]) -> Result<Vec<Bytes>> {
            Ok(Vec::new())
        }
    }
    for (source, message) in [(0, "wrong number of bytes"), (1, "has no source")] {
        let mut frames =
            fetch(vec![Arc::new(Silent)], vec![(source, FileRange { file: file_id(0), range: 0..20 })], 100);
        assert!(frames.try_next().await.unwrap_err().to_string().contains(message));
    }
}

#[tokio::test]
async fn dropping_the_stream_cancels_its_requests() {
    struct Frozen;
    #[async_trait]
    impl BlockSource for Frozen {
        async fn read(&self, _: &[FileRange]) -> Result<Vec<Bytes>> {
            tokio::time::sleep(Duration::MAX).await;
            Ok(Vec::new())
        }
    }
    let source = Arc::new(Frozen);
    let frames = fetch(vec![source.clone()], vec![(0, FileRange { file: file_id(0), range: 0..20 })], 100);
    settle().await;
    drop(frames);
    settle().await;
    assert_eq!(Arc::strong_count(&source), 1);
}

#[tokio::test]
async fn a_plain_thread_can_consume_the_stream() {
    let (files, ranges) = stored(&[vec![repetition(1_000); 50]]).await;
    let frames = fetch(peers(1, &files).1, vec![(0, ranges[0].clone())], 5_000);
    let (done, count) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || done.send(futures::executor::block_on_stream(frames).flatten().count()));
    assert_eq!(count.await, Ok(50));
}
