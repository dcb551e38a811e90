//! `INSERT INTO` and `INSERT OVERWRITE`.

use datafusion::catalog::TableProvider;
use itertools::Itertools;

use super::target::Target;
use crate::dialect::{Bound, Column, Entry, Filler, Insert, Matching, same_name};
use crate::error::refuse;
use crate::lookup::{self, path_definition};
use crate::service::ServedTable;
use crate::{Mode, Planned, Result, Session};

impl Session {
    pub(super) async fn insert(&mut self, insert: &Insert, whole_csv_files: bool) -> Result<Planned> {
        let target = match self.target(&insert.table).await? {
            lookup::Target::Named(named) => match lookup::declaration(&named)? {
                Some(declaration) => {
                    let (name, table) = (named.stored().full_name(), self.served(&declaration)?);
                    return self.insert_served(insert, &name, &*table, whole_csv_files).await;
                }
                None => self.target_of_named(*named)?,
            },
            lookup::Target::Path { format, path } => {
                self.target_of_files(&path, path_definition(format.as_deref(), &path)?).await?
            }
            lookup::Target::Session(name) => match self.catalog.get(&name).cloned() {
                Some(Entry::Files { definition, .. }) => {
                    self.awaited = Some((name.clone(), definition.clone()));
                    self.target_of_files(&name, definition).await?
                }
                Some(Entry::Table(table)) => return self.insert_served(insert, &name, &*table, whole_csv_files).await,
                _ => refuse!("{name} is a view, and cannot be changed"),
            },
        };
        let values = self.static_values(insert, &target)?;
        let is_dynamic = values.len() < target.keys.columns.len();
        let mode = match insert.overwrites {
            false => Mode::Append,
            true if is_dynamic && target.overwrites_dynamically(self.settings.overwrites_dynamically()) => {
                Mode::OverwriteWritten
            }
            true => Mode::Overwrite(target.keys.folder(&values)),
        };
        if insert.keeps_existing && is_dynamic {
            refuse!("IF NOT EXISTS needs a value for each partition column");
        }
        let write = self.write_to(&target, &values, mode).await?;
        if insert.keeps_existing && !write.existing.is_empty() {
            return Ok(Planned::Rows(vec![crate::Sink::summary(0)?]));
        }
        let (query, columns) = (self.bound(&insert.query).await?, &target.columns);
        let constants = target.key_positions.iter().copied().zip(values.iter().cloned());
        let fillers = fillers(&target.keys.table, columns, constants.collect(), &insert.matching, &query)?;
        let declared = target.named.as_ref().map(|named| named.columns()).transpose()?.unwrap_or_default();
        let has_default = |position: &usize| declared.get(*position).is_some_and(|column| column.has_default);
        if let Some(position) = fillers.iter().positions(|filler| *filler == Filler::Null).find(has_default) {
            let name = columns[position].field.name();
            refuse!("the column {name} has a default, which Howdah does not fill in; give it a value");
        }
        let rows = self.stored(query, columns, fillers, &target.key_positions, &insert.matching)?;
        self.write(&rows, values.len(), write, whole_csv_files).await
    }

    async fn insert_served(
        &self,
        insert: &Insert,
        name: &str,
        table: &dyn TableProvider,
        whole: bool,
    ) -> Result<Planned> {
        let Some(table) = table.downcast_ref::<ServedTable>() else { refuse!("{name} cannot be written") };
        if !insert.partition.is_empty() {
            refuse!("{name} is not partitioned");
        }
        let columns = Vec::from_iter(table.schema().fields().iter().map(Column::plain));
        let query = self.bound(&insert.query).await?;
        let fillers = fillers(name, &columns, Vec::new(), &insert.matching, &query)?;
        let named = fillers.iter().positions(|filler| *filler != Filler::Null).collect();
        let rows = self.stored(query, &columns, fillers, &[], &insert.matching)?;
        let stage = self.stage(self.physical_plan(&rows.plan, whole).await?)?;
        Ok(Planned::Insert(stage, table.insertion(insert.overwrites, named, self.time_zone())))
    }

    pub(super) fn stored(
        &self,
        query: Bound,
        columns: &[Column],
        fillers: Vec<Filler>,
        key_positions: &[usize],
        matching: &Matching,
    ) -> Result<Bound> {
        let columns = Vec::from_iter(columns.iter().zip(fillers));
        self.binding(|binder| binder.store(query, &columns, key_positions, matches!(matching, Matching::Name)))
    }

    /// The canonical values of the partition columns that have one, which must come first.
    fn static_values(&self, insert: &Insert, Target { keys, .. }: &Target) -> Result<Vec<String>> {
        let (values, names) = (self.binding(|binder| keys.values(&insert.partition, binder))?, keys.names());
        if !insert.partition.is_empty() && insert.partition.len() < names.len() {
            refuse!("PARTITION must name each partition column of {}: {}", keys.table, names.join(", "));
        }
        let count = values.iter().take_while(|value| value.is_some()).count();
        if let Some(later) = values.iter().rposition(Option::is_some).filter(|later| *later > count) {
            refuse!("the partition column {} has a value, so {} before it needs one too", names[later], names[count]);
        }
        values.into_iter().flatten().enumerate().map(|(position, text)| keys.canonical(position, &text)).collect()
    }
}

/// Where each of a table's `columns` gets its values. `constants` are those of static partitions, by position.
pub(super) fn fillers(
    table: &str,
    columns: &[Column],
    constants: Vec<(usize, String)>,
    matching: &Matching,
    query: &Bound,
) -> Result<Vec<Filler>> {
    let mut fillers = vec![Filler::Null; columns.len()];
    constants.into_iter().for_each(|(position, text)| fillers[position] = Filler::Text(text));
    let own = Vec::from_iter(columns.iter().map(|column| column.field.name().clone()));
    let given = Vec::from_iter(query.described().map(|(name, _)| name));
    let names = match matching {
        Matching::Position => {
            own.iter().zip(&fillers).filter(|it| *it.1 == Filler::Null).map(|it| it.0.clone()).collect()
        }
        Matching::Listed(names) => names.clone(),
        Matching::Name => given.clone(),
    };
    if names.len() != given.len() {
        let (wanted, count) = (names.len(), given.len());
        refuse!("{table} needs {wanted} columns here ({}), but the query gives {count}", names.join(", "));
    }
    for (index, name) in names.iter().enumerate() {
        match own.iter().position(|own| same_name(own, name)).map(|position| &mut fillers[position]) {
            None => refuse!("{table} has no column {name}{}", howdah_tables::suggestion(name, &own)),
            Some(Filler::Text(_)) => {
                refuse!("the column {name} has its value in PARTITION, so the query cannot give it")
            }
            Some(Filler::Query(_)) => refuse!("the column {name} is given twice"),
            Some(filler) => *filler = Filler::Query(index),
        }
    }
    Ok(fillers)
}
