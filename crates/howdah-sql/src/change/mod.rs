//! The statements that change files or the metastore.

mod copy;
mod create;
mod drop;
mod format;
mod insert;
mod keys;
mod metadata;
mod partitions;
mod target;

use std::collections::HashMap;

use howdah_hadoop::FilePath;

use crate::dialect::{Binder, Change, Constant, Entry};
use crate::error::refuse;
use crate::{Planned, Result, Session};

impl Session {
    pub(crate) async fn change(&mut self, change: &Change, whole_csv_files: bool) -> Result<Planned> {
        match change {
            Change::Copy { query, files } => return self.copy(query, files, whole_csv_files).await,
            Change::InsertDirectory { query, folder, files, has_spark_defaults } => {
                return self
                    .insert_directory(query, folder.as_ref(), (files, *has_spark_defaults), whole_csv_files)
                    .await;
            }
            Change::Insert(insert) => return self.insert(insert, whole_csv_files).await,
            Change::CreateTable(new) => return self.create_table(new, whole_csv_files).await,
            Change::CreateDatabase(new) => self.create_database(new).await,
            Change::Drop { name, may_be_missing, is_view, purges } => {
                self.drop_table(name, *may_be_missing, *is_view, *purges).await
            }
            Change::DropDatabase { name, may_be_missing, cascades } => {
                self.drop_database(name, *may_be_missing, *cascades).await
            }
            Change::AddPartitions { table, may_exist, partitions } => {
                self.add_partitions(table, partitions, *may_exist).await
            }
            Change::DropPartitions { table, may_be_missing, partitions, purges } => {
                self.drop_partitions(table, partitions, *may_be_missing, *purges).await
            }
            Change::Repair { table, adds, drops } => self.repair(table, *adds, *drops).await,
        }
        .map(|()| Planned::Done)
    }

    /// Tells the session that what it last planned has been done.
    pub fn written(&mut self) {
        if let Some((name, definition)) = self.awaited.take() {
            self.catalog.replace(&name, Some(Entry::Files { definition, opened: None }));
        }
    }

    /// Runs `work` with a binder that knows the parameters, and no files.
    fn binding<T>(&self, work: impl FnOnce(&Binder) -> Result<T>) -> Result<T> {
        work(&Binder::new(&self.state, &self.catalog, &HashMap::new())?)
    }

    /// The text of a location, which may be a parameter.
    fn location(&self, location: &Constant) -> Result<String> {
        match self.binding(|binder| binder.text_of(location))? {
            Some(text) if !text.is_empty() => Ok(text),
            _ => refuse!("a location cannot be empty"),
        }
    }

    fn path(&self, location: &str) -> Result<FilePath> {
        Ok(FilePath::parse(location, self.storage.file_systems.configuration())?)
    }
}
