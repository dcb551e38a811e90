//! Which types a function takes, and Spark's implicit casts to them.
//!
//! A signature is written as in `string|binary, int, int? -> $0`:
//!
//! | | |
//! |---|---|
//! | `a\|b` | Either, or else the first that the argument can be cast to |
//! | `a?`, `a...` | An optional argument, and any number of them |
//! | `!a`, `=a` | One that is not cast implicitly, and one that must be a constant |
//! | `number`, `integer`, `decimal`, `struct`, `any` | Any type of that kind |
//! | `T`, `K` | The common type of all arguments with this letter. It can be ordered, and text is not made a number |
//! | `V`, `W` | The common type, with neither condition |
//! | `$0`, `?` | As a result: the type that the first argument is cast to, and one that the function works out |

use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use itertools::Itertools;

use super::fault::{Outcome, bad_call};
use crate::dialect::{common_type, list_of, map_of, timestamp_type, type_name};

pub(super) const NTZ: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

#[derive(Clone, Debug)]
enum Pattern {
    Exactly(DataType),
    Number,
    Integer,
    Decimal,
    Struct,
    Any,
    Letter(char),
    Array(Box<Pattern>),
    Map(Box<Pattern>, Box<Pattern>),
    Argument(usize),
}

#[derive(Clone, Debug)]
struct Parameter {
    choices: Vec<Pattern>,
    is_cast: bool,
    is_constant: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Signature {
    text: &'static str,
    parameters: Vec<Parameter>,
    least: usize,
    repeats: bool,
    result: Pattern,
}

/// The types of a call, after its implicit casts.
#[derive(Clone, Debug)]
pub(super) struct Types {
    pub(super) arguments: Vec<DataType>,
    pub(super) result: DataType,
}

type Letters = Vec<(char, DataType)>;

impl Signature {
    pub(super) fn new(text: &'static str) -> Self {
        let (text, result) = text.split_once("->").map_or((text, "?"), |(text, result)| (text.trim(), result.trim()));
        let written = text.split(", ").filter(|parameter| !parameter.is_empty());
        let parameter = |text: &str| Parameter {
            choices: text.trim_matches(['!', '=', '?', '.']).split('|').map(Pattern::new).collect(),
            is_cast: !text.contains('!'),
            is_constant: text.contains('='),
        };
        let least = written.clone().filter(|parameter| !parameter.ends_with(['?', '.'])).count();
        let (parameters, repeats) = (written.map(parameter).collect(), text.ends_with('.'));
        Self { text, parameters, least, repeats, result: Pattern::new(result) }
    }

    fn parameter(&self, index: usize) -> &Parameter {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    pub(super) fn is_constant(&self, index: usize) -> bool {
        self.parameter(index).is_constant
    }

    fn apply(&self, given: &[DataType]) -> Option<Types> {
        if given.len() < self.least || (given.len() > self.parameters.len() && !self.repeats) {
            return None;
        }
        let (mut letters, mut chosen) = (Letters::new(), Vec::new());
        for (index, given) in given.iter().enumerate() {
            let Parameter { choices, is_cast, .. } = self.parameter(index);
            let fits = |is_cast| choices.iter().find(|choice| choice.fits(given, is_cast));
            let choice = fits(false).or_else(|| fits(*is_cast))?;
            choice.bind(given, &mut letters);
            chosen.push(choice);
        }
        let arguments = chosen.iter().zip(given).map(|(choice, given)| choice.instance(given, &letters));
        let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
        let result = match &self.result {
            Pattern::Argument(index) => arguments[*index].clone(),
            Pattern::Array(item) if matches!(**item, Pattern::Argument(0)) => list_of(arguments[0].clone()),
            _ => self.result.instance(&DataType::Null, &letters)?,
        };
        Some(Types { arguments, result })
    }

    /// The first of a function's forms that takes the `given` types.
    pub(super) fn choose<'a, F>(
        forms: &'a [F],
        signature: impl Fn(&F) -> &Self,
        given: &[DataType],
    ) -> Outcome<(&'a F, Types)> {
        if let Some(found) = forms.iter().find_map(|form| Some((form, signature(form).apply(given)?))) {
            return Ok(found);
        }
        let mut taken = forms.iter().map(|form| format!("({})", signature(form).text.replace(['!', '='], "")));
        bad_call!(
            "the types ({}) are not supported; it takes {}",
            given.iter().map(type_name).join(", "),
            taken.join(" or ")
        )
    }
}

impl Pattern {
    fn new(text: &str) -> Self {
        let inside = |prefix| text.strip_prefix(prefix)?.strip_suffix('>');
        if let Some(item) = inside("array<") {
            return Self::Array(Box::new(Self::new(item)));
        }
        if let Some((key, value)) = inside("map<").and_then(|parts| parts.split_once(',')) {
            return Self::Map(Box::new(Self::new(key)), Box::new(Self::new(value)));
        }
        Self::Exactly(match text {
            "number" => return Self::Number,
            "integer" => return Self::Integer,
            "decimal" => return Self::Decimal,
            "struct" => return Self::Struct,
            "any" | "?" => return Self::Any,
            "T" | "K" | "V" | "W" => return Self::Letter(text.as_bytes()[0].into()),
            "$0" | "$1" | "$2" => return Self::Argument(usize::from(text.as_bytes()[1] - b'0')),
            "void" => DataType::Null,
            "boolean" => DataType::Boolean,
            "tinyint" => DataType::Int8,
            "smallint" => DataType::Int16,
            "int" => DataType::Int32,
            "bigint" => DataType::Int64,
            "float" => DataType::Float32,
            "double" => DataType::Float64,
            "decimal(16,6)" => DataType::Decimal128(16, 6),
            "decimal(18,6)" => DataType::Decimal128(18, 6),
            "string" => DataType::Utf8,
            "binary" => DataType::Binary,
            "date" => DataType::Date32,
            "timestamp" => timestamp_type(),
            "timestamp_ntz" => NTZ,
            "year-month" => DataType::Interval(IntervalUnit::YearMonth),
            "day-time" => DataType::Duration(TimeUnit::Microsecond),
            "interval" => DataType::Interval(IntervalUnit::MonthDayNano),
            _ => unreachable!("{text} is no type of a signature"),
        })
    }

