//! Tables on local disk, through the public API.

#[cfg(feature = "avro")]
mod avro;
mod csv;
#[cfg(all(feature = "avro", feature = "orc"))]
mod damage;
#[cfg(feature = "delta")]
mod delta;
mod folders;
mod hive_text;
mod json;
#[cfg(feature = "orc")]
mod orc;
mod parquet_files;
mod partitions;
mod pruning;
mod writing;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field};
use howdah_hadoop::input::{InputSplit, ReadContext};
use howdah_hadoop::{Configuration, FileSystems};
use howdah_tables::{Condition, Defaults, Definition, Kind, Result, Table, write_json_lines};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// A table in a folder of its own, and how to read it.
struct Fixture {
    folder: tempfile::TempDir,
    definition: Definition,
    settings: Configuration,
    zone: &'static str,
    condition: Condition,
}

/// A table of one file.
fn file(name: &str, contents: impl AsRef<[u8]>) -> Fixture {
    Fixture::new().with(name, contents)
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("table").tempdir().unwrap();
        let definition = Definition { location: folder.path().to_str().unwrap().into(), ..Definition::default() };
        Self { folder, definition, settings: Configuration::default(), zone: "UTC", condition: Condition::ANY_ROW }
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    fn path(&self, inside: &str) -> String {
        format!("{}/{inside}", self.folder.path().display())
    }

    fn at(mut self, inside: &str) -> Self {
        self.definition.location = self.path(inside);
        self
    }

    fn option(mut self, key: &str, value: &str) -> Self {
        self.definition.options.push((key.into(), value.into()));
        self
    }

    fn setting(mut self, key: &str, value: &str) -> Self {
        self.settings.set(key, value).unwrap();
        self
    }

    fn using(mut self, kind: Kind) -> Self {
        (self.definition.kind, self.definition.defaults) = (Some(kind), Defaults::Spark);
        self
    }

    fn declare(mut self, columns: &[(&str, DataType)]) -> Self {
        self.definition.columns =
            columns.iter().map(|(name, it)| Arc::new(Field::new(*name, it.clone(), true))).collect();
        self
    }

    fn in_zone(self, zone: &'static str) -> Self {
        Self { zone, ..self }
    }

    fn open(&self) -> Result<Table> {
        RUNTIME.block_on(Table::open(&FileSystems::new(self.settings.clone()), self.definition.clone()))
    }

    /// Files are cut every `cut` bytes, and `projection` may choose columns.
    fn batches(&self, cut: u64, projection: Option<&[usize]>) -> Result<Vec<RecordBatch>> {
        let table = self.open()?;
        let projection = projection.map_or_else(|| Vec::from_iter(0..table.schema().fields().len()), Vec::from);
        let scan = table.scan(projection, self.zone).with_condition(self.condition.clone()).with_batch_rows(3);
        let input = ReadContext::new(FileSystems::new(self.settings.clone()), RUNTIME.handle().clone());
        let mut batches = Vec::new();
        for file in table.files() {
            for start in (0..file.length).step_by(cut as usize) {
                let split = InputSplit::of_range(file, start..file.length.min(start.saturating_add(cut)));
                for batch in scan.clone().read(&split, input.clone()) {
                    batches.push(batch?);
                }
            }
        }
        Ok(batches)
    }

    /// The same rows as JSON, with `'` for `"`.
    fn scan(&self, cut: u64, projection: Option<&[usize]>) -> Result<Vec<String>> {
        let mut text = Vec::new();
        for batch in self.batches(cut, projection)? {
            write_json_lines(&batch, "UTC", false, &mut text)?;
        }
        Ok(String::from_utf8(text).unwrap().lines().map(|line| line.replace('"', "'")).collect())
    }

    #[track_caller]
    fn rows(&self) -> Vec<String> {
        self.scan(u64::MAX, None).unwrap()
    }

    #[track_caller]
    fn types(&self) -> Vec<DataType> {
        self.open().unwrap().schema().fields().iter().map(|field| field.data_type().clone()).collect()
    }

    #[track_caller]
    fn is_refused(&self, words: &[&str]) {
        let message = self.scan(u64::MAX, None).unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
    }
}

fn parquet(columns: &[(&str, ArrayRef)]) -> Vec<u8> {
    parquet_with(columns, WriterProperties::default())
}

fn parquet_with(columns: &[(&str, ArrayRef)], properties: WriterProperties) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns.to_vec()).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn footer_of(file: &[u8]) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::copy_from_slice(file)).unwrap()
}

/// `file` with a new footer after its old one.
fn with_footer(mut file: Vec<u8>, change: impl FnOnce(ParquetMetaData) -> ParquetMetaData) -> Vec<u8> {
    let footer = change(footer_of(&file));
    ParquetMetaDataWriter::new(&mut file, &footer).finish().unwrap();
    file
}

/// The column that these JSON values make.
fn column(data_type: DataType, values: &str) -> ArrayRef {
    let reader = arrow::json::ReaderBuilder::new_with_field(Field::new("", data_type, true));
    let text = values.replace('\'', "\"") + "\n";
    reader.build(text.as_bytes()).unwrap().next().unwrap().unwrap().column(0).clone()
}

fn fields(fields: &[(&str, DataType)]) -> DataType {
    DataType::Struct(fields.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true)).collect())
}

fn instant() -> DataType {
    DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, Some("UTC".into()))
}
