//! Takes URLs apart as `java.net.URI` does: strictly, and without normalizing them.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::fault::{Outcome, bad_value};
use super::java_regex::JavaRegex;
use super::scalar::{Row, Scalars};
use super::value::{Value, ok};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');

static URL: LazyLock<Regex> = LazyLock::new(|| {
    let plain = r"%[0-9a-fA-F]{2}|[[:alnum:]_\-!.~'()*$&+,;=@]|[^\x00-\x9f\p{Z}]";
    let (segment, free) = (format!("(?:{plain}|:)"), format!(r"(?:{plain}|[:/?\[\]])"));
    let scheme = "[[:alpha:]][[:alnum:]+.-]*";
    let authority = format!(r"(?:{segment}*@)?\[[[:xdigit:]:.]+\](?::[0-9]*)?|{segment}*");
    let rooted = format!("(?://(?<authority>{authority}))?(?<path>(?:/{segment}*)*)");
    let relative = format!("(?<relative>(?:{plain})+(?:/{segment}*)*)");
    let hierarchical = format!(r"(?:(?:(?<scheme>{scheme}):)?{rooted}|{relative})(?:\?(?<query>{free}*))?");
    let opaque = format!(r"(?<opaque>{scheme}):(?:{segment}|[?\[\]]){free}*");
    Regex::new(&format!("^(?:{opaque}|{hierarchical})(?:#(?<fragment>{free}*))?$")).expect("the pattern is valid")
});

/// An authority of another form, such as a name with an underscore, has no host.
static SERVER: LazyLock<Regex> = LazyLock::new(|| {
    let (rest, octet) = ("(?:[[:alnum:]-]*[[:alnum:]])?", "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])");
    let name = format!(r"(?:[[:alnum:]]{rest}|(?:[[:alnum:]]{rest}\.)+[[:alpha:]]{rest})\.?");
    let pattern = format!(r"^(?:(?<user>[^@]*)@)?(?<host>\[.*\]|{octet}(?:\.{octet}){{3}}|{name})(?::[0-9]*)?$");
    Regex::new(&pattern).expect("the pattern is valid")
});

pub(super) fn define(functions: &mut Scalars) {
    functions.add("parse_url", "string, string, string? -> string", parse_url).with_try_form();
    functions.add("url_encode", "string -> string", |r| {
        ok(utf8_percent_encode(r.text(0), ESCAPED).to_string().replace(' ', "+"))
    });
    functions
        .add("url_decode", "string -> string", |r| {
            let is_escape =
                |rest: &str| rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            if !r.text(0).split('%').skip(1).all(is_escape) {
                bad_value!("'{}' has a % without two hexadecimal digits", r.text(0));
            }
            ok(percent_decode_str(&r.text(0).replace('+', " ")).decode_utf8_lossy().into_owned())
        })
        .with_try_form();
}

fn parse_url(r: Row<'_>) -> Outcome<Value<'_>> {
    if r.values.len() == 3 && r.text(1) != "QUERY" {
        return Ok(Value::Null);
    }
    let url = URL.captures(r.text(0));
    let part = |name| Some(url.as_ref()?.name(name)?.as_str());
    let lacks_path = part("path") == Some("") && part("authority").is_none_or(str::is_empty);
    let has_more = part("authority").is_some() && part("query").or(part("fragment")).is_some();
    if url.is_none() || (lacks_path && part("scheme").or(part("authority")).is_some() && !has_more) {
        bad_value!("'{}' is not a valid URL; try_parse_url gives NULL for it", r.text(0));
    }
    let of_server = |name| Some(SERVER.captures(part("authority")?)?.name(name)?.as_str());
    let path = part("path").or(part("relative"));
    match (r.text(1), part("query")) {
        ("PROTOCOL", _) => ok(part("scheme").or(part("opaque"))),
        ("AUTHORITY", _) => ok(part("authority").filter(|authority| !authority.is_empty())),
        ("USERINFO", _) => ok(of_server("user")),
        ("HOST", _) => ok(of_server("host")),
        ("PATH", _) | ("FILE", None) => ok(path),
        ("FILE", Some(query)) => ok(format!("{}?{query}", path.unwrap_or_default())),
        ("QUERY", Some(query)) if r.values.len() == 3 => {
            let pair = r.prepared(2, "", |key| JavaRegex::new(&format!("(&|^){key}=([^&]*)")))?;
            let found = pair.matches(query)?.next().transpose()?;
            ok(found.and_then(|groups| Some(groups.get(2)?.as_str())))
        }
        ("QUERY", query) => ok(query),
        ("REF", _) => ok(part("fragment")),
        _ => Ok(Value::Null),
    }
}
