//! Actions that write a folder of part files. Tasks never publish: the driver commits one attempt of each.

use super::transform::Here;
use crate::driver::Origin;
use crate::{Data, Func, Rdd, Records, Result};
use howdah_core::blocking::{block_on, runtime};
use howdah_core::classify;
use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::output::{OutputFormat, SequenceCompression, SequenceFileOutput};
use howdah_hadoop::sequence::Writable;
use howdah_hadoop::{FilePath, OutputJob, PartWriter};
use itertools::Itertools;
use std::fmt::Display;
use std::io::{BufWriter, Write};

/// Gathers short lines before they pass through a codec.
const LINE_BUFFER_BYTES: usize = 64 << 10;

/// Where and how an RDD is saved. A path or URL converts into one.
///
/// The folder gets `part-00000` and so on, one for each partition, and then `_SUCCESS`. No part file shows before
/// every task has succeeded, and a failed job leaves none.
#[derive(Clone, Debug)]
#[must_use]
pub struct Output {
    pub(super) folder: String,
    overwrite: bool,
    pub(crate) codec: Option<Codec>,
}

impl Output {
    /// The folder at this path or URL. It must not exist.
    pub fn new(folder: impl Into<String>) -> Self {
        Self { folder: folder.into(), overwrite: false, codec: None }
    }

    /// Replaces the folder if it exists, once the new files are ready. A folder that holds the job's input is refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Compresses the files.
    pub fn codec(self, codec: impl Into<Option<Codec>>) -> Self {
        Self { codec: codec.into(), ..self }
    }
}

impl<S: AsRef<str>> From<S> for Output {
    fn from(folder: S) -> Self {
        Self::new(folder.as_ref())
    }
}

impl<T: Data> Rdd<T> {
    /// Writes each record on a line of its own, as `Display` shows it.
    #[track_caller]
    pub fn save_as_text_file(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Display,
    {
        self.save_lines(Origin::here("save_as_text_file"), &output.into(), |record, out| write!(out, "{record}"))
    }

    /// Writes the bytes of each record on a line of its own. They need not be text.
    #[track_caller]
    pub fn save_as_byte_lines(&self, output: impl Into<Output>) -> Result<()>
    where
        T: AsRef<[u8]>,
    {
        self.save_lines(Origin::here("save_as_byte_lines"), &output.into(), |record, out| {
            out.write_all(record.as_ref())
        })
    }

    fn save_lines(
        &self,
        origin: Origin,
        output: &Output,
        line: impl Func + Fn(&T, &mut BufWriter<Encoder<&mut PartWriter>>) -> std::io::Result<()>,
    ) -> Result<()> {
        let extension = output.codec.map_or("", Codec::extension);
        self.save_parts(origin, output, extension, output.codec, move |codec, records, _, part| {
            let mut out = BufWriter::with_capacity(LINE_BUFFER_BYTES, Encoder::new(codec, part)?);
            for record in records {
                line(&record, &mut out)?;
                out.write_all(b"\n")?;
            }
            out.into_inner().map_err(std::io::IntoInnerError::into_error)?.finish()?;
            Ok(())
        })
    }

    /// Writes the records in `format`, which does its own compressing.
    #[track_caller]
    pub fn save_as_hadoop_file<F: OutputFormat<T>>(&self, output: impl Into<Output>, format: F) -> Result<()> {
        let (origin, output) = (Origin::here("save_as_hadoop_file"), output.into());
        if output.codec.is_some() {
            return Err(classify::invalid(format_args!("{origin}: give the codec to the format, not to the Output")));
        }
        self.save_in_format(origin, &output, format)
    }

    fn save_in_format<F: OutputFormat<T>>(&self, origin: Origin, output: &Output, format: F) -> Result<()> {
        self.save_parts(origin, output, &format.extension(), format, |format, mut records, _, part| {
            Ok(format.write(&mut records, part)?)
        })
    }

    pub(crate) fn save_parts<C: Data>(
        &self,
        origin: Origin,
        output: &Output,
        extension: &str,
        value: C,
        write: impl Func + Fn(C, Records<T>, &Here, &mut PartWriter) -> Result<()>,
    ) -> Result<()> {
        let _busy = self.context().driver.busy();
        self.reporting(origin, || {
            let job = self.begin_output(output, Vec::new())?;
            let parts = self.run(
                origin,
                (job.target(), extension.to_owned(), value),
                move |(target, extension, value), records, here| {
                    let (attempt, name) =
                        (here.task.plan().id.to_string(), format!("part-{:05}{extension}", here.index));
                    let mut part = target.create_blocking(here.task.file_systems(), runtime(), &attempt, &name)?;
                    write(value, records, &here, &mut part)?;
                    here.task.check_cancelled();
                    let file = part.finish()?;
                    here.task.note(|notes| notes.metrics.output_bytes += file.length());
                    Ok(file)
                },
            );
            // Neither step heeds an interruption, which would leave it half done.
            match parts {
                Ok(parts) => Ok(block_on(job.commit(parts))?),
                Err(error) => {
                    if let Err(left) = block_on(job.abort()) {
                        self.context().driver.history.warn(format!("cannot discard the failed job's output: {left}"));
                    }
                    Err(error)
                }
            }
        })
    }

    /// The output may replace neither `inputs` nor a file of the lineage.
    pub(crate) fn begin_output(&self, output: &Output, mut inputs: Vec<FilePath>) -> Result<OutputJob> {
        let (context, driver) = (self.context(), &self.context().driver);
        let folder = FilePath::parse(&output.folder, context.configuration())?;
        // Planning may run a job, as for a sort. A rerun over finished output should fail before that.
        let marker = folder.join(howdah_hadoop::OutputTarget::SUCCESS);
        if !output.overwrite
            && driver.wait(async { driver.file_systems.get(&marker).await?.status(&marker).await })?.is_some()
        {
            return Err(howdah_hadoop::Error::output_exists(&folder).into());
        }
        let bodies = self.node.ancestry()?;
        let splits =
            bodies.iter().flat_map(|body| (0..body.layout.partitions()).map_while(|index| body.layout.split(index)));
        inputs.extend(splits.flat_map(|split| split.parts()).map(|part| part.path()).dedup().cloned());
        let job = block_on(OutputJob::begin(&driver.file_systems, &folder, output.overwrite, &inputs))?;
        Ok(block_on(job.noted(&driver.file_systems)))
    }
}

impl<K: Data + Writable, V: Data + Writable> Rdd<(K, V)> {
    /// Writes SequenceFiles, block-compressed if the output has a codec. For record compression, pass a
    /// [`SequenceFileOutput`] to [`Self::save_as_hadoop_file`].
    #[track_caller]
    pub fn save_as_sequence_file(&self, output: impl Into<Output>) -> Result<()> {
        let output = output.into();
        let format =
            SequenceFileOutput::new(output.codec.map_or(SequenceCompression::None, SequenceCompression::Block));
        self.save_in_format(Origin::here("save_as_sequence_file"), &output, format)
    }
}
