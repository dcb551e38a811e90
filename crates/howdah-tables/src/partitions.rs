//! A table whose partitions a catalog names. Each has its own place, format and columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{FieldRef, Fields, Schema};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{FilePath, FileStatus, FileSystems};

use crate::adapt::adapt;
use crate::choices::Choices;
use crate::error::refuse;
use crate::layout::{Density, Layout, Origin};
use crate::sources::{Form, Owner, Sources};
use crate::stored::Survey;
use crate::table::{Table, off_runtime};
use crate::types::{field, spark_fields};
use crate::wire::Columns;
use crate::{Defaults, Kind, Result};

/// What a catalog says about one partition, or about a table that has none.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its folder.
    pub location: FilePath,
    /// The files in it.
    pub files: Vec<FileStatus>,
    /// Their format.
    pub kind: Kind,
    /// The options of that format.
    pub options: Vec<(String, String)>,
    /// What holds for the other options.
    pub defaults: Defaults,
    /// The columns that it was made with, or none for the table's.
    pub columns: Vec<FieldRef>,
    /// The text of its value in each partition column, where `None` is NULL.
    pub values: Vec<Option<String>>,
}

impl Partition {
    fn is_read_like(&self, other: &Self) -> bool {
        (self.kind, self.defaults, &self.options, &self.columns)
            == (other.kind, other.defaults, &other.options, &other.columns)
    }
}

impl Table {
    /// The table `name`, with `columns` and then `partition_columns`. It lists nothing.
    pub async fn of_partitions(
        file_systems: &FileSystems,
        name: &str,
        columns: &[FieldRef],
        partition_columns: &[FieldRef],
        partitions: Vec<Partition>,
    ) -> Result<Self> {
        if columns.is_empty() {
            refuse!("{name} has no columns for its files");
        }
        let all = spark_fields(&[columns, partition_columns].concat());
        let layout = Layout {
            location: name.into(),
            stored_count: columns.len(),
            from_folders: (columns.len()..all.len()).collect(),
            columns: Columns(Arc::new(Schema::new(all))),
            origin: Origin::Declared,
        };
        off_runtime(file_systems, move |input| gather(layout, partitions, input)).await
    }
}

fn gather(layout: Layout, partitions: Vec<Partition>, input: &ReadContext) -> Result<Table> {
    let (mut sources, mut groups) = (Sources::default(), Vec::<(Partition, Choices)>::new());
    for mut partition in partitions {
        if partition.values.len() != layout.from_folders.len() {
            refuse!("{} does not have one value for each partition column of {}", partition.location, layout.location);
        }
        let (mut files, values) = (std::mem::take(&mut partition.files), std::mem::take(&mut partition.values));
        let location = partition.location.clone();
        let form = groups.iter().position(|(first, _)| first.is_read_like(&partition)).unwrap_or(groups.len());
        if form == groups.len() {
            let choices = Choices::new(partition.kind, &partition.options, partition.defaults)?;
            groups.push((partition, choices));
        }
        let (group, choices) = &mut groups[form];
        files.retain(|file| file.length > 0 && choices.takes(file));
        let key = |file: &FileStatus| file.path.parent().filter(|_| file.path != location).unwrap_or(file.path.clone());
        for key in files.iter().map(key).collect::<HashSet<_>>() {
            sources.owners.entry(key).or_default().push(Owner { form, values: values.clone() });
        }
        group.files.append(&mut files);
    }

    let stored = &layout.columns.fields()[..layout.stored_count];
    let (mut files, mut length, mut rows, mut bytes) = (Vec::new(), 1.0, 0.0, 0.0);
    for (mut group, Choices { mut format, .. }) in groups {
        let survey = Survey { files: &group.files, declared: stored.to_vec(), in_folders: &[], input };
        let (_, _, density) = format.columns(survey)?;
        let share = group.files.iter().map(|file| file.length as f64).sum::<f64>();
        (length, rows, bytes) = (length + share, rows + share * density.rows, bytes + share * density.bytes);
        let own = Some(standing_for(&spark_fields(&group.columns), stored))
            .filter(|own| format.follows_partition_columns() && !own.is_empty() && own != stored);
        sources.forms.push(Form { format, columns: own.map(|own| Columns(Arc::new(Schema::new(own)))) });
        files.append(&mut group.files);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    let for_each_owner = |file: FileStatus| vec![file.clone(); sources.owners_of(&file.path).count()];
    let files = files.into_iter().flat_map(for_each_owner).collect();
    Ok(Table {
        layout,
        sources: Arc::new(sources),
        files,
        density: Density { rows: rows / length, bytes: bytes / length },
    })
}

/// What to read a partition's `own` columns as: their own type where that converts to the table's, or else the table's.
fn standing_for(own: &Fields, table: &[FieldRef]) -> Vec<FieldRef> {
    let choose = |(own, column): (&FieldRef, &FieldRef)| {
        let converts = || adapt(&new_empty_array(own.data_type()), column.data_type()).is_ok();
        if !own.data_type().is_nested() && converts() {
            own.clone()
        } else {
            field(own.name(), column.data_type().clone())
        }
    };
    own.iter().zip(table).map(choose).collect()
}
