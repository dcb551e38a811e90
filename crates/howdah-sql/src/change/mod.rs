//! The statements that change files or the metastore.

use crate::dialect::{Bound, Change, Entry, Files, TableName};
use crate::error::refuse;
use crate::physical::for_each_table;
use crate::session::check_names;
use crate::{Declaration, Planned, Result, Session, Sink};

impl Session {
    pub(crate) async fn change(&mut self, change: &Change, whole_csv_files: bool) -> Result<Planned> {
        match change {
            Change::Copy { query, files } => return self.copy(self.bound(query).await?, files, whole_csv_files).await,
            Change::CreateTable(new) => {
                let (name, files) = (self.session_name(&new.name)?, &new.files);
                if new.query.is_some() {
                    refuse!("CREATE TABLE ... AS is not supported; write a folder with COPY (query) TO 'folder'");
                }
                if self.catalog.may_create(&name, new.existing)? {
                    let table = match Declaration::of(&name, files, new.fields())? {
                        Some(declaration) => Entry::Table(self.served(&declaration)?),
                        None => self.declared(files, &new.fields(), new.has_spark_defaults).await?,
                    };
                    self.catalog.replace(&name, Some(table));
                }
            }
            Change::Drop { name, may_be_missing, .. } => {
                let name = self.session_name(name)?;
                if self.catalog.replace(&name, None).is_none() && !may_be_missing {
                    refuse!("there is no table or view named {name}");
                }
            }
            Change::Insert(_) | Change::InsertDirectory { .. } => refuse!("INSERT is not supported"),
            _ => refuse!("databases are not supported"),
        }
        Ok(Planned::Done)
    }

    fn session_name(&self, name: &TableName) -> Result<String> {
        match self.catalog.without_parameter(name)? {
            TableName::Declared(name) => match self.catalog.own(&name) {
                Some(own) => Ok(own.to_owned()),
                None => refuse!("{name} cannot be the name of a table of this session"),
            },
            _ => refuse!("a path cannot be the name of a table"),
        }
    }

    async fn copy(&self, bound: Bound, files: &Files, whole_csv_files: bool) -> Result<Planned> {
        check_names(&bound, "a file")?;
        let rows = self.physical_plan(&bound.plan, whole_csv_files).await?;
        let Files { location, format, partitioned_by, options, .. } = files;
        let (configuration, zone) = (self.storage.file_systems.configuration(), self.time_zone());
        let sink =
            Sink::new(location, format.as_deref(), options, partitioned_by, rows.schema(), configuration, &zone)?;
        let mut inputs = Vec::new();
        for_each_table(&bound.plan, |table| inputs.extend(table.paths().cloned()))?;
        Ok(Planned::Copy(self.stage(sink.prepare(rows))?, sink, inputs))
    }
}
