//! Lines that are borrowed from the read buffer.

use super::hadoop::Files;
use super::joined::join_splits;
use super::position::Unit;
use crate::driver::Origin;
use crate::rdd::Wanted;
use crate::{Context, Data, EmitKey, Emitter, Func, IntoPartitioner, Rdd, Records, Result};
use howdah_core::operators::combine_emitted;
use howdah_core::position::{Batch, Cursor, Locator};
use howdah_core::records::OrRaise;
use howdah_core::task::Task;
use howdah_hadoop::input::InputSplit;
use howdah_hadoop::text::{LineReader, TextFormat};
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

mod sealed {
    use howdah_hadoop::text::LineReader;

    pub trait Sealed: 'static {
        /// Calls `visit` on each line of the next batch, and says whether there was one.
        fn visit_batch(reader: &mut LineReader, visit: impl FnMut(&Self)) -> howdah_hadoop::Result<bool>;
    }

    impl Sealed for str {
        #[inline]
        fn visit_batch(reader: &mut LineReader, visit: impl FnMut(&Self)) -> howdah_hadoop::Result<bool> {
            Ok(reader.next_strs()?.map(|lines| lines.for_each(visit)).is_some())
        }
    }

    impl Sealed for [u8] {
        #[inline]
        fn visit_batch(reader: &mut LineReader, visit: impl FnMut(&Self)) -> howdah_hadoop::Result<bool> {
            Ok(reader.next_bytes()?.map(|lines| lines.for_each(visit)).is_some())
        }
    }
}

/// How a closure sees a line: as `str`, or as `[u8]`.
pub trait Line: sealed::Sealed {}

impl Line for str {}
impl Line for [u8] {}

/// The lines of text files, which closures borrow rather than own. It saves an allocation for each line.
///
/// ```no_run
/// let counts = howdah::Context::local(2)
///     .lines("hdfs:///books")
///     .flat_map_reduce(|line, out| line.split_whitespace().for_each(|word| out.emit(word, 1u64)), |a, b| a + b);
/// ```
#[must_use = "lines are not read until an action runs"]
pub struct Lines<L: ?Sized = str> {
    context: Context,
    files: Files,
    line: PhantomData<fn(&L)>,
}

impl Context {
    /// The lines that [`Self::text_file`] reads, borrowed.
    pub fn lines(&self, paths: impl AsRef<str>) -> Lines {
        Lines::new(self, paths.as_ref())
    }

    /// The same lines as bytes, which need not be UTF-8.
    pub fn byte_lines(&self, paths: impl AsRef<str>) -> Lines<[u8]> {
        Lines::new(self, paths.as_ref())
    }
}

/// One file of a split.
struct Part {
    reader: LineReader,
    locator: Locator,
    /// How many of its lines have been visited.
    visited: u64,
}

/// The lines of one split, a batch at a time.
struct Batches {
    parts: Box<dyn Iterator<Item = Part>>,
    current: Option<Part>,
    task: Task,
}

impl Batches {
    fn open(split: &InputSplit, task: &Task) -> Self {
        let input = task.input().clone();
        let mut parts = Box::new(split.open_parts(move |part| Part {
            reader: LineReader::open(part, &input).or_raise(),
            locator: Unit::Line.locator(part),
            visited: 0,
        }));
        Self { current: parts.next(), parts, task: task.clone() }
    }

    /// Visits the next batch, and returns its file and the numbers of its lines. `None` after the last.
    #[inline]
    fn visit<L: Line + ?Sized>(&mut self, mut visit: impl FnMut(&L)) -> Option<(Locator, RangeInclusive<u64>)> {
        loop {
            self.task.check_cancelled();
            let part = self.current.as_mut()?;
            let mut cursor = Cursor::new(part.locator.clone(), part.visited);
            let counted = |line: &L| {
                cursor.given += 1;
                visit(line);
            };
            if L::visit_batch(&mut part.reader, counted).or_raise() {
                let before = std::mem::replace(&mut part.visited, cursor.given);
                return Some((part.locator.clone(), before + 1..=part.visited));
            }
            self.current = self.parts.next();
        }
    }
}

impl<L: Line + ?Sized> Lines<L> {
    fn new(context: &Context, paths: &str) -> Self {
        let files = Files::new(paths, context.default_min_partitions());
        Self { context: context.clone(), files, line: PhantomData }
    }

    /// Cuts the files into about this many partitions or more.
    pub fn min_partitions(mut self, min_partitions: usize) -> Self {
        self.files.min_partitions = min_partitions;
        self
    }

    fn read<U: Data>(&self, origin: Origin, read: impl Func + Fn(Batches) -> Records<U>) -> Rdd<U> {
        let read = move |_, split: InputSplit, task: &Task| read(Batches::open(&split, task));
        self.context.read_splits(origin, self.files.clone(), TextFormat, read)
    }

