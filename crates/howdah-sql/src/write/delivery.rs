//! The driver's side of a statement that writes files: it opens their folders, commits them and registers them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use howdah_hadoop::{FilePath, FileSystems, Merge, OutputJob, PendingFile};
use howdah_tables::TableWriter;

use super::registry::Registry;
use super::sink::{Detour, Sink, Written};
use crate::Result;

/// A partition outside its table's folder needs a job of its own before anyone knows whether it will get rows.
const MOST_OUTSIDE: usize = 256;

/// What a statement writes.
pub struct Write {
    pub(crate) writer: TableWriter,
    pub(crate) folder: FilePath,
    pub(crate) mode: Mode,
    /// The partitions that can get rows or be replaced.
    pub(crate) existing: Vec<Existing>,
    /// The folder of a partition that the statement names in full, which exists afterwards even with no rows.
    pub(crate) named: Option<String>,
    pub(crate) registry: Option<Arc<Registry>>,
}

/// What becomes of the files that are there.
#[derive(Clone, PartialEq)]
pub enum Mode {
    /// All of the folder is written, and it must not hold these inputs.
    Whole {
        /// Whether an old folder is replaced, whatever the caller says.
        overwrites: bool,
        /// The files that the statement reads.
        inputs: Vec<FilePath>,
    },
    /// They stay.
    Append,
    /// Those of the partitions that get rows go.
    OverwriteWritten,
    /// Those in this subfolder go, and so do all existing partitions that get no rows.
    Overwrite(String),
}

pub(crate) struct Existing {
    /// The folder that its values name, by which tasks know it.
    pub(crate) partition: String,
    pub(crate) location: FilePath,
    /// Why it can take no rows.
    pub(crate) obstacle: Option<String>,
}

/// A [`Write`] whose tasks may run.
pub struct Delivery {
    write: Write,
    sink: Sink,
    /// One for each of the sink's targets.
    jobs: Vec<OutputJob>,
    /// For each existing partition, its folder within the table's, if it is there.
    inside: Vec<Option<String>>,
    file_systems: FileSystems,
}

impl Write {
    pub(crate) fn new(writer: TableWriter, folder: FilePath, mode: Mode) -> Self {
        Self { writer, folder, mode, existing: Vec::new(), named: None, registry: None }
    }

    /// The folder of the table or the output.
    pub fn folder(&self) -> &FilePath {
        &self.folder
    }

    /// What becomes of the files that are there.
    pub fn mode(&self) -> &Mode {
        &self.mode
    }

    /// Opens whatever else the tasks write to. `job` is for [`Self::folder`].
    pub async fn begin(self, job: OutputJob, file_systems: &FileSystems) -> Delivery {
        let root = job.target().output().clone();
        let mut locations = Vec::new();
        for Existing { location, .. } in &self.existing {
            locations.push(match location.relative_to(&self.folder) {
                Some(folder) => root.join(folder),
                None => resolved(location, file_systems).await.unwrap_or_else(|_| location.clone()),
            });
        }
        let inside = Vec::from_iter(locations.iter().map(|it| it.relative_to(&root).map(String::from)));
        let outside = inside.iter().filter(|folder| folder.is_none()).count();
        let (mut jobs, mut detours, mut seen) = (vec![job], BTreeMap::new(), BTreeSet::new());
        for ((existing, location), folder) in self.existing.iter().zip(&locations).zip(&inside) {
            if !seen.insert(&existing.partition) {
                continue;
            }
            // One cluster may go by several names, and replacing the table's folder would then take the new files too.
            let may_be_inside = root.scheme() == "hdfs"
                && location.scheme() == "hdfs"
                && root.with_path(location.path()).starts_with(&root);
            let detour = match (&existing.obstacle, folder) {
                (Some(obstacle), _) => Detour::Closed(obstacle.clone()),
                _ if root.starts_with(location) => Detour::Closed(format!("its folder {location} holds the table's")),
                (None, Some(folder)) if *folder == existing.partition => continue,
                (None, Some(folder)) => Detour::To(0, folder.clone()),
                _ if may_be_inside && matches!(self.mode, Mode::Overwrite(_)) => {
                    Detour::Closed(format!("{location} may be inside {root}, under another name for its cluster"))
                }
                _ if outside > MOST_OUTSIDE => Detour::Closed(format!(
                    "it is one of more than {MOST_OUTSIDE} outside the table's folder; give its values in PARTITION"
                )),
                _ => match OutputJob::begin_merge(file_systems, location).await {
                    Ok(job) => {
                        jobs.push(job.noted(file_systems).await);
                        Detour::To(jobs.len() - 1, String::new())
                    }
                    Err(error) => Detour::Closed(error.to_string()),
                },
            };
            detours.insert(existing.partition.clone(), detour);
        }
        let sink = Sink { writer: self.writer.clone(), targets: jobs.iter().map(OutputJob::target).collect(), detours };
        Delivery { write: self, sink, jobs, inside, file_systems: file_systems.clone() }
    }
}

