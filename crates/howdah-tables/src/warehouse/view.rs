//! A view in the metastore, whether Hive or Spark made it.

use howdah_hive::Table;

use super::columns::numbered;
use crate::Result;
use crate::error::refuse;

const SETTING: &str = "view.sqlConfig.";

/// A view's query, and what it needs to mean what it did.
#[derive(Clone, Debug)]
pub struct StoredView {
    /// The query.
    pub text: String,
    /// That of the names in it which give none.
    pub database: String,
    /// The names of the query's columns that the view's stand for. With none, they go by position.
    pub outputs: Vec<String>,
    /// The time zone that it was made in, if that was kept.
    pub zone: Option<String>,
}

impl StoredView {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let (parameters, name) = (&table.parameters, table.full_name());
        if parameters.contains_key("presto_view") {
            refuse!("{name} is a view of Trino or Presto, whose SQL is not Spark's");
        }
        for (key, value) in parameters.iter().filter_map(|(key, value)| Some((key.strip_prefix(SETTING)?, value))) {
            let is_on = !value.eq_ignore_ascii_case("false");
            let changes_dialect = match key {
                "spark.sql.ansi.enabled" => !is_on,
                "spark.sql.caseSensitive" | "spark.sql.parser.escapedStringLiterals" => is_on,
                "spark.sql.legacy.createHiveTableByDefault" => false,
                _ => key.starts_with("spark.sql.legacy.") && is_on && !value.eq_ignore_ascii_case("corrected"),
            };
            if changes_dialect {
                refuse!("the view {name} was made with {key}={value}, which is another dialect; query its tables");
            }
        }
        if parameters.get("view.schemaMode").is_some_and(|mode| mode.contains("EVOLUTION")) {
            refuse!("the view {name} was made WITH SCHEMA EVOLUTION, which is not supported; query its tables");
        }
        let database = match Vec::from_iter(numbered(parameters, "view.catalogAndNamespace.part"))[..] {
            [] => parameters.get("view.default.database").unwrap_or(&table.database),
            ["spark_catalog", database] => database,
            [catalog, ..] => refuse!("the view {name} reads the catalog {catalog}, which is not the metastore"),
        };
        Ok(Self {
            text: table.view_text.clone().unwrap_or_default(),
            database: database.to_owned(),
            outputs: numbered(parameters, "view.query.out.col").map(str::to_owned).collect(),
            zone: parameters.get(&format!("{SETTING}spark.sql.session.timeZone")).cloned(),
        })
    }
}
