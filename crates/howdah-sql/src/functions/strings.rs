//! Functions of text. Positions count characters, from 1.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array};
use datafusion::arrow::compute::kernels;
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::fault::{Outcome, bad_call, bad_value};
use super::scalar::{Row, Scalars};
use super::signature::Types;
use super::value::{Value, ok};
use crate::dialect::list_of;

pub(super) fn define(functions: &mut Scalars) {
    functions.add("upper ucase", "string -> string", |r| ok(r.text(0).to_uppercase()));
    functions.add("lower lcase", "string -> string", |r| ok(r.text(0).to_lowercase()));
    functions.add("initcap", "string -> string", |r| ok(r.text(0).split(' ').map(capitalized).join(" ")));
    functions.add_columnar("length len char_length character_length", "string|binary -> int", |it, _| lengths(&it[0]));
    functions.add("octet_length", "string|binary -> int", |r| ok(r.bytes(0).len()));
    functions.add("bit_length", "string|binary -> int", |r| ok(r.bytes(0).len() * 8));
    functions.add("ascii", "string -> int", |r| ok(r.text(0).chars().next().map_or(0, u32::from)));
    functions.add("char chr", "bigint -> string", |r| match r.int(0) {
        ..0 => ok(""),
        code => ok(char::from(code as u8).to_string()),
    });
    functions.add("reverse", "string|binary -> $0", |r| match r.get(0) {
        Value::Text(text) => ok(text.chars().rev().collect::<String>()),
        other => ok(other.bytes().iter().rev().copied().collect_vec()),
    });
    functions.add("repeat", "string, int -> string", |r| ok(r.text(0).repeat(copies(r.int(1), r.text(0).len())?)));
    functions.add("space", "int -> string", |r| ok(" ".repeat(copies(r.int(0), 1)?)));
    functions.add("replace", "string, string, string? -> string", |r| match r.text(1) {
        "" => ok(r.text(0)),
        old => ok(r.text(0).replace(old, r.text(2))),
    });
    functions.add("translate", "string, string, string -> string", |r| {
        let translated =
            |old| r.text(1).chars().position(|from| from == old).map_or(Some(old), |at| r.text(2).chars().nth(at));
        ok(r.text(0).chars().filter_map(translated).collect::<String>())
    });
    functions.add("levenshtein", "string, string, int? -> int", |r| {
        let distance = levenshtein(r.text(0), r.text(1)) as i64;
        ok(if distance > r.int_or(2, i64::MAX) { -1 } else { distance })
    });
    functions.add("soundex", "!string -> string", |r| ok(soundex(r.text(0))));
    functions.add("mask", "string, =string?, =string?, =string?, =string? -> string", mask).seeing_nulls();
    functions.add("current_timezone", "-> string", |r| ok(r.zone_name.clone()));
    define_joining(functions);
    define_cutting(functions);
    define_searching(functions);
}

fn define_joining(functions: &mut Scalars) {
    functions
        .add("concat", "string|binary... -> string", |r| ok(r.values.iter().map(Value::bytes).collect_vec().concat()))
        .typed(|types, _| binary_if_all(types, 0));
    functions
        .add("concat_ws", "string, any... -> string", |r| {
            let parts = r.values[1..].iter().flat_map(|part| match part {
                Value::List(parts) => &parts[..],
                part => std::slice::from_ref(part),
            });
            let parts = parts.filter(|part| !part.is_null()).map(Value::text);
            ok((!r.get(0).is_null()).then(|| parts.collect_vec().join(r.text(0))))
        })
        .seeing_nulls()
        .typed(|types, _| {
            for given in &mut types.arguments {
                *given = match &*given {
                    DataType::List(item) if !item.data_type().is_nested() => list_of(DataType::Utf8),
                    other if other.is_nested() => bad_call!("the arguments must be strings, or arrays of them"),
                    _ => DataType::Utf8,
                };
            }
            Ok(())
        });
    functions
        .add("elt", "int, string|binary, string|binary... -> string", |r| match r.int(0) {
            _ if r.get(0).is_null() => Ok(Value::Null),
            index if (1..r.values.len() as i64).contains(&index) => Ok(r.get(index as usize).clone()),
            index => bad_value!("the index {index} is not between 1 and {}", r.values.len() - 1),
        })
        .seeing_nulls()
        .typed(|types, _| binary_if_all(types, 1));
    for (name, is_left) in [("lpad", true), ("rpad", false)] {
        functions
            .add(name, "string|binary, int, string|binary? -> $0", move |r| {
                if r.kind(0) == &DataType::Binary {
                    return ok(padded(r.bytes(0), r.int(1), r.values.get(2).map_or(&[0][..], Value::bytes), is_left)?);
                }
                let (text, pad) = (r.text(0).chars().collect_vec(), r.text_or(2, " ").chars().collect_vec());
                ok(String::from_iter(padded(&text, r.int(1), &pad, is_left)?))
            })
            .typed(|types, _| {
                if types.arguments.contains(&DataType::Utf8) {
                    types.arguments.iter_mut().step_by(2).for_each(|given| *given = DataType::Utf8);
                    types.result = DataType::Utf8;
                }
                Ok(())
            });
    }
    functions
        .add("overlay", "string|binary, string|binary, int, int? -> $0", |r| {
            let length = Some(r.int_or(3, -1)).filter(|length| *length >= 0).unwrap_or(length(r.get(1)) as i64);
            let (before, after) = (substring(r.get(0), 1, r.int(2) - 1), substring(r.get(0), r.int(2) + length, ALL));
            ok([before.bytes(), r.bytes(1), after.bytes()].concat())
        })
        .typed(|types, _| match types.arguments[0] == types.arguments[1] {
            true => Ok(()),
            false => bad_call!("a string and binary data cannot be mixed"),
        });
}