async fn resolved(path: &FilePath, file_systems: &FileSystems) -> howdah_hadoop::Result<FilePath> {
    file_systems.get(path).await?.resolve(path).await
}

impl Delivery {
    /// What each task writes with.
    pub fn sink(&self) -> Sink {
        self.sink.clone()
    }

    /// Publishes the files, registers their partitions, and returns the number of rows.
    pub async fn commit(mut self, written: Vec<Written>) -> Result<u64> {
        let rows = written.iter().map(|written| written.rows).sum();
        let committed = self.publish(written.into_iter().flat_map(|written| written.files).collect()).await;
        if let Err(error) = self.abort().await {
            tracing::warn!("an unused staging folder is left for `howdah sweep`: {error}");
        }
        committed.map(|()| rows)
    }

    async fn publish(&mut self, written: Vec<(String, PendingFile)>) -> Result<()> {
        let Self { write: Write { mode, existing, named, registry, .. }, sink, jobs, inside, file_systems } = self;
        if let Mode::Whole { .. } = mode {
            return Ok(jobs.remove(0).commit(written.into_iter().map(|(_, file)| file).collect()).await?);
        }
        let partitions = BTreeSet::from_iter(written.iter().map(|(partition, _)| partition).chain(&*named).cloned());
        // For each target that has a part in this, its new files and the folders that they replace.
        let mut parts = BTreeMap::from([(0, (Vec::new(), Vec::new()))]);
        for partition in &partitions {
            let (target, folder) = sink.place_of(partition)?;
            parts.entry(target).or_default().1.extend((*mode != Mode::Append).then(|| folder.to_owned()));
        }
        for (partition, file) in written {
            parts.entry(sink.place_of(&partition)?.0).or_default().0.push(file);
        }
        let (mut seen, mut dropped) = (BTreeSet::new(), Vec::new());
        for (position, (Existing { partition, .. }, folder)) in existing.iter().zip(&*inside).enumerate() {
            let (is_written, is_first) = (partitions.contains(partition), seen.insert(partition));
            let is_replaced = matches!(mode, Mode::Overwrite(_)) || (*mode == Mode::OverwriteWritten && is_written);
            if is_replaced && !(is_written && is_first) {
                dropped.push((position, folder.is_none()));
                parts.entry(0).or_default().1.extend(folder.clone().filter(|folder| !folder.is_empty()));
            }
        }
        if let Mode::Overwrite(folder) = mode {
            parts.entry(0).or_default().1.push(folder.clone());
        }

        // The table's own folder goes last, since its commit registers the partitions of all.
        for (target, (files, replaced)) in parts.into_iter().rev() {
            let mut merge = Merge::replacing(replaced);
            if let Some(registry) = registry.clone().filter(|_| target == 0) {
                let partitions = partitions.clone();
                merge = merge.registering(async move { registry.register(&partitions).await });
            }
            jobs.remove(target).merge(files, merge).await?;
        }
        if let Some(partition) = named {
            // Spark cannot read a Hive table that has a partition with no folder.
            let (target, folder) = sink.place_of(partition)?;
            let folder = sink.targets[target].output().join(folder);
            let store = file_systems.get(&folder).await?;
            if store.status(&folder).await?.is_none() {
                store.create_dir(&folder).await?;
            }
        }
        match registry {
            Some(registry) => registry.finish(&partitions, &dropped).await,
            None => Ok(()),
        }
    }

    /// Discards all that the tasks wrote.
    pub async fn abort(self) -> Result<()> {
        let aborted = futures::future::join_all(self.jobs.into_iter().map(OutputJob::abort)).await;
        Ok(aborted.into_iter().collect::<howdah_hadoop::Result<()>>()?)
    }
}