    fn fits(&self, given: &DataType, is_cast: bool) -> bool {
        let is_text = is_cast && given == &DataType::Utf8;
        match (self, given) {
            (_, DataType::Null) | (Self::Any | Self::Letter(_), _) | (Self::Struct, DataType::Struct(_)) => true,
            (Self::Exactly(NTZ), DataType::Timestamp(_, None)) => true,
            (Self::Exactly(wanted), _) => wanted == given || (is_cast && is_cast_implicitly(given, wanted)),
            (Self::Number, _) => given.is_numeric() || is_text,
            (Self::Integer, _) => given.is_integer(),
            (Self::Decimal, _) => given.is_decimal() || (is_cast && given.is_numeric()) || is_text,
            (Self::Array(item), DataType::List(given)) => item.fits(given.data_type(), is_cast),
            (Self::Map(..), DataType::Map(..)) => true,
            _ => false,
        }
    }

    fn bind(&self, given: &DataType, letters: &mut Letters) {
        match self {
            Self::Letter(letter) => letters.push((*letter, given.clone())),
            Self::Array(item) => item.bind(item_type(given), letters),
            Self::Map(key, value) => {
                let (given_key, given_value) = entry_types(given);
                key.bind(given_key, letters);
                value.bind(given_value, letters);
            }
            _ => {}
        }
    }

    fn instance(&self, given: &DataType, letters: &Letters) -> Option<DataType> {
        Some(match (self, given) {
            (Self::Exactly(wanted), _) => wanted.clone(),
            (Self::Number, DataType::Null | DataType::Utf8) => DataType::Float64,
            (Self::Integer, DataType::Null) => DataType::Int32,
            (Self::Decimal, _) => {
                let (precision, scale) = precision_and_scale(given);
                DataType::Decimal128(precision, scale)
            }
            (Self::Any, DataType::Timestamp(_, zone)) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            (Self::Letter(letter), _) => {
                let bound = letters.iter().filter(|(bound, given)| bound == letter && !given.is_null());
                let bound: Vec<_> = bound.map(|(_, given)| given.clone()).dedup().collect();
                let is_text = |given: &DataType| innermost(given) == &DataType::Utf8;
                let has_value = |given: &&DataType| !innermost(given).is_null();
                let is_comparable =
                    bound.iter().all(is_ordered) && bound.iter().filter(has_value).map(is_text).all_equal();
                match &bound[..] {
                    _ if matches!(letter, 'T' | 'K') && !is_comparable => return None,
                    [] => DataType::Null,
                    [only] => only.clone(),
                    several => common_type(several)?,
                }
            }
            (Self::Array(item), _) => list_of(item.instance(item_type(given), letters)?),
            (Self::Map(key, value), _) => {
                let (given_key, given_value) = entry_types(given);
                map_of(key.instance(given_key, letters)?, value.instance(given_value, letters)?)
            }
            _ => given.clone(),
        })
    }
}

fn is_cast_implicitly(from: &DataType, to: &DataType) -> bool {
    let is_time = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    match (from, to) {
        (DataType::Interval(IntervalUnit::MonthDayNano), _) | (_, DataType::Interval(IntervalUnit::MonthDayNano)) => {
            false
        }
        (DataType::Utf8, _) => true,
        (_, DataType::Utf8) => !from.is_nested(),
        _ => (from.is_numeric() && to.is_numeric()) || (is_time(from) && is_time(to)),
    }
}

fn innermost(data_type: &DataType) -> &DataType {
    if let DataType::List(item) = data_type { innermost(item.data_type()) } else { data_type }
}

fn is_ordered(data_type: &DataType) -> bool {
    match innermost(data_type) {
        DataType::Map(..) | DataType::Interval(IntervalUnit::MonthDayNano) => false,
        DataType::Struct(fields) => fields.iter().all(|field| is_ordered(field.data_type())),
        _ => true,
    }
}

/// Those of a decimal, or of the decimal that Spark casts another type to.
pub(super) fn precision_and_scale(data_type: &DataType) -> (u8, i8) {
    match data_type {
        DataType::Decimal128(precision, scale) => (*precision, *scale),
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (20, 0),
        DataType::Float32 => (14, 7),
        DataType::Float64 => (30, 15),
        _ => (38, 18),
    }
}

pub(super) fn item_type(list: &DataType) -> &DataType {
    if let DataType::List(item) = list { item.data_type() } else { &DataType::Null }
}

/// The types of the keys and values of a map, or of the two fields of a struct.
pub(super) fn entry_types(map: &DataType) -> (&DataType, &DataType) {
    match map {
        DataType::Map(entries, _) => entry_types(entries.data_type()),
        DataType::Struct(fields) if fields.len() == 2 => (fields[0].data_type(), fields[1].data_type()),
        _ => (&DataType::Null, &DataType::Null),
    }
}
