//! A database's rows as serde structs.

use super::address::Database;
use super::read::{self, Convert};
use crate::driver::Origin;
use crate::parquet::schema::columns_of;
use crate::rows::{Decoder, failed};
use crate::{Context, Data, Rdd, Records, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Fields};
use howdah_core::classify;
use howdah_database::{Relation, Request};
use howdah_tables::{Condition, default_zone, match_names};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;

const BATCH_ROWS: usize = 2048;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct ToRecords<T> {
    /// Whose rows they are, for errors.
    source: String,
    record: PhantomData<fn() -> T>,
}

pub(super) fn rdd<T: Data>(context: &Context, origin: Origin, database: Database, relation: Relation) -> Rdd<T> {
    let owner = context.clone();
    Rdd::deferred(context, origin, move || {
        let (database, relation, source) = (database.open()?, &relation, relation.to_string());
        let stored = owner.block_on(database.columns(relation, &[]))?;
        let decoder = Decoder::<T>::new(&stored, &source).map_err(failed)?;
        // The database's own text has every digit, and the dates that no calendar has.
        let as_read = |(field, own): (&Arc<Field>, Option<DataType>)| match (field.data_type(), own) {
            (DataType::Decimal128(..) | DataType::Date32, Some(DataType::Utf8)) => {
                Field::new(field.name(), DataType::Utf8, true)
            }
            _ => Field::clone(field),
        };
        let request = Request {
            relation,
            fields: &stored.iter().zip(own_types::<T>(&stored)).map(as_read).collect(),
            columns: decoder.projection(),
            condition: &Condition::All(Vec::new()),
            limit: None,
            batch_rows: BATCH_ROWS,
            cores: owner.default_parallelism()?,
            zone: &default_zone(owner.configuration()),
        };
        let plan = owner.block_on(database.plan(request, Arc::default(), owner.configuration()))?;
        Ok(read::rdd(&owner, origin, plan, ToRecords { source, record: PhantomData }))
    })
}

/// For each of `columns`, the type of the field of `T` that it fills, if `T` shows that.
fn own_types<T: Data>(columns: &Fields) -> Vec<Option<DataType>> {
    let (own, names) = (columns_of::<T>().unwrap_or_default(), columns.iter().map(|it| &**it.name()).collect_vec());
    let positions = match_names(&names, &own).unwrap_or_else(|_| vec![None; names.len()]);
    positions.into_iter().map(|position| Some(own[position?].data_type().clone())).collect()
}

impl<T: Data> Convert for ToRecords<T> {
    type Item = T;

    fn convert(self, batches: impl Iterator<Item = Result<RecordBatch>> + 'static) -> Records<T> {
        let records = batches.map(move |batch| {
            let batch = with_integers::<T>(&batch?)?;
            let decoder = Decoder::new(batch.schema_ref().fields(), &self.source).map_err(failed)?;
            decoder.records(&batch.project(decoder.projection()).map_err(classify::invalid)?).map_err(failed)
        });
        Records::try_new(records.flatten_ok())
    }
}

/// An unsigned `BIGINT` is a decimal, as in Spark, but its field is most likely a `u64`.
fn with_integers<T: Data>(batch: &RecordBatch) -> Result<RecordBatch> {
    let fields = batch.schema_ref().fields();
    let columns = fields.iter().zip(batch.columns()).zip(own_types::<T>(fields)).map(|((field, array), own)| {
        let too_large =
            |_| classify::invalid(format_args!("the column {} holds a number too large for its field", field.name()));
        let decimals = || array.as_primitive::<Decimal128Type>();
        let array: ArrayRef = match (field.data_type(), own) {
            (DataType::Decimal128(_, 0), Some(DataType::UInt64)) => {
                Arc::new(decimals().try_unary::<_, UInt64Type, _>(u64::try_from).map_err(too_large)?)
            }
            (DataType::Decimal128(_, 0), Some(own)) if own.is_integer() => {
                Arc::new(decimals().try_unary::<_, Int64Type, _>(i64::try_from).map_err(too_large)?)
            }
            _ => array.clone(),
        };
        Ok((field.name(), array, true))
    });
    RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?).map_err(classify::invalid)
}
