//! Where in its input files a task was when a closure failed.
//!
//! A failure unwinds through the reader that gave the record. So a reader tells nobody where it is as it goes: it
//! holds a [`Cursor`], which speaks up only when unwinding drops it.

use crate::blocking::runtime;
use crate::records;
use howdah_hadoop::FileSystems;
use howdah_hadoop::input::ReadContext;
use itertools::Itertools;
use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

/// As many as a `zip` has. A closure that catches its own panics could otherwise pile them up.
const MOST_KEPT: usize = 2;

/// Words for the record that has one of these numbers, from 1. It runs only after a failure, so it may read again.
pub type Locator = Rc<dyn Fn(RangeInclusive<u64>, &ReadContext) -> String>;

/// The numbers that a record may have, and what they count.
pub(crate) type Position = (RangeInclusive<u64>, Locator);

thread_local! {
    static INTERRUPTED: RefCell<Vec<Position>> = const { RefCell::new(Vec::new()) };
}

/// How many records a reader has given.
pub struct Cursor {
    /// The number of the last one.
    pub given: u64,
    /// How many before that the record in hand may stem from instead.
    doubt: u64,
    locator: Locator,
}

impl Cursor {
    /// After `given` records.
    pub fn new(locator: Locator, given: u64) -> Self {
        Self { given, doubt: 0, locator }
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        if self.given > 0 && std::thread::panicking() {
            let position = (self.given - self.doubt..=self.given, self.locator.clone());
            INTERRUPTED.with_borrow_mut(|all| all.extend((all.len() < MOST_KEPT).then_some(position)));
        }
    }
}

/// Records that were made together. What is left of them shows which was given last, so none is counted.
pub struct Batch<T> {
    records: std::vec::IntoIter<T>,
    cursor: Cursor,
    is_one_to_one: bool,
}

impl<T> Batch<T> {
    /// Those that follow the `given` records before them, which this adds them to.
    pub fn after(given: &mut u64, records: Vec<T>, locator: &Locator) -> Self {
        *given += records.len() as u64;
        Self { records: records.into_iter(), cursor: Cursor::new(locator.clone(), *given), is_one_to_one: true }
    }

    /// What was made of the input records with these `numbers`, where it is not known which made which.
    pub fn made_of(numbers: RangeInclusive<u64>, records: Vec<T>, locator: &Locator) -> Self {
        let (given, doubt) = (*numbers.end(), numbers.end().saturating_sub(*numbers.start()));
        let cursor = Cursor { given, doubt, locator: locator.clone() };
        Self { records: records.into_iter(), cursor, is_one_to_one: false }
    }
}

impl<T> Iterator for Batch<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.records.next()
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        if self.is_one_to_one {
            self.cursor.given -= self.records.len() as u64;
        }
    }
}

/// A reader that gives one record at a time, and so must count them.
pub struct Counted<R>(pub R, pub Cursor);

impl<R: Iterator> Iterator for Counted<R> {
    type Item = R::Item;

    #[inline]
    fn next(&mut self) -> Option<R::Item> {
        self.0.next().inspect(|_| self.1.given += 1)
    }
}

/// The positions of the readers that unwinding has dropped on this thread since the last call.
pub(crate) fn take_interrupted() -> Vec<Position> {
    INTERRUPTED.take()
}

/// A clause that names `positions`, if there are any.
pub(crate) fn describe(positions: &[Position], file_systems: &FileSystems) -> Option<String> {
    // A context of its own, so that reading again adds nothing to the task's bytes or warnings.
    let input = ReadContext::new(file_systems.clone(), runtime().clone());
    let locate = || Ok(positions.iter().map(|(numbers, locator)| locator(numbers.clone(), &input)).join(", and "));
    let places = records::catch(locate).ok()?;
    match positions.len() {
        0 => None,
        1 => Some(format!("the last record read was {places}")),
        _ => Some(format!("the last records read were {places}")),
    }
}
