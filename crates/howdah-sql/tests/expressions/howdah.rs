//! Asks Howdah. Plans are encoded and run stage by stage as on a cluster, but on this thread.

use std::collections::HashMap;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, IntervalUnit, TimeUnit};
use howdah_hadoop::{Configuration, FileSystems};
use howdah_sql::{Batch, Planned, Result, Running, Session, Source, Stage, Statement, Step};
use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::answer::Answer;

pub(crate) struct Howdah {
    sessions: HashMap<&'static str, Session>,
    runtime: Runtime,
    spills: TempDir,
}

impl Default for Howdah {
    fn default() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { sessions: HashMap::new(), runtime, spills: tempfile::tempdir().unwrap() }
    }
}

impl Howdah {
    pub(crate) fn answer(&mut self, zone: &'static str, query: &str) -> Answer {
        if !self.sessions.contains_key(zone) {
            self.sessions.insert(zone, Session::new(FileSystems::new(Configuration::default()), 1).unwrap());
            self.batches(zone, &format!("set time zone '{zone}'")).unwrap();
        }
        match self.batches(zone, query) {
            Ok(batches) => {
                let types = batches[0].0.schema_ref().fields().iter().map(|field| name(field.data_type())).collect();
                Answer::Rows {
                    types,
                    rows: batches.into_iter().flat_map(|batch| plain(&StructArray::from(batch.0))).collect(),
                }
            }
            Err(error) => Answer::Error { error: error.to_string() },
        }
    }

    fn batches(&mut self, zone: &str, query: &str) -> Result<Vec<Batch>> {
        let (session, statement) = (self.sessions.get_mut(zone).unwrap(), Statement::parse(query)?.remove(0));
        Ok(match self.runtime.block_on(session.plan(&statement, false))? {
            Planned::Rows(batches) => batches,
            Planned::Query(stage, columns) => {
                [columns].into_iter().chain(self.run(&stage)?.into_iter().map(|(_, rows)| rows)).collect()
            }
            _ => Vec::new(),
        })
    }

    /// The rows of all tasks, each with its reducer.
    fn run(&self, stage: &Stage) -> Result<Vec<(usize, Batch)>> {
        let inputs = stage.inputs.iter().map(|input| match &input.source {
            Source::Shuffle(earlier, _) => self.run(earlier),
            _ => panic!("the expressions read no files"),
        });
        let (inputs, mut output): (Vec<_>, _) = (inputs.try_collect()?, Vec::new());
        for task in 0..stage.partitions {
            let (mut running, mut passes) =
                (Running::start(&stage.plan, task, 1 << 30, self.spills.path())?, HashMap::new());
            loop {
                match running.step()? {
                    Step::Wants(request) => {
                        let pass = passes.entry(request.pass).or_insert_with(|| inputs[request.input].iter());
                        let next = pass.find(|(reducer, _)| *reducer == request.partition);
                        request.answer(next.map(|(_, rows)| rows.clone()));
                    }
                    Step::Gives(reducer, rows) => output.push((reducer, rows)),
                    Step::Busy => {}
                    Step::Done => break,
                }
            }
        }
        Ok(output)
    }
}

fn name(data_type: &DataType) -> String {
    match data_type {
        DataType::Null => "void".into(),
        DataType::Int8 => "tinyint".into(),
        DataType::Int16 => "smallint".into(),
        DataType::Int32 => "int".into(),
        DataType::Int64 => "bigint".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Utf8 => "string".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => "timestamp".into(),
        DataType::Timestamp(TimeUnit::Microsecond, None) => "timestamp_ntz".into(),
        DataType::Interval(IntervalUnit::YearMonth) => "months".into(),
        DataType::Duration(TimeUnit::Microsecond) => "micros".into(),
        DataType::List(item) => format!("array<{}>", name(item.data_type())),
        DataType::Map(entries, _) => {
            let DataType::Struct(parts) = entries.data_type() else { panic!("{entries}") };
            format!("map<{}>", parts.iter().map(|part| name(part.data_type())).join(","))
        }
        DataType::Struct(fields) => {
            format!(
                "struct<{}>",
                fields.iter().map(|field| format!("{}:{}", field.name(), name(field.data_type()))).join(",")
            )
        }
        other => other.to_string().to_lowercase(),
    }
}

fn plain(array: &dyn Array) -> Vec<Value> {
    let via = |types: &[DataType]| -> ArrayRef {
        types.iter().fold(array.slice(0, array.len()), |array, to| cast(&array, to).unwrap())
    };
    let value = |row| match array.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => hex::encode(array.as_binary::<i32>().value(row)).into(),
        DataType::Float32 | DataType::Float64 => {
            json!({ "float": format!("{:?}", via(&[DataType::Float64]).as_primitive::<Float64Type>().value(row)) })
        }
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value(row).to_string().into(),
        DataType::List(_) => plain(&array.as_list::<i32>().value(row)).into(),
        DataType::Map(..) => array.as_map().value(row).columns().iter().map(|part| plain(part)).collect(),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().flat_map(|field| plain(&field.slice(row, 1))).collect()
        }
        DataType::Interval(IntervalUnit::YearMonth) => array.to_data().buffer::<i32>(0)[row].to_string().into(),
        _ => via(&[DataType::Int64]).as_primitive::<Int64Type>().value(row).to_string().into(),
    };
    (0..array.len()).map(value).collect()
}
