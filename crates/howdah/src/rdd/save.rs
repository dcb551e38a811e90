//! Actions that write a folder of part files. Tasks never publish: the driver commits one attempt of each.

use super::output::{Existing, Output};
use super::transform::Here;
use crate::driver::Origin;
use crate::{Data, Func, Rdd, Records, Result};
use howdah_core::blocking::{block_on, runtime};
use howdah_core::classify;
use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::output::{OutputFormat, SequenceCompression, SequenceFileOutput};
use howdah_hadoop::sequence::Writable;
use howdah_hadoop::{FilePath, Merge, OutputJob, OutputTarget, PartWriter, PendingFile};
use itertools::Itertools;
use std::any::Any;
use std::fmt::Display;
use std::io::{BufWriter, Write};

/// Gathers short lines before they pass through a codec.
const LINE_BUFFER_BYTES: usize = 64 << 10;

impl<T: Data> Rdd<T> {
    /// Writes each record on a line of its own, as `Display` shows it.
    #[track_caller]
    pub fn save_as_text_file(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Display,
    {
        self.save_lines(Origin::here("save_as_text_file"), &output.into(), |record, out| {
            match (record as &dyn Any).downcast_ref::<String>() {
                Some(text) => out.write_all(text.as_bytes()),
                None => write!(out, "{record}"),
            }
        })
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
        if !output.is_plain() {
            return Err(classify::invalid(format_args!(
                "{origin}: partitions and options need a format with columns, such as that of save_as_parquet_file"
            )));
        }
        self.save_files(
            origin,
            output,
            (extension.to_owned(), value),
            move |(target, (extension, value)), records, here| {
                let (attempt, name) = (here.task.plan().id.to_string(), format!("part-{:05}{extension}", here.index));
                let mut part = target.create_blocking(here.task.file_systems(), runtime(), &attempt, &name)?;
                write(value, records, here, &mut part)?;
                here.task.check_cancelled();
                Ok(vec![part.finish()?])
            },
        )
    }

    /// Commits the files that `write` makes of each partition.
    pub(crate) fn save_files<C: Data>(
        &self,
        origin: Origin,
        output: &Output,
        value: C,
        write: impl Func + Fn((OutputTarget, C), Records<T>, &Here) -> Result<Vec<PendingFile>>,
    ) -> Result<()> {
        let _busy = self.context().driver.busy();
        let save = || {
            let folder = FilePath::parse(&output.folder, self.context().configuration())?;
            let job = match output.existing {
                Existing::Refused | Existing::Replaced => {
                    self.begin_whole(&folder, output.existing == Existing::Replaced, Vec::new())?
                }
                Existing::Kept | Existing::PartlyReplaced => self.begin_merge(&folder)?,
            };
            let files = self.run(origin, (job.target(), value), move |value, records, here| {
                let files = write(value, records, &here)?;
                here.task
                    .note(|notes| notes.metrics.output_bytes += files.iter().map(PendingFile::length).sum::<u64>());
                Ok(files)
            });
            // Neither step heeds an interruption, which would leave it half done.
            match files.map(|files| files.concat()) {
                Ok(files) if output.existing == Existing::PartlyReplaced => {
                    let partitions = files.iter().filter_map(|file| Some(file.name().rsplit_once('/')?.0.to_owned()));
                    let merge = Merge::replacing(partitions);
                    Ok(block_on(job.merge(files, merge))?)
                }
                Ok(files) => Ok(block_on(job.commit(files))?),
                Err(error) => {
                    if let Err(left) = block_on(job.abort()) {
                        self.context().driver.history.warn(format!("cannot discard the failed job's output: {left}"));
                    }
                    Err(error)
                }
            }
        };
        self.reporting(origin, || self.context().driver.history.committing(save))
    }

    /// The output may replace neither `inputs` nor a file of the lineage.
    pub(crate) fn begin_whole(
        &self,
        folder: &FilePath,
        overwrite: bool,
        mut inputs: Vec<FilePath>,
    ) -> Result<OutputJob> {
        let driver = &self.context().driver;
        // Planning may run a job, as for a sort. A rerun over finished output should fail before that.
        let marker = folder.join(OutputTarget::SUCCESS);
        if !overwrite && driver.wait(async { driver.file_systems.get(&marker).await?.status(&marker).await })?.is_some()
        {
            return Err(howdah_hadoop::Error::output_exists(folder).into());
        }
        let bodies = self.node.ancestry()?;
        let splits =
            bodies.iter().flat_map(|body| (0..body.layout.partitions()).map_while(|index| body.layout.split(index)));
        inputs.extend(splits.flat_map(|split| split.parts()).map(|part| part.path()).dedup().cloned());
        let job = block_on(OutputJob::begin(&driver.file_systems, folder, overwrite, &inputs))?;
        Ok(block_on(job.noted(&driver.file_systems)))
    }

    pub(crate) fn begin_merge(&self, folder: &FilePath) -> Result<OutputJob> {
        // The inputs are listed first, since one of them may be this folder.
        self.node.ancestry()?;
        let file_systems = self.context().file_systems();
        Ok(block_on(block_on(OutputJob::begin_merge(file_systems, folder))?.noted(file_systems)))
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
