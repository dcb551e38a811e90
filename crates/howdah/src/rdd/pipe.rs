//! The RDD of what another program prints for each partition.

use crate::driver::{Edge, Node, Origin};
use crate::{Context, CustomRdd, Data, Dependency, Func, Parent, Rdd, Records, Result, TaskContext};
use howdah_core::capture::{Closure, Handle};
use howdah_core::classify;
use howdah_core::pipe::{Invocation, Piped, split_words};
use howdah_hadoop::input::FileSplit;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::Arc;

/// A program for [`Rdd::pipe`], with its arguments and variables.
///
/// A string becomes one as Hadoop Streaming's `-mapper` does: it is cut at spaces, except between quotes. No shell sees
/// it, so for `|` or `>`, write `sh -c '...'`. Build a command that holds text from elsewhere with [`Self::new`].
#[derive(Clone, Serialize, Deserialize)]
#[must_use]
pub struct Pipe {
    words: Result<Vec<String>>,
    variables: Vec<(String, String)>,
}

impl Pipe {
    /// The program and then its arguments, each exactly as given.
    pub fn new(words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: Ok(words.into_iter().map(Into::into).collect()), variables: Vec::new() }
    }

    /// Sets an environment variable, as `-cmdenv` does.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    fn check(&self) -> Result<()> {
        let words = self.words.as_ref().map_err(Clone::clone)?;
        if words.first().is_none_or(String::is_empty) {
            return Err(classify::invalid("the command is empty"));
        }
        if let Some((name, _)) = self.variables.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(classify::invalid(format_args!("{name:?} cannot be the name of an environment variable")));
        }
        match words.iter().chain(self.variables.iter().map(|(_, value)| value)).any(|text| text.contains('\0')) {
            true => Err(classify::invalid("the command or one of its variables holds a NUL character")),
            false => Ok(()),
        }
    }
}

impl<S: AsRef<str>> From<S> for Pipe {
    fn from(command: S) -> Self {
        Self { words: split_words(command.as_ref()), variables: Vec::new() }
    }
}

/// Arguments and variables may hold secrets.
impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pipe({})", self.words.iter().flatten().next().map_or("", String::as_str))
    }
}

/// Where the records of a partition come from, which a Streaming script is told.
#[derive(Serialize, Deserialize)]
struct Provenance {
    is_map: bool,
    file: Option<FileSplit>,
}

impl Provenance {
    fn of(node: &Arc<Node>, index: usize) -> Result<Self> {
        let (mut is_map, mut files, mut waiting) = (true, Vec::new(), vec![(node.clone(), index)]);
        let mut seen = std::collections::HashSet::new();
        while let Some((node, index)) = waiting.pop() {
            let body = node.body()?;
            let edges = body.layout.edges(index);
            if edges.is_empty() {
                match body.layout.split(index).filter(|_| node.checkpoint.lock().is_none()) {
                    Some(split) => files.extend(split.parts().iter().cloned().map(Some)),
                    None => files.push(None),
                }
            }
            for edge in edges {
                match edge {
                    Edge::Narrow(parent, index) if seen.insert((parent.id, index)) => waiting.push((parent, index)),
                    Edge::Narrow(..) => {}
                    Edge::Shuffle(..) => is_map = false,
                }
            }
        }
        // One name for the records of several files would be wrong for some of them.
        let file = if is_map && files.len() == 1 { files.pop().flatten() } else { None };
        Ok(Self { is_map, file })
    }

    fn of_each(node: &Arc<Node>) -> Result<Vec<Self>> {
        (0..node.partitions()?).map(|index| Self::of(node, index)).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "W: Func, R: Func")]
struct PipedRdd<T, W, R> {
    parent: Parent<T>,
    pipe: Pipe,
    counters: Handle,
    write: Closure<W>,
    read: Closure<R>,
}

impl<T: Data, U: Data, W, R> CustomRdd for PipedRdd<T, W, R>
where
    W: Func + Fn(T, &mut Vec<u8>) -> io::Result<()>,
    R: Func + Fn(&mut Piped) -> Result<Option<U>>,
{
    type Item = U;
    type Partition = Provenance;

    fn partitions(&self, _: &Context) -> Result<Vec<Provenance>> {
        self.pipe.check()?;
        Provenance::of_each(&self.parent.rdd().node)
    }

    fn compute(
        self,
        partition: usize,
        Provenance { is_map, file }: Provenance,
        task: &TaskContext,
    ) -> Result<Records<U>> {
        let (Self { pipe, counters, write, read, .. }, mut records) = (&self, self.parent.read(partition, task)?);
        let (words, variables, counters) = (pipe.words.clone()?, pipe.variables.clone(), *counters);
        let (write, read) = (write.0, read.0);
        let feed = move |line: &mut Vec<u8>| records.next().map_or(Ok(false), |it| write(it, line).map(|()| true));
        let invocation = Invocation { words, variables, counters, partition, is_map, file };
        let mut piped = Piped::start(&invocation, Box::new(feed), &task.0)?;
        Ok(Records::try_new(std::iter::from_fn(move || read(&mut piped).transpose())))
    }

    fn dependencies(&self, index: usize, _: &Provenance) -> Vec<Dependency> {
        vec![self.parent.dependency(index)]
    }
}

impl<T: Data> Rdd<T> {
    /// Runs a program once for each partition. It gets each record as a line, and each line that it prints is a record.
    ///
    /// A Hadoop Streaming script runs unchanged: it starts in a folder that holds the files of `--files`, has Hadoop's
    /// environment variables, and adds to [`Context::counters`] through its standard error. Any status but 0 fails
    /// the task. When the task ends, so does all that the program has started.
    ///
    /// ```
    /// let numbers = howdah::Context::local(2).range(8..12, 2);
    /// assert_eq!(numbers.pipe("sed 's/^/no. /'").collect()?, ["no. 8", "no. 9", "no. 10", "no. 11"]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe(&self, command: impl Into<Pipe>) -> Rdd<String>
    where
        T: Display,
    {
        self.pipe_at(Origin::here("pipe"), command.into(), |record, line| write!(line, "{record}"), Piped::next_text)
    }

    /// As [`Self::pipe`], for lines that need not be UTF-8.
    #[track_caller]
    pub fn pipe_bytes(&self, command: impl Into<Pipe>) -> Rdd<Vec<u8>>
    where
        T: AsRef<[u8]>,
    {
        let write = |record: T, line: &mut Vec<u8>| line.write_all(record.as_ref());
        self.pipe_at(Origin::here("pipe_bytes"), command.into(), write, Piped::next_bytes)
    }

    fn pipe_at<U: Data>(
        &self,
        origin: Origin,
        pipe: Pipe,
        write: impl Func + Fn(T, &mut Vec<u8>) -> io::Result<()>,
        read: impl Func + Fn(&mut Piped) -> Result<Option<U>>,
    ) -> Rdd<U> {
        let driver = &self.context().driver;
        let counters = driver.counters.handle(driver.token, driver.next_id());
        let piped = PipedRdd { parent: Parent::new(self), pipe, counters, write: Closure(write), read: Closure(read) };
        Rdd::define(self.context(), origin, piped)
    }
}
