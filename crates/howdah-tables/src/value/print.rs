//! Values as text that Spark reads back.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::format::StrftimeItems;
use serde::{Deserialize, Serialize};

use super::pattern::Pattern;
use super::{Patterns, Zone, double_text, float_text};
use crate::adapt::{reshape, retag};
use crate::error::refuse;
use crate::options::Options;
use crate::types::map_scalars;
use crate::{Error, Result};

/// The forms of dates and times, as strftime has them. The default is ISO 8601.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Printing {
    zone: Zone,
    date: Option<String>,
    timestamp: Option<String>,
    timestamp_ntz: Option<String>,
    time: Option<String>,
    has_zulu: bool,
    /// Whether a value is spelt exactly as Hive spells it, since the text may name a partition or a row of HBase.
    is_hives: bool,
}

/// Prints the values of one array of scalars.
pub(crate) struct Printer<'a> {
    array: &'a dyn Array,
    formatter: ArrayFormatter<'a>,
    is_hives: bool,
    /// Endings that Spark spells otherwise.
    respelled: &'static [(&'static str, &'static str)],
}

impl Printing {
    pub(crate) fn iso(zone: Zone) -> Self {
        Self { zone, date: None, timestamp: None, timestamp_ntz: None, time: None, has_zulu: false, is_hives: false }
    }

    pub(crate) fn for_folders(zone: Zone) -> Self {
        let timestamp = Some("%Y-%m-%d %H:%M:%S%.f".to_owned());
        Self { timestamp_ntz: timestamp.clone(), timestamp, is_hives: true, ..Self::iso(zone) }
    }

    pub(crate) fn new(options: &mut Options, session_zone: &Zone) -> Result<Self> {
        let patterns = Patterns::new(options)?;
        let zone = Zone::option(options)?.unwrap_or_else(|| session_zone.clone());
        let has_zulu = patterns.timestamp.as_ref().is_some_and(|pattern| pattern.has_zulu);
        // It serves both kinds of timestamp, unless the other has a form of its own.
        let either = strftime(options, "timestamp_format")?;
        let mut form = |pattern: Option<Pattern>, name| match (pattern, strftime(options, name)?) {
            (None, strftime) => Ok(strftime),
            (Some(Pattern { written: Some(form), .. }), None) => Ok(Some(form)),
            (Some(_), None) => refuse!("a pattern for writing takes 3, 6 or 9 digits of a second"),
            (Some(_), Some(_)) => refuse!("the option {name} is also given by Spark's name; keep one"),
        };
        Ok(Self {
            zone,
            date: form(patterns.date, "date_format")?,
            timestamp: form(patterns.timestamp, "timestamp_tz_format")?.or_else(|| either.clone()),
            timestamp_ntz: form(patterns.timestamp_ntz, "datetime_format")?.or(either),
            time: form(None, "time_format")?,
            has_zulu,
            is_hives: false,
        })
    }

    /// `array` with its instants, at any depth, marked to print in the zone.
    pub(crate) fn localized(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let local = map_scalars(array.data_type(), &mut |scalar| match scalar {
            DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some(self.zone.name().into())),
            other => other.clone(),
        });
        if local == *array.data_type() {
            return Ok(array.clone());
        }
        reshape(array, &local, &mut |scalars, to| retag(scalars, to.clone())).map_err(Error::Invalid)
    }

    pub(crate) fn printer<'a>(&'a self, array: &'a dyn Array) -> Result<Printer<'a>> {
        let options = FormatOptions::new()
            .with_display_error(false)
            .with_date_format(self.date.as_deref())
            .with_timestamp_tz_format(self.timestamp.as_deref())
            .with_timestamp_format(self.timestamp_ntz.as_deref())
            .with_time_format(self.time.as_deref());
        let respelled: &[_] = match array.data_type() {
            DataType::Timestamp(_, Some(_)) if self.has_zulu => &[("+00:00", "Z"), ("+0000", "Z")],
            data_type if data_type.is_floating() => &[("inf", "Infinity")],
            _ => &[],
        };
        Ok(Printer { array, formatter: ArrayFormatter::try_new(array, &options)?, is_hives: self.is_hives, respelled })
    }
}

fn strftime(options: &mut Options, name: &'static str) -> Result<Option<String>> {
    match options.text(&[name])? {
        Some(form) if StrftimeItems::new(&form).parse().is_err() => {
            refuse!("the option {name} cannot be {form:?}; it takes a form of strftime, such as %Y-%m-%d")
        }
        form => Ok(form),
    }
}

impl Printer<'_> {
    /// Appends the value in `row`, or nothing for NULL.
    pub(crate) fn print(&self, row: usize, out: &mut String) -> Result<()> {
        let start = out.len();
        match (self.is_hives && self.array.is_valid(row)).then(|| self.array.data_type()) {
            Some(DataType::Float32) => *out += &float_text(self.array.as_primitive::<Float32Type>().value(row)),
            Some(DataType::Float64) => *out += &double_text(self.array.as_primitive::<Float64Type>().value(row)),
            Some(DataType::Timestamp(..)) => {
                self.formatter.value(row).write(out)?;
                if out[start..].contains('.') {
                    out.truncate(out.trim_end_matches('0').len());
                }
            }
            _ => self.formatter.value(row).write(out)?,
        }
        if let Some((ours, sparks)) = self.respelled.iter().find(|(ours, _)| out[start..].ends_with(ours)) {
            out.replace_range(out.len() - ours.len().., sparks);
        }
        Ok(())
    }
}
