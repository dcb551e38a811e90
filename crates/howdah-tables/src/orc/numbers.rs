//! Decodes a column of integers, dates or decimals that is not inside another.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Int16Type, Int32Type, Int64Type};
use orc_rust::proto::r#type::Kind;

use super::messages::Chunks;
use super::runs::{Form, LONGEST_RUN, Runs};

const NOT_VALID: &str = "a stream of numbers is cut short or not valid";

/// A stream, and the values that have been decoded of it but not taken.
struct Stream<T> {
    source: Chunks,
    bytes: Vec<u8>,
    position: usize,
    decoded: Vec<T>,
}

pub(super) struct Numbers {
    data_type: DataType,
    form: Form,
    present: Option<Stream<bool>>,
    /// The values, or the scale of each decimal.
    whole: Stream<i64>,
    digits: Option<Stream<i128>>,
}

pub(super) fn is_number(kind: Kind) -> bool {
    matches!(kind, Kind::Short | Kind::Int | Kind::Long | Kind::Date | Kind::Decimal)
}

impl<T> Stream<T> {
    fn new(source: Chunks) -> Self {
        Self { source, bytes: Vec::new(), position: 0, decoded: Vec::new() }
    }

    /// The next `count` values. `step` decodes at least one.
    fn take(&mut self, count: usize, step: impl Fn(&mut Runs, &mut Vec<T>) -> Option<()>) -> Result<Vec<T>, String> {
        self.decoded.reserve(count + 512);
        while self.decoded.len() < count {
            if self.bytes.len() - self.position < LONGEST_RUN {
                self.bytes.drain(..std::mem::take(&mut self.position));
                while self.bytes.len() < LONGEST_RUN && self.source.append_next(&mut self.bytes)? {}
            }
            let mut runs = Runs(&self.bytes[self.position..]);
            // With less than a whole run after a refill, the stream has no more to give.
            let least_left = if runs.0.len() < LONGEST_RUN { 0 } else { LONGEST_RUN };
            while self.decoded.len() < count && runs.0.len() >= least_left {
                step(&mut runs, &mut self.decoded).ok_or(NOT_VALID)?;
            }
            self.position = self.bytes.len() - runs.0.len();
        }
        let later = self.decoded.split_off(count);
        Ok(std::mem::replace(&mut self.decoded, later))
    }
}

impl Numbers {
    /// The streams are those of the kinds `PRESENT`, `DATA` and `SECONDARY`.
    pub(super) fn new(data_type: DataType, is_version_2: bool, streams: [Option<Chunks>; 3]) -> Self {
        let [present, data, secondary] = streams;
        let [data, secondary] = [data, secondary].map(Option::unwrap_or_default);
        let (whole, digits) = if data_type.is_decimal() { (secondary, Some(Stream::new(data))) } else { (data, None) };
        let (form, present) = (Form { is_version_2, is_signed: true }, present.map(Stream::new));
        Self { data_type, form, present, whole: Stream::new(whole), digits }
    }

    /// It panics on some damage.
    pub(super) fn next_batch(&mut self, rows: usize) -> Result<ArrayRef, String> {
        let present = self.present.as_mut().map(|it| it.take(rows, |runs, out| runs.flags(out))).transpose()?;
        let nulls = present.map(NullBuffer::from).filter(|nulls| nulls.null_count() > 0);
        let (count, form) = (rows - nulls.as_ref().map_or(0, NullBuffer::null_count), self.form);
        let whole = self.whole.take(count, |runs, out| runs.numbers(form, out))?;
        let array = match (&self.data_type, &mut self.digits) {
            (DataType::Decimal128(_, scale), Some(digits)) => {
                let digits = digits.take(count, |runs, out| runs.digits().map(|digits| out.push(digits)))?;
                at_scale(digits, &whole, (*scale).into()).map(|it| self.spread::<Decimal128Type>(it, nulls))
            }
            (DataType::Int16, _) => narrowed(&whole).map(|it| self.spread::<Int16Type>(it, nulls)),
            (DataType::Int32, _) => narrowed(&whole).map(|it| self.spread::<Int32Type>(it, nulls)),
            (DataType::Date32, _) => narrowed(&whole).map(|it| self.spread::<Date32Type>(it, nulls)),
            _ => Some(self.spread::<Int64Type>(whole, nulls)),
        };
        array.ok_or_else(|| "a number is too large for its column".into())
    }

    /// Only the rows that are not NULL have `values`.
    fn spread<T: ArrowPrimitiveType>(&self, mut values: Vec<T::Native>, nulls: Option<NullBuffer>) -> ArrayRef {
        if let Some(nulls) = &nulls {
            let dense = std::mem::replace(&mut values, vec![Default::default(); nulls.len()]);
            nulls.valid_indices().zip(dense).for_each(|(row, value)| values[row] = value);
        }
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(self.data_type.clone()))
    }
}

fn narrowed<T: TryFrom<i64> + Default>(values: &[i64]) -> Option<Vec<T>> {
    let all_fit = values.iter().fold(true, |all, value| all & T::try_from(*value).is_ok());
    all_fit.then(|| values.iter().map(|value| T::try_from(*value).unwrap_or_default()).collect())
}

/// Each decimal has a scale of its own. As in Spark, a half that the column's scale drops is rounded away from zero.
fn at_scale(mut digits: Vec<i128>, scales: &[i64], wanted: i64) -> Option<Vec<i128>> {
    const UNITS: [i128; 39] = {
        let (mut units, mut places) = ([1; 39], 1);
        while places < units.len() {
            units[places] = 10 * units[places - 1];
            places += 1;
        }
        units
    };
    for (digits, scale) in digits.iter_mut().zip(scales) {
        let unit = *UNITS.get(usize::try_from(wanted.abs_diff(*scale)).ok()?)?;
        *digits = match (i64::try_from(*digits), i64::try_from(unit)) {
            _ if *scale > wanted => digits.checked_add(digits.signum() * (unit / 2))? / unit,
            (Ok(small), Ok(unit)) => i128::from(small) * i128::from(unit),
            _ => digits.checked_mul(unit)?,
        };
    }
    Some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_get_the_scale_of_their_column() {
        let digits = vec![12, 1234, 12_345, -12_345, 12_344, 7 << 70];
        assert_eq!(at_scale(digits, &[0, 2, 3, 3, 3, 1], 2).unwrap(), [1200, 1234, 1235, -1235, 1234, 70 << 70]);
        assert_eq!((at_scale(vec![i128::MAX / 2], &[0], 1), at_scale(vec![1], &[i64::MIN], 1)), (None, None));
    }
}
