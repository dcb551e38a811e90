//! The format of each file of a table, and the partition that it belongs to.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use howdah_hadoop::FilePath;
use howdah_hadoop::input::FileSplit;
use serde::{Deserialize, Serialize};

use crate::adapt::adapt;
use crate::format::Format;
use crate::padding::Padding;
use crate::types::spark_type;
use crate::value::{Column, Parsing, Zone};
use crate::wire::Columns;
use crate::{Error, Result};

/// How some of a table's files are read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Form {
    pub(crate) format: Format,
    /// What the files were written with, if that is not the table's columns. They stand for those by position.
    pub(crate) columns: Option<Columns>,
}

/// A partition that a catalog or a log names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub(crate) form: usize,
    pub(crate) values: Vec<Option<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    pub(crate) forms: Vec<Form>,
    /// By a file's path or its folder's. Partitions may share a folder, and each then has all of its rows.
    ///
    /// A table that has none has one form, and takes its partitions from the names of its folders.
    pub(crate) owners: HashMap<FilePath, Vec<Owner>>,
    pub(crate) padding: Padding,
}

impl Sources {
    pub(crate) fn of_one(format: Format) -> Self {
        Self { forms: vec![Form { format, columns: None }], ..Self::default() }
    }

    fn entries(&self, file: &FilePath) -> impl Iterator<Item = (&FilePath, &Vec<Owner>)> + use<'_> {
        [Some(file.clone()), file.parent()].into_iter().filter_map(|path| self.owners.get_key_value(&path?))
    }

    pub(crate) fn owners_of(&self, file: &FilePath) -> impl Iterator<Item = &Owner> + use<'_> {
        self.entries(file).flat_map(|(_, owners)| owners)
    }

    pub(crate) fn form_of(&self, file: &FilePath) -> usize {
        self.owners_of(file).next().map_or(0, |owner| owner.form)
    }

    /// The same, for reading only `parts`.
    pub(crate) fn narrowed_to(&self, parts: &[FileSplit]) -> Self {
        let narrow = |form: &Form| Form { format: form.format.narrowed_to(parts), columns: form.columns.clone() };
        let entries = parts.iter().flat_map(|part| self.entries(part.path()));
        Self {
            padding: self.padding.clone(),
            forms: self.forms.iter().map(narrow).collect(),
            owners: entries.map(|(path, owners)| (path.clone(), owners.clone())).collect(),
        }
    }
}

/// The values of a partition column that `texts` spell. `zone` is that of timestamps.
pub fn parse_partition_values<'a>(
    texts: impl IntoIterator<Item = Option<&'a str>>,
    field: &Field,
    zone: &str,
) -> Result<ArrayRef> {
    let (mut column, parsing) = (Column::new(&spark_type(field.data_type()))?, Parsing::new(Zone::parse(zone)?));
    let unfit = |cause| Error::Invalid(format!("a partition does not fit the column {}: {cause}", field.name()));
    for text in texts {
        match text {
            Some(text) => column.push_text(text, &parsing).map_err(unfit)?,
            None => column.push_null(),
        }
    }
    adapt(&column.finish()?, field.data_type()).map_err(unfit)
}
