//! Hive's text for a type, such as `map<string,array<char(2)>>`, and Spark's JSON for one.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};
use serde_json::Value;

use crate::padding::Widths;
use crate::types::{field, list_of, map_of, timestamp};

const MOST_DEPTH: usize = 64;
const MOST_WIDTH: usize = u16::MAX as usize;

/// The type that `text` names, with the width of each of its strings. Nothing if it is not one that can be read.
pub(super) fn parse(text: &str) -> Option<(DataType, Widths)> {
    let mut parser = Parser { rest: text, widths: Widths::new() };
    let data_type = parser.data_type(0)?;
    parser.rest.trim().is_empty().then_some((data_type, parser.widths))
}

/// The same text for a field of Spark's schema.
pub(super) fn text_of_field(field: &Value) -> String {
    let metadata = &field["metadata"];
    match (metadata["__CHAR_VARCHAR_TYPE_STRING"].as_str(), &metadata["__COLLATIONS"]) {
        (_, Value::Object(collations)) => {
            let name = collations.values().next().and_then(Value::as_str).unwrap_or_default();
            format!("{} collate {}", text_of(&field["type"]), name.rsplit('.').next().unwrap_or_default())
        }
        (Some(text), _) => text.into(),
        (None, _) => text_of(&field["type"]),
    }
}

fn text_of(spark: &Value) -> String {
    let member = |field: &Value| match field["name"].as_str().unwrap_or_default() {
        name if name.contains([':', '`']) => format!("`{}`:{}", name.replace('`', "``"), text_of_field(field)),
        name => format!("{name}:{}", text_of_field(field)),
    };
    match spark.as_str().or(spark["type"].as_str()).unwrap_or_default() {
        "byte" => "tinyint".into(),
        "short" => "smallint".into(),
        "integer" => "int".into(),
        "long" => "bigint".into(),
        "array" => format!("array<{}>", text_of(&spark["elementType"])),
        "map" => format!("map<{},{}>", text_of(&spark["keyType"]), text_of(&spark["valueType"])),
        "struct" => {
            let members: Vec<_> = spark["fields"].as_array().into_iter().flatten().map(member).collect();
            format!("struct<{}>", members.join(","))
        }
        // A type of the user's, such as MLlib's vector, is read as what it is stored as.
        "udt" => text_of(&spark["sqlType"]),
        other => other.into(),
    }
}

struct Parser<'a> {
    rest: &'a str,
    widths: Widths,
}

impl<'a> Parser<'a> {
    fn data_type(&mut self, depth: usize) -> Option<DataType> {
        let word = self.until(&['<', '>', '(', ',']).to_ascii_lowercase();
        let sizes: Vec<usize> = match self.take('(') {
            Some(()) => {
                let sizes = self.until(&[')']).split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>();
                self.take(')').and(sizes)?
            }
            None => Vec::new(),
        };
        Some(match (&*word, &sizes[..]) {
            ("boolean", []) => DataType::Boolean,
            ("tinyint", []) => DataType::Int8,
            ("smallint", []) => DataType::Int16,
            ("int" | "integer", []) => DataType::Int32,
            ("bigint", []) => DataType::Int64,
            ("float", []) => DataType::Float32,
            ("double" | "double precision", []) => DataType::Float64,
            ("decimal", []) => decimal(10, 0)?,
            ("decimal", &[digits]) => decimal(digits, 0)?,
            ("decimal", &[digits, scale]) => decimal(digits, scale)?,
            ("string", []) | ("varchar", [_]) => self.string(None),
            ("char", &[width @ ..=MOST_WIDTH]) => self.string(Some(width)),
            ("binary", []) => DataType::Binary,
            ("date", []) => DataType::Date32,
            ("timestamp", []) => timestamp(TimeUnit::Microsecond),
            ("timestamp_ntz", []) => DataType::Timestamp(TimeUnit::Microsecond, None),
            ("interval year to month", []) => DataType::Interval(IntervalUnit::YearMonth),
            ("interval day to second", []) => DataType::Duration(TimeUnit::Microsecond),
            ("array" | "map" | "struct", []) if depth < MOST_DEPTH => {
                self.take('<')?;
                let nested = self.nested(&word, depth + 1)?;
                self.take('>').map(|()| nested)?
            }
            _ => return None,
        })
    }

    fn nested(&mut self, kind: &str, depth: usize) -> Option<DataType> {
        if kind == "struct" {
            let mut fields = Vec::new();
            while fields.is_empty() || self.take(',').is_some() {
                fields.push(field(&self.name()?, self.data_type(depth)?));
            }
            return Some(DataType::Struct(fields.into()));
        }
        let first = self.data_type(depth)?;
        Some(if kind == "array" {
            list_of(first)
        } else {
            map_of(first, self.take(',').and_then(|()| self.data_type(depth))?)
        })
    }

    /// A field's name, and the colon after it.
    fn name(&mut self) -> Option<String> {
        let mut pieces = Vec::new();
        while self.take('`').is_some() {
            let (piece, rest) = self.rest.split_once('`')?;
            pieces.push(piece);
            self.rest = rest;
        }
        let name = if pieces.is_empty() { self.until(&[':']).to_owned() } else { pieces.join("`") };
        self.take(':').map(|()| name)
    }

    fn string(&mut self, width: Option<usize>) -> DataType {
        self.widths.push(width);
        DataType::Utf8
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        let text;
        (text, self.rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        text.trim()
    }

    fn take(&mut self, symbol: char) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(symbol)?;
        Some(())
    }
}

fn decimal(digits: usize, scale: usize) -> Option<DataType> {
    let is_valid = (1..=DECIMAL128_MAX_PRECISION.into()).contains(&digits) && scale <= digits;
    is_valid.then_some(DataType::Decimal128(digits as u8, scale as i8))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::parquet::spark_schema;

    fn any_type() -> impl Strategy<Value = DataType> {
        use DataType::*;
        let scalars = [Boolean, Int8, Int16, Int32, Int64, Float32, Float64, Utf8, Binary, Date32, Decimal128(9, 2)];
        let times = [timestamp(TimeUnit::Microsecond), Timestamp(TimeUnit::Microsecond, None)];
        prop::sample::select([&scalars[..], &times].concat()).prop_recursive(4, 16, 3, |inner| {
            let member = ("[a:`,<>é]{1,4}", inner.clone()).prop_map(|(name, it)| field(&name, it));
            prop_oneof![
                inner.clone().prop_map(list_of),
                (inner.clone(), inner).prop_map(|(key, value)| map_of(key, value)),
                prop::collection::vec(member, 1..3).prop_map(|fields| Struct(fields.into())),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_type_survives_sparks_json_and_hives_text(data_type in any_type(), cut: prop::sample::Index) {
            let text = text_of(&spark_schema::describe(&data_type));
            prop_assert_eq!(parse(&text).map(|(parsed, _)| parsed), Some(data_type.clone()));
            let start: String = text.chars().take(cut.index(text.chars().count())).collect();
            prop_assert!(!data_type.is_nested() || parse(&start).is_none());
        }
    }

    #[test]
    fn each_string_has_its_width() {
        let (_, widths) = parse("STRUCT<a b: CHAR(2), c:int, d:map<varchar(9), array<char(3)>>>").unwrap();
        assert_eq!(widths, [Some(2), None, Some(3)]);
        for text in ["uniontype<int,string>", "decimal(39,0)", "int>", "variant", &"array<".repeat(100_000)] {
            assert_eq!(parse(text), None);
        }
    }
}
