//! `DESCRIBE` of a query, a table, a partition or a database.

use std::sync::Arc;

use datafusion::arrow::array::StringArray;
use howdah_hadoop::Configuration;
use howdah_hive::{Parameters, Storage, Table};
use howdah_tables::warehouse::{DeclaredColumn, NamedTable};

use super::rows::{listing, texts};
use crate::dialect::{DatabaseName, PartitionSpec, Script, TableName};
use crate::error::refuse;
use crate::lookup::Target;
use crate::{Planned, Result, Session};

/// Parameters that only say again, at length, what other rows do.
const INTERNAL: [&str; 3] = ["spark.sql.", "view.", "EXTERNAL"];

/// Rows of a name, a type and a comment.
#[derive(Default)]
struct Description(Vec<(String, String, Option<String>)>);

impl Session {
    pub(crate) async fn describe_query(&self, query: &Script) -> Result<Planned> {
        self.columns_of(query).await?.rows()
    }

    /// `all` is the query for all of `table`.
    pub(crate) async fn describe_table(
        &self,
        table: &TableName,
        all: &Script,
        partition: &PartitionSpec,
        is_extended: bool,
    ) -> Result<Planned> {
        let table = match self.target(table).await? {
            Target::Named(table) => table,
            _ if partition.is_empty() => return self.describe_query(all).await,
            _ => refuse!("DESCRIBE ... PARTITION needs a table of the metastore"),
        };
        // Some tables, such as Delta's, keep their columns with their files.
        let columns = table.columns()?;
        let mut description = if columns.is_empty() { self.columns_of(all).await? } else { Description::default() };
        description.add_columns(columns);
        if table.partition_count() > 0 {
            description.add("# Partition Information", "");
            description.0.push(("# col_name".into(), "data_type".into(), Some("comment".into())));
            description.add_columns(&columns[columns.len() - table.partition_count()..]);
        }
        if !partition.is_empty() {
            let (stored, names) = (table.stored(), self.partitions_in(&table, partition).await?);
            let is_whole = partition.len() == stored.partition_columns.len();
            let found = self.warehouse()?.metastore().partitions(stored, if is_whole { &names } else { &[] }).await?;
            let [found] = &found[..] else {
                refuse!("{} has no such partition; give a value for each partition column", stored.full_name())
            };
            if is_extended {
                description.add_heading("# Detailed Partition Information");
                description.add_known("Partition Values", &format!("[{}]", names.concat().replace('/', ", ")));
                description.add_storage(&found.storage.location, &found.storage);
                description.add_known("Partition Parameters", &shown(&found.parameters));
            }
        } else if is_extended {
            description.add_details(&table);
        }
        description.rows()
    }

    pub(crate) async fn describe_database(&self, name: &DatabaseName, is_extended: bool) -> Result<Planned> {
        let database = self.warehouse()?.database(&self.catalog.database(name)?).await?;
        let mut rows = vec![
            ("Catalog Name", "spark_catalog".to_owned()),
            ("Namespace Name", database.name),
            ("Comment", database.description),
            ("Location", database.location),
            ("Owner", database.owner),
        ];
        rows.extend(is_extended.then(|| ("Properties", shown(&database.parameters))));
        let (names, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        listing([("info_name", texts(names)), ("info_value", texts(values))])
    }

    async fn columns_of(&self, query: &Script) -> Result<Description> {
        Ok(Description(self.described(query).await?.described().map(|(name, kind)| (name, kind, None)).collect()))
    }
}

impl Description {
    fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.into(), value.into(), Some(String::new())));
    }

    fn add_known(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.add(name, value);
        }
    }

    fn add_heading(&mut self, heading: &str) {
        self.add("", "");
        self.add(heading, "");
    }

    fn add_columns(&mut self, columns: &[DeclaredColumn]) {
        let row =
            |column: &DeclaredColumn| (column.field.name().clone(), column.type_name.clone(), column.comment.clone());
        self.0.extend(columns.iter().map(row));
    }

    fn add_details(&mut self, table: &NamedTable) {
        let Table { database, name, owner, table_type, storage, parameters, view_text, .. } = table.stored();
        let is_view = table_type == Table::VIEW;
        self.add_heading("# Detailed Table Information");
        for (label, value) in [("Catalog", "spark_catalog"), ("Database", database), ("Table", name), ("Owner", owner)]
        {
            self.add_known(label, value);
        }
        self.add_known("Type", if is_view { "VIEW" } else { table_type.trim_end_matches("_TABLE") });
        self.add_known("Provider", if is_view { "" } else { table.provider().unwrap_or("hive") });
        if storage.buckets > 0 {
            self.add("Num Buckets", &storage.buckets.to_string());
            self.add("Bucket Columns", &format!("[`{}`]", storage.bucket_columns.join("`, `")));
        }
        self.add_known("Comment", parameters.get("comment").map_or("", String::as_str));
        self.add_known("View Text", view_text.as_deref().unwrap_or_default());
        self.add_known("Table Properties", &shown(parameters));
        if !is_view {
            self.add_storage(&table.location().map_or(storage.location.clone(), |path| path.to_string()), storage);
        }
    }

    fn add_storage(&mut self, location: &str, storage: &Storage) {
        self.add_known("Location", location);
        self.add_known("Serde Library", &storage.serde);
        self.add_known("InputFormat", &storage.input_format);
        self.add_known("OutputFormat", &storage.output_format);
        self.add_known("Storage Properties", &shown(&storage.serde_parameters));
    }

    fn rows(self) -> Result<Planned> {
        let comments: StringArray = self.0.iter().map(|(_, _, comment)| comment.as_deref()).collect();
        let (names, types) = (texts(self.0.iter().map(|row| &row.0)), texts(self.0.iter().map(|row| &row.1)));
        listing([("col_name", names), ("data_type", types), ("comment", Arc::new(comments))])
    }
}

/// As in Spark, a `url` counts as a secret, since that of a database may hold a password.
fn shown(parameters: &Parameters) -> String {
    let pair = |(key, value): (&String, &String)| {
        let is_url = key.to_lowercase().ends_with("url") && (value.starts_with("jdbc:") || value.contains('@'));
        format!("{key}={}", if is_url || Configuration::is_secret(key) { "*********(redacted)" } else { value })
    };
    let public = parameters.iter().filter(|(key, _)| !INTERNAL.iter().any(|start| key.starts_with(start)));
    let pairs: Vec<_> = public.map(pair).collect();
    if pairs.is_empty() { String::new() } else { format!("[{}]", pairs.join(", ")) }
}
