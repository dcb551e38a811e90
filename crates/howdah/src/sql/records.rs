//! A query's rows as the records of an RDD.

use super::stages;
use crate::driver::Origin;
use crate::rows::{Decoder, failed};
use crate::{Context, Data, Rdd, Records, Result};
use howdah_core::classify;
use howdah_sql::{Batch, Stage};
use itertools::Itertools;

const SOURCE: &str = "the query's result";

/// The rows of `stage`, whose columns have the names of those of `columns`.
pub(super) fn rdd<T: Data>(context: &Context, origin: Origin, stage: Stage, columns: Batch) -> Result<Rdd<T>> {
    let decoder = |columns: &Batch| Decoder::<T>::new(columns.0.schema_ref().fields(), SOURCE).map_err(failed);
    decoder(&columns)?;
    let rows = stages::rdd(context, origin, stage, &None)?;
    Ok(rows.transform(origin, Default::default(), columns, move |columns, rows, _| {
        let decoder = decoder(&columns)?;
        let records = move |(_, batch): (usize, Batch)| {
            decoder.records(&batch.0.project(decoder.projection()).map_err(classify::invalid)?).map_err(failed)
        };
        Ok(Records::try_new(rows.map(records).flatten_ok()))
    }))
}
