//! Gathers a result's values into Arrow batches of bounded size.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, Decimal128Builder, Float32Builder, Float64Builder,
    Int8Builder, Int16Builder, Int32Builder, Int64Builder, ListArray, NullBufferBuilder, RecordBatch, make_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, SchemaRef};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{Error, Result};
use tokio::sync::mpsc;

use crate::column::{Column, Scalar};

const BATCH_BYTES: usize = 2 << 20;

pub(crate) struct Rows {
    pub(crate) columns: Vec<Gathered>,
    schema: SchemaRef,
    batch_rows: usize,
    /// Those of the batch so far.
    rows: usize,
    bytes: usize,
    input: ReadContext,
    output: mpsc::Sender<RecordBatch>,
}

pub(crate) struct Gathered {
    pub(crate) column: Column,
    pub(crate) values: Values,
    /// For a column of arrays, the length of each, and which are NULL.
    pub(crate) lengths: Vec<usize>,
    pub(crate) present: NullBufferBuilder,
}

/// Scalars by their layout, so that dates are `Int32` and text is `Bytes`.
pub(crate) enum Values {
    Boolean(BooleanBuilder),
    Int8(Int8Builder),
    Int16(Int16Builder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Float32(Float32Builder),
    Float64(Float64Builder),
    Decimal(Decimal128Builder),
    Bytes(BinaryBuilder),
}

macro_rules! with_builder {
    ($values:expr, $builder:ident => $work:expr) => {
        with_builder!($values, $builder => $work, Boolean Int8 Int16 Int32 Int64 Float32 Float64 Decimal Bytes)
    };
    ($values:expr, $builder:ident => $work:expr, $($variant:ident)*) => {
        match $values {
            $(Values::$variant($builder) => $work,)*
        }
    };
}

impl Values {
    fn new(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Boolean => Self::Boolean(Default::default()),
            Scalar::Int8 => Self::Int8(Default::default()),
            Scalar::Int16 => Self::Int16(Default::default()),
            Scalar::Int32 | Scalar::Date => Self::Int32(Default::default()),
            Scalar::Int64 | Scalar::Instant | Scalar::LocalTime => Self::Int64(Default::default()),
            Scalar::Float32 => Self::Float32(Default::default()),
            Scalar::Float64 => Self::Float64(Default::default()),
            Scalar::Decimal(..) => Self::Decimal(Default::default()),
            _ => Self::Bytes(Default::default()),
        }
    }

    pub(crate) fn push_null(&mut self) {
        with_builder!(self, builder => builder.append_null());
    }

    /// `None` if it does not fit.
    #[inline]
    pub(crate) fn push_integer(&mut self, value: i64) -> Option<()> {
        match self {
            Self::Boolean(builder) if matches!(value, 0 | 1) => builder.append_value(value == 1),
            Self::Int8(builder) => builder.append_value(value.try_into().ok()?),
            Self::Int16(builder) => builder.append_value(value.try_into().ok()?),
            Self::Int32(builder) => builder.append_value(value.try_into().ok()?),
            Self::Int64(builder) => builder.append_value(value),
            _ => return None,
        }
        Some(())
    }
}

impl Gathered {
    fn finish(&mut self) -> Result<ArrayRef> {
        let (plain, data_type) =
            (with_builder!(&mut self.values, builder => ArrayBuilder::finish(builder)), self.column.scalar.data_type());
        let typed = plain.to_data().into_builder().data_type(data_type.clone()).build();
        let values = make_array(typed.map_err(|_| self.column.unreadable("text that is not UTF-8"))?);
        if self.column.element.is_none() {
            return Ok(values);
        }
        let (item, offsets) =
            (Field::new_list_field(data_type, true), OffsetBuffer::from_lengths(self.lengths.drain(..)));
        Ok(Arc::new(ListArray::try_new(item.into(), offsets, values, self.present.finish()).map_err(Error::invalid)?))
    }
}

impl Rows {
    pub(crate) fn new(
        columns: Vec<Column>,
        schema: SchemaRef,
        batch_rows: usize,
        input: ReadContext,
        output: mpsc::Sender<RecordBatch>,
    ) -> Self {
        let gathered = |column: Column| Gathered {
            values: Values::new(column.scalar),
            column,
            lengths: Vec::new(),
            present: NullBufferBuilder::new(0),
        };
        Self {
            columns: columns.into_iter().map(gathered).collect(),
            schema,
            batch_rows,
            rows: 0,
            bytes: 0,
            input,
            output,
        }
    }

    /// Counts a row of about this many bytes, and says whether it is time to [`flush`](Self::flush).
    #[inline]
    pub(crate) fn end_row(&mut self, bytes: usize) -> bool {
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes);
        self.rows >= self.batch_rows || self.bytes >= BATCH_BYTES
    }

    /// Hands the batch on, once the reader has room for it.
    pub(crate) async fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        self.input.count_bytes(std::mem::take(&mut self.bytes) as u64);
        let arrays = self.columns.iter_mut().map(Gathered::finish).collect::<Result<_>>()?;
        let batch = RecordBatch::try_new(self.schema.clone(), arrays).map_err(Error::invalid)?;
        self.output.send(batch).await.map_err(|_| Error::other("the rows are no longer wanted"))
    }
}