    /// `label` tells which lines the records of a batch were made of.
    fn expand<U: Data>(
        &self,
        origin: Origin,
        f: impl Func + Fn(&L, &mut Vec<U>),
        label: impl Func + Fn(RangeInclusive<u64>, Vec<U>, &Locator) -> Batch<U>,
    ) -> Rdd<U> {
        self.read(origin, move |mut batches| {
            let chunks = std::iter::from_fn(move || {
                let mut out = Vec::new();
                let (locator, numbers) = batches.visit(|line| f(line, &mut out))?;
                Some(label(numbers, out, &locator))
            });
            Records::new(chunks.flatten())
        })
    }

    /// Makes a record of each line.
    #[track_caller]
    pub fn map<U: Data, F: Func + Fn(&L) -> U>(&self, f: F) -> Rdd<U> {
        refuse_captures!(F);
        self.expand(
            Origin::here("map"),
            move |line, out| out.push(f(line)),
            |numbers, records, locator| Batch::after(&mut (numbers.start() - 1), records, locator),
        )
    }

    /// Makes any number of records of each line: `f` pushes them onto its second argument.
    #[track_caller]
    pub fn flat_map<U: Data, F: Func + Fn(&L, &mut Vec<U>)>(&self, f: F) -> Rdd<U> {
        refuse_captures!(F);
        self.expand(Origin::here("flat_map"), f, Batch::made_of)
    }

    /// `flat_map` and `reduce_by_key` in one step, for keys that are borrowed text or bytes.
    ///
    /// `f` emits pairs for a line, and `merge`, which must be associative, merges the values of a key. One task may
    /// read several large splits of a file that has no block hosts, so that each key is shuffled fewer times.
    #[track_caller]
    pub fn flat_map_reduce<K, V: Data, F, M>(&self, f: F, merge: M) -> Rdd<(K::Owned, V)>
    where
        K: EmitKey + ?Sized,
        F: Func + Fn(&L, &mut Emitter<K, V>),
        M: Func + Fn(V, V) -> V,
    {
        refuse_captures!(F, M);
        self.emit_and_merge(Origin::here("flat_map_reduce"), Wanted::DEFAULT, f, merge)
    }

    /// As [`Self::flat_map_reduce`], in the given partitions.
    #[track_caller]
    pub fn flat_map_reduce_in<K, V: Data, F, M>(
        &self,
        partitioner: impl IntoPartitioner<K::Owned>,
        f: F,
        merge: M,
    ) -> Rdd<(K::Owned, V)>
    where
        K: EmitKey + ?Sized,
        F: Func + Fn(&L, &mut Emitter<K, V>),
        M: Func + Fn(V, V) -> V,
    {
        refuse_captures!(F, M);
        self.emit_and_merge(Origin::here("flat_map_reduce"), Wanted::this(partitioner), f, merge)
    }

    fn emit_and_merge<K: EmitKey + ?Sized, V: Data>(
        &self,
        origin: Origin,
        wanted: Wanted,
        f: impl Func + Fn(&L, &mut Emitter<K, V>),
        merge: impl Func + Fn(V, V) -> V,
    ) -> Rdd<(K::Owned, V)> {
        let (context, files) = (self.context.clone(), self.files.clone());
        Rdd::deferred(&self.context, origin, move || {
            let splits = files.splits(&context, &TextFormat)?;
            let wanted = wanted.or_for_maps::<K::Owned>(&context, splits.len());
            let joined = join_splits(splits, || Ok(context.default_parallelism()?.max(files.min_partitions)))?;
            let files = Files { planned: Some(joined), ..files.clone() };
            let partials =
                Self { context: context.clone(), files, line: PhantomData }.read(origin, move |mut batches| {
                    let scratch = batches.task.scratch().clone();
                    combine_emitted(move |out| batches.visit(|line| f(line, out)).is_some(), merge, &scratch)
                });
            Ok(partials.merge_partials(origin, wanted, merge))
        })
    }

    /// The number of lines.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        Ok(self.count_by_partition()?.into_iter().sum())
    }

    /// The number of lines in each partition.
    #[track_caller]
    pub fn count_by_partition(&self) -> Result<Vec<u64>> {
        let origin = Origin::here("count");
        let counts = self.read(origin, |Batches { parts, current, task }| {
            let parts = current.into_iter().chain(parts).inspect(|_| task.check_cancelled());
            Records::new([parts.map(|part| part.reader.count().or_raise()).sum()])
        });
        counts.collect_at(origin)
    }
}

impl<L: ?Sized> fmt::Debug for Lines<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lines({})", self.files.paths)
    }
}
