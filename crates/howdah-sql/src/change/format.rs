//! The format that a statement's clauses give, and the options that write what it reads.

use datafusion::arrow::datatypes::FieldRef;
use howdah_tables::{Defaults, Definition, Kind, SerDe};

use crate::Result;
use crate::dialect::{Files, HiveClauses};
use crate::error::refuse;

/// What only Hive calls a format.
const HIVES_FORMATS: [&str; 4] = ["textfile", "sequencefile", "jsonfile", "rcfile"];

/// The options that change nothing about what a table's files must hold.
const FOR_READING: &str = "columnnameofcorruptrecord enforceschema ignoreleadingwhitespace ignoretrailingwhitespace \
    inferschema mergeschema mode multiline newlines_in_values partitionoverwritemode primitivesasstring samplingratio \
    schema_infer_max_rec truncated_rows";

/// Whether the clauses give a SerDe, rather than one of Howdah's formats with its options.
pub(super) fn is_hives(files: &Files, has_spark_defaults: bool) -> bool {
    let is_hives = |format: &String| HIVES_FORMATS.contains(&&*format.to_lowercase());
    !has_spark_defaults && (files.hive != HiveClauses::default() || files.format.as_ref().is_none_or(is_hives))
}

/// The folder of files that the clauses describe. `has_spark_defaults` is for `USING`.
pub(super) fn definition_of(files: &Files, columns: &[FieldRef], has_spark_defaults: bool) -> Result<Definition> {
    let (kind, options) = if is_hives(files, has_spark_defaults) {
        let mut serde = serde_of(files)?;
        serde.properties.extend(files.hive.properties.clone());
        serde.format()?
    } else {
        (Kind::named(files.format.as_deref().unwrap_or_default())?, files.options.clone().into_iter().collect())
    };
    Ok(Definition {
        location: files.location.clone(),
        kind: Some(kind),
        options,
        defaults: if has_spark_defaults { Defaults::Spark } else { Defaults::Howdah },
        columns: columns.to_vec(),
        partitioned_by: files.partitioned_by.clone(),
    })
}

/// The SerDe that Hive's clauses give. With no `STORED AS`, it is text.
pub(super) fn serde_of(Files { format, options, hive, .. }: &Files) -> Result<SerDe> {
    if let Some(handler) = &hive.handler {
        refuse!("STORED BY {handler} is not supported");
    }
    let is_text = format.as_ref().is_none_or(|it| ["textfile", "sequencefile"].contains(&&*it.to_lowercase()));
    if !is_text && (hive.is_delimited || hive.serde.is_some()) {
        refuse!("ROW FORMAT goes only with STORED AS TEXTFILE or SEQUENCEFILE");
    }
    let mut serde = SerDe::stored_as(format.as_deref().unwrap_or("textfile"))?;
    if let Some((input, output)) = hive.formats.clone() {
        (serde.input_format, serde.output_format) = (input, output);
    }
    serde.library = hive.serde.clone().unwrap_or(serde.library);
    serde.properties.extend(options.clone().into_iter().chain(hive.serde_properties.clone()));
    Ok(serde)
}

/// The options that write files which a table with this definition reads, in Howdah or in Spark.
pub(super) fn write_options(Definition { kind, options, defaults, .. }: &Definition) -> Vec<(String, String)> {
    let plain = |key: &str| key.strip_prefix("format.").unwrap_or(key).to_lowercase();
    let mut options = options.clone();
    options.retain(|(key, _)| !FOR_READING.split(' ').any(|name| name == plain(key)));
    let unless_given: &[(&[&str], &str)] = match (kind, defaults) {
        (Some(Kind::Csv), Defaults::Spark) => &[(&["header", "has_header"], "false"), (&["escape"], "\\")],
        // Older readers of a warehouse have no zstd.
        (Some(Kind::Parquet), _) => &[(&["compression"], "snappy")],
        _ => &[],
    };
    for (names, value) in unless_given {
        if !options.iter().any(|(key, _)| names.contains(&&*plain(key))) {
            options.push((names[0].into(), (*value).into()));
        }
    }
    options
}