const ALL: i64 = i32::MAX as i64;

fn define_cutting(functions: &mut Scalars) {
    functions.add("substring substr", "string|binary, int, int? -> $0", |r| {
        Ok(substring(r.get(0), r.int(1), r.int_or(2, ALL)))
    });
    functions.add("left", "string|binary, int -> $0", |r| Ok(substring(r.get(0), 1, r.int(1))));
    functions.add("right", "string, int -> string", |r| {
        Ok(substring(r.get(0), -r.int(1), if r.int(1) > 0 { ALL } else { 0 }))
    });
    functions
        .add("btrim", "string, string? -> string", |r| ok(r.text(0).trim_matches(|c| r.text_or(1, " ").contains(c))));
    // These take the characters first.
    for (name, is_start, is_end) in [("trim", true, true), ("ltrim", true, false), ("rtrim", false, true)] {
        functions.add(name, "string, string? -> string", move |r| {
            let (unwanted, text) = if r.values.len() == 2 { (r.text(0), r.text(1)) } else { (" ", r.text(0)) };
            let text = text.trim_start_matches(|c| is_start && unwanted.contains(c));
            ok(text.trim_end_matches(|c| is_end && unwanted.contains(c)))
        });
    }
    functions.add("substring_index", "string, string, int -> string", |r| {
        let (text, delimiter, count) = (r.text(0), r.text(1), r.int(2));
        // Occurrences may overlap.
        let mut found = text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(delimiter));
        ok(match count {
            _ if count == 0 || delimiter.is_empty() => "",
            1.. => found.nth(count as usize - 1).map_or(text, |at| &text[..at]),
            _ => found.nth_back(-count as usize - 1).map_or(text, |at| &text[at + delimiter.len()..]),
        })
    });
    functions.add("split_part", "string, string, int -> string", |r| {
        let parts = if r.text(1).is_empty() { vec![r.text(0)] } else { r.text(0).split(r.text(1)).collect() };
        ok(super::arrays::index_from_one(r.int(2), parts.len())?.map_or("", |index| parts[index]))
    });
}

fn define_searching(functions: &mut Scalars) {
    functions.add("instr strpos", "string, string -> int", |r| ok(locate(r.text(1), r.text(0), 1)));
    functions
        .add("locate position", "string, string, int? -> int", |r| match r.int_or(2, 1) {
            _ if r.values.get(2).is_some_and(Value::is_null) => ok(0),
            _ if r.get(0).is_null() || r.get(1).is_null() => Ok(Value::Null),
            start => ok(locate(r.text(0), r.text(1), start)),
        })
        .seeing_nulls();
    functions.add("find_in_set", "string, string -> int", |r| {
        ok(r.text(1).split(',').position(|item| item == r.text(0)).map_or(0, |index| index + 1))
    });
    const TWO: &str = "string|binary, string|binary -> boolean";
    functions.add("startswith", TWO, |r| ok(r.bytes(0).starts_with(r.bytes(1))));
    functions.add("endswith", TWO, |r| ok(r.bytes(0).ends_with(r.bytes(1))));
    functions.add("contains", TWO, |r| ok(memchr::memmem::find(r.bytes(0), r.bytes(1)).is_some()));
}

/// The arguments from `first` on, and the result, are binary if all of those are, and otherwise text.
fn binary_if_all(types: &mut Types, first: usize) -> Outcome<()> {
    let parts = &mut types.arguments[first..];
    if !parts.is_empty() && parts.iter().all(|given| given == &DataType::Binary) {
        types.result = DataType::Binary;
    }
    parts.fill(types.result.clone());
    Ok(())
}

/// How many copies to make of `bytes` bytes.
fn copies(count: i64, bytes: usize) -> Outcome<usize> {
    if count * bytes as i64 > ALL {
        bad_call!("the result would be longer than 2 GiB");
    }
    Ok(count.max(0) as usize)
}

