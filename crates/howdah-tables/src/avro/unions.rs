//! Gives what the library decodes the types that Spark has for it. Spark has no unions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, StructArray, UnionArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;
use arrow::datatypes::{DataType, UnionFields};

use crate::adapt::{adapt, reshape};

/// `decoded` as `to`, which is the type of its schema.
pub(super) fn in_spark_type(decoded: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    reshape(decoded, to, &mut |values, to| match values.data_type() {
        DataType::Union(fields, _) => merge(values.as_union(), fields, to),
        _ => adapt(values, to),
    })
}

fn merge(union: &UnionArray, fields: &UnionFields, to: &DataType) -> Result<ArrayRef, String> {
    let failed = |error: arrow::error::ArrowError| error.to_string();
    let ids: Vec<_> = fields.iter().filter(|(_, field)| !field.data_type().is_null()).map(|(id, _)| id).collect();
    // The values of one branch, and NULL in the other rows.
    let branch = |id: i8, to: &DataType| {
        if union.child(id).is_empty() {
            return Ok(new_null_array(to, union.len()));
        }
        let rows = (0..union.len()).map(|row| (union.type_id(row) == id).then(|| union.value_offset(row) as i32));
        take(&in_spark_type(union.child(id), to)?, &rows.collect::<Int32Array>(), None).map_err(failed)
    };
    match (&ids[..], to) {
        ([], _) => Ok(new_null_array(to, union.len())),
        (&[only], _) => branch(only, to),
        (_, DataType::Struct(members)) => {
            let children = ids.iter().zip(members).map(|(&id, member)| branch(id, member.data_type()));
            let nulls = NullBuffer::from_iter(union.type_ids().iter().map(|id| ids.contains(id)));
            let merged = StructArray::try_new(members.clone(), children.collect::<Result<_, _>>()?, Some(nulls));
            Ok(Arc::new(merged.map_err(failed)?))
        }
        (&[first, second, ..], _) => {
            let is_first = BooleanArray::from_iter(union.type_ids().iter().map(|id| Some(*id == first)));
            zip(&is_first, &branch(first, to)?, &branch(second, to)?).map_err(failed)
        }
    }
}
