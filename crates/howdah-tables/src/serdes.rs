//! Hive's names for formats: a SerDe, an input and an output format, and their properties.

use std::collections::BTreeMap;

use arrow::datatypes::FieldRef;
use howdah_hadoop::FileSystems;

use crate::error::refuse;
use crate::{Kind, Result, hive_text};

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
const TEXT_INPUT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const TEXT_OUTPUT: &str = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";
const AVRO_LITERAL: &str = "avro.schema.literal";
const AVRO_URL: &str = "avro.schema.url";

/// Each kind's SerDe, input format and output format. `STORED AS` gives the first row of a kind.
const KNOWN: [(Kind, [&str; 3]); 9] = [
    (Kind::HiveText, [LAZY_SIMPLE, TEXT_INPUT, TEXT_OUTPUT]),
    (
        Kind::SequenceFile,
        [
            LAZY_SIMPLE,
            "org.apache.hadoop.mapred.SequenceFileInputFormat",
            "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
        ],
    ),
    (Kind::OpenCsv, ["org.apache.hadoop.hive.serde2.OpenCSVSerde", TEXT_INPUT, TEXT_OUTPUT]),
    (Kind::HiveJson, ["org.apache.hadoop.hive.serde2.JsonSerDe", TEXT_INPUT, TEXT_OUTPUT]),
    (Kind::HiveJson, ["org.apache.hive.hcatalog.data.JsonSerDe", TEXT_INPUT, TEXT_OUTPUT]),
    (
        Kind::Orc,
        [
            "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
            "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
            "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        ],
    ),
    (
        Kind::Avro,
        [
            "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
        ],
    ),
    (
        Kind::Parquet,
        [
            "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        ],
    ),
    (
        Kind::Parquet,
        [
            "parquet.hive.serde.ParquetHiveSerDe",
            "parquet.hive.DeprecatedParquetInputFormat",
            "parquet.hive.DeprecatedParquetOutputFormat",
        ],
    ),
];

/// Properties that change what text means, and that no reader here follows.
const UNSUPPORTED: [&str; 2] = ["textinputformat.record.delimiter", "timestamp.formats"];

/// How the metastore describes the files of a table or of a partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SerDe {
    /// The class of the input format.
    pub input_format: String,
    /// The class of the output format.
    pub output_format: String,
    /// The class of the SerDe.
    pub library: String,
    /// The SerDe's parameters, overlaid with the table's or the partition's.
    pub properties: BTreeMap<String, String>,
}

impl SerDe {
    /// The classes that `STORED AS name` stands for.
    pub fn stored_as(name: &str) -> Result<Self> {
        let kind = Kind::named(name).ok();
        let Some((_, classes)) = KNOWN.iter().find(|(known, _)| Some(*known) == kind) else {
            refuse!("STORED AS {name} is not supported; use PARQUET, ORC, AVRO, TEXTFILE, SEQUENCEFILE or JSONFILE")
        };
        let [library, input_format, output_format] = classes.map(String::from);
        Ok(Self { input_format, output_format, library, properties: BTreeMap::new() })
    }

    /// Fetches the table's `avro.schema.url`, if it has one. Returns the columns of its Avro schema, which replace
    /// those in the metastore.
    pub async fn resolve(&mut self, file_systems: &FileSystems) -> Result<Option<Vec<FieldRef>>> {
        if self.kind().ok() != Some(Kind::Avro) {
            return Ok(None);
        }
        #[cfg(not(feature = "avro"))]
        return Err((file_systems, Kind::Avro.needs_feature()).1);
        #[cfg(feature = "avro")]
        {
            if let (None, Some(url)) = (self.avro_property(AVRO_LITERAL), self.avro_property(AVRO_URL)) {
                let schema = crate::avro::fetch_schema(file_systems, url).await?;
                self.properties.insert(AVRO_LITERAL.into(), schema);
            }
            self.avro_property(AVRO_LITERAL).map(crate::avro::columns_of_schema).transpose()
        }
    }

    /// This partition's, with the properties that it leaves to its `table`. As in Spark, the table's Avro schema wins.
    #[must_use]
    pub fn within(mut self, table: &Self) -> Self {
        if table.avro_property(AVRO_LITERAL).is_some() {
            self.properties.remove(AVRO_LITERAL);
        }
        for (key, value) in &table.properties {
            self.properties.entry(key.clone()).or_insert_with(|| value.clone());
        }
        self
    }

    /// The format of the files, and its options for reading and for writing.
    pub fn format(&self) -> Result<(Kind, Vec<(String, String)>)> {
        let kind = self.kind()?;
        let unsupported = match kind {
            Kind::HiveJson => [&UNSUPPORTED[..], &hive_text::SKIPPED_LINES].concat(),
            Kind::HiveText | Kind::SequenceFile | Kind::OpenCsv => UNSUPPORTED.to_vec(),
            _ => Vec::new(),
        };
        let is_set = |key: &&str| self.properties.get(*key).is_some_and(|it| !matches!(it.as_str(), "" | "0" | "\n"));
        if let Some(key) = unsupported.into_iter().find(is_set) {
            refuse!("the property {key} is not supported with {}", self.library);
        }
        let renamed: Vec<_> = match kind {
            Kind::HiveText | Kind::SequenceFile | Kind::OpenCsv => {
                hive_text::properties(kind).map(|key| (key, key)).collect()
            }
            Kind::Parquet => vec![("parquet.compression", "compression")],
            Kind::Orc => {
                ["orc.compress", "orc.stripe.size", "orc.force.positional.evolution"].map(|it| (it, it)).into()
            }
            Kind::Avro => vec![("avro.output.codec", "compression")],
            _ => Vec::new(),
        };
        let found = renamed.into_iter().filter_map(|(key, option)| Some((option, self.properties.get(key)?.as_str())));
        let mut options = Vec::from_iter(found);
        if kind == Kind::Avro {
            // Hive's SerDe knows only Java's old calendar, and timestamps in milliseconds.
            options.extend([("datetimeRebaseMode", "LEGACY"), ("timestampUnit", "millis")]);
            match (self.avro_property(AVRO_LITERAL), self.avro_property(AVRO_URL)) {
                (Some(schema), _) => options.push(("avroSchema", schema)),
                (None, Some(url)) => refuse!("a partition has the {AVRO_URL} {url}, but its table has no Avro schema"),
                (None, None) => {}
            }
        }
        Ok((kind, options.into_iter().map(|(option, value)| (option.into(), value.into())).collect()))
    }

    fn kind(&self) -> Result<Kind> {
        let (library, input) = (&self.library, &self.input_format);
        let mut rows = KNOWN.iter().filter(|(_, [known, ..])| known == library).peekable();
        let is_known = rows.peek().is_some();
        if let Some((kind, _)) = rows.find(|(_, [_, known, _])| known == input) {
            return Ok(*kind);
        }
        let classes = format!("{library} {input}").to_lowercase();
        let engines = [("iceberg", "Iceberg"), ("hudi", "Hudi"), ("hoodie", "Hudi")];
        match engines.into_iter().find(|(mark, _)| classes.contains(mark)) {
            Some((_, engine)) => refuse!("{engine} tables are not supported, and its input format is {input}"),
            None if is_known => refuse!("the input format {input} is not supported with {library}"),
            None => {
                refuse!("the SerDe {library} is not supported; use Parquet, ORC, Avro, or Hive's text, CSV or JSON")
            }
        }
    }

    fn avro_property(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str).filter(|value| *value != "none")
    }
}
