//! Functions of regular expressions.

use std::ops::Range;

use fancy_regex::Captures;

use super::fault::{Outcome, bad_call};
use super::java_regex::JavaRegex;
use super::maps::map_from;
use super::scalar::{Row, Scalars};
use super::strings::byte_offset;
use super::value::{Value, ok};

pub(super) fn define(functions: &mut Scalars) {
    functions.add("rlike regexp regexp_like", "string, string -> boolean", |r| {
        ok(r.prepared(1, "", JavaRegex::new)?.is_match(r.text(0))?)
    });
    functions.add("regexp_replace", "string, string, string, =int? -> string", replace).typed(|_, constants| {
        match constants.get(3) {
            Some(Value::Int(..=0)) => bad_call!("the position must be at least 1"),
            _ => Ok(()),
        }
    });
    functions.add("regexp_extract", "string, string, int? -> string", |r| {
        ok(extract(r, r.int_or(2, 1), 1)?.pop().unwrap_or_default())
    });
    functions.add("regexp_extract_all", "string, string, int? -> array<string>", |r| {
        Ok(Value::from_iter(extract(r, r.int_or(2, 1), usize::MAX)?))
    });
    functions.add("regexp_substr", "string, string -> string", |r| {
        ok(extract(r, 0, 1)?.pop().filter(|found| !found.is_empty()))
    });
    functions.add("regexp_count", "string, string -> int", |r| ok(extract(r, 0, usize::MAX)?.len()));
    functions.add("regexp_instr", "string, string, int? -> int", |r| {
        let found = r.prepared(1, "", JavaRegex::new)?.matches(r.text(0))?.next().transpose()?;
        ok(found.map_or(0, |groups| r.text(0)[..whole(&groups).start].encode_utf16().count() + 1))
    });
    functions.add("split", "string, string, int? -> array<string>", |r| {
        Ok(Value::from_iter(split(r.text(0), &*r.prepared(1, "", JavaRegex::new)?, r.int(2), r.text(1).is_empty())?))
    });
    functions.add("str_to_map", "string, string?, string? -> map<string,string>", |r| {
        let (between_pairs, within_pair) = (r.prepared(1, ",", JavaRegex::new)?, r.prepared(2, ":", JavaRegex::new)?);
        let mut entries = Vec::new();
        for pair in split(r.text(0), &between_pairs, 0, r.text_or(1, ",").is_empty())? {
            let parts = split(pair, &within_pair, 2, false)?;
            entries.push((parts[0].into(), parts.get(1).copied().into()));
        }
        map_from(entries)
    });
}

fn whole(groups: &Captures) -> Range<usize> {
    groups.get(0).map_or(0..0, |all| all.range())
}

/// One group of each of the first `count` matches.
fn extract<'a>(r: Row<'a>, group: i64, count: usize) -> Outcome<Vec<&'a str>> {
    let (regex, mut found) = (r.prepared(1, "", JavaRegex::new)?, Vec::new());
    for groups in regex.matches(r.text(0))?.take(count) {
        if !(0..=regex.groups() as i64).contains(&group) {
            bad_call!("there is no group {group} in '{}'; group 0 is the whole match", r.text(1));
        }
        found.push(groups?.get(group as usize).map_or("", |group| group.as_str()));
    }
    Ok(found)
}

fn replace(r: Row<'_>) -> Outcome<Value<'_>> {
    let (text, regex, skipped) = (r.text(0), r.prepared(1, "", JavaRegex::new)?, r.int_or(3, 1) as usize - 1);
    let (start, mut replaced, mut copied) = (byte_offset(text, skipped), String::new(), 0);
    if skipped > 0 && start == text.len() {
        return ok(text);
    }
    let rest = &text[start..];
    replaced += &text[..start];
    for groups in regex.matches(rest)? {
        let groups = groups?;
        replaced += &rest[copied..whole(&groups).start];
        expand(r.text(2), &groups, &mut replaced)?;
        copied = whole(&groups).end;
    }
    ok(replaced + &rest[copied..])
}

/// In a replacement, `$1` and `${name}` are groups, and a backslash quotes the next character.
fn expand(replacement: &str, groups: &Captures, out: &mut String) -> Outcome<()> {
    let mut rest = replacement.chars().peekable();
    while let Some(next) = rest.next() {
        match (next, if matches!(next, '\\' | '$') { rest.next() } else { Some(next) }) {
            ('$', Some('{')) => {
                let name: String = rest.by_ref().take_while(|c| *c != '}').collect();
                let Some(group) = groups.name(&name) else { bad_call!("no group named {name} took part in the match") };
                *out += group.as_str();
            }
            ('$', Some(digit @ '0'..='9')) if (digit as usize - 48) < groups.len() => {
                let mut group = digit as usize - 48;
                while let Some(digit) =
                    rest.next_if(|c| c.is_ascii_digit() && group * 10 + (*c as usize - 48) < groups.len())
                {
                    group = group * 10 + (digit as usize - 48);
                }
                *out += groups.get(group).map_or("", |group| group.as_str());
            }
            ('$', _) | (_, None) => {
                bad_call!("in the replacement '{replacement}', a $ names no group or a \\ quotes nothing")
            }
            (_, Some(literal)) => out.push(literal),
        }
    }
    Ok(())
}

/// Cuts `text` into at most `limit` parts, if that is positive.
fn split<'a>(text: &'a str, regex: &JavaRegex, limit: i64, is_into_characters: bool) -> Outcome<Vec<&'a str>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for groups in regex.matches(text)? {
        let found = whole(&groups?);
        if parts.len() as i64 + 1 == limit || (is_into_characters && found.end == text.len()) {
            break;
        }
        if found.end > 0 {
            parts.push(&text[start..found.start]);
            start = found.end;
        }
    }
    parts.push(&text[start..]);
    Ok(parts)
}