fn length(value: &Value) -> usize {
    if let Value::Text(text) = value { text.chars().count() } else { value.bytes().len() }
}

fn lengths(values: &ArrayRef) -> Outcome<ArrayRef> {
    Ok(match values.as_string_opt::<i32>().filter(|texts| !texts.is_ascii()) {
        Some(texts) => Arc::new(Int32Array::from_iter(texts.iter().map(|text| Some(text?.chars().count() as i32)))),
        None => kernels::length::length(values)?,
    })
}

/// Where the character with this index from 0 starts, or else the end.
pub(super) fn byte_offset(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

/// A negative `position` counts from the end.
fn substring<'a>(value: &'a Value, position: i64, count: i64) -> Value<'a> {
    let start = if position < 0 { length(value) as i64 + position } else { (position - 1).max(0) };
    let Range { start, end } = start.max(0) as usize..(start + count).max(start).max(0) as usize;
    match value {
        Value::Text(text) => {
            let rest = &text[byte_offset(text, start)..];
            if end - start >= rest.len() { rest.into() } else { rest[..byte_offset(rest, end - start)].into() }
        }
        _ => value.bytes().get(start..end.min(value.bytes().len())).unwrap_or_default().into(),
    }
}

fn padded<T: Copy>(text: &[T], length: i64, pad: &[T], is_left: bool) -> Outcome<Vec<T>> {
    let length = length.max(0) as usize;
    let kept = text.iter().take(length);
    let padding = pad.iter().cycle().take(copies(length.saturating_sub(text.len()) as i64, size_of::<T>())?);
    Ok(if is_left { padding.chain(kept).copied().collect() } else { kept.chain(padding).copied().collect() })
}

fn locate(wanted: &str, text: &str, start: i64) -> usize {
    if start < 1 || wanted.is_empty() {
        return (start >= 1).into();
    }
    let rest = &text[byte_offset(text, start as usize - 1)..];
    rest.find(wanted).map_or(0, |at| start as usize + rest[..at].chars().count())
}

fn capitalized(word: &str) -> String {
    let Some(first) = word.chars().next() else { return String::new() };
    // A ligature has a title case of its own, and of a letter that becomes two only the first is a capital.
    let title = match first {
        'Ǆ'..='ǌ' => char::from_u32(0x1c5 + (u32::from(first) - 0x1c4) / 3 * 3).into_iter().collect(),
        'Ǳ'..='ǳ' => 'ǲ'.into(),
        'ა'..='ჿ' => first.into(),
        _ => {
            let mut upper = first.to_uppercase();
            upper.next().into_iter().chain(upper.flat_map(char::to_lowercase)).collect::<String>()
        }
    };
    title + &word.to_lowercase()[first.to_lowercase().map(char::len_utf8).sum()..]
}

fn levenshtein(from: &str, to: &str) -> usize {
    let mut costs = (0..=to.chars().count()).collect_vec();
    for old in from.chars() {
        let mut diagonal = costs[0];
        costs[0] += 1;
        for (index, new) in to.chars().enumerate() {
            let cost = (diagonal + usize::from(old != new)).min(costs[index] + 1).min(costs[index + 1] + 1);
            diagonal = std::mem::replace(&mut costs[index + 1], cost);
        }
    }
    costs[costs.len() - 1]
}

fn soundex(text: &str) -> String {
    // H and W, which are 7, do not part two letters of one sound as the vowels do.
    let sound = |letter: u8| match letter.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => b"01230127022455012623017202"[usize::from(letter - b'A')],
        _ => b'0',
    };
    let Some(first) = text.bytes().next().filter(u8::is_ascii_alphabetic) else { return text.into() };
    let sounds = text.bytes().enumerate().filter(|(at, letter)| *at == 0 || sound(*letter) != b'7');
    let sounds = sounds.map(|(_, letter)| sound(letter)).dedup().skip(1).filter(|sound| *sound != b'0');
    [first.to_ascii_uppercase()].into_iter().chain(sounds).chain(*b"000").take(4).map(char::from).collect()
}

fn mask(r: Row<'_>) -> Outcome<Value<'_>> {
    if r.values[1..].iter().any(|mask| !mask.is_null() && mask.text().chars().count() != 1) {
        bad_call!("each replacement must be one character, or NULL");
    }
    let masked = |c: char| {
        let (index, default) = match c {
            _ if c.is_uppercase() => (1, "X"),
            _ if c.is_lowercase() => (2, "x"),
            _ if c.is_numeric() => (3, "n"),
            _ => (4, ""),
        };
        r.text_or(index, default).chars().next().unwrap_or(c)
    };
    ok((!r.get(0).is_null()).then(|| r.text(0).chars().map(masked).collect::<String>()))
}
