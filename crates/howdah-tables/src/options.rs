//! The options of a statement, by Spark's names or DataFusion's, in any case. None is ever ignored.

use std::collections::BTreeMap;
use std::str::FromStr;

use howdah_hadoop::codec::Codec;

use crate::error::refuse;
use crate::{Kind, Result};

/// The options that nothing has taken yet.
pub(crate) struct Options {
    given: BTreeMap<String, String>,
    offered: Vec<&'static str>,
}

impl Options {
    pub(crate) fn new(given: &[(String, String)]) -> Self {
        let plain = |key: &str| key.strip_prefix("format.").unwrap_or(key).to_lowercase();
        Self { given: given.iter().map(|(key, value)| (plain(key), value.clone())).collect(), offered: Vec::new() }
    }

    /// The value of the option that has these names.
    pub(crate) fn text(&mut self, names: &[&'static str]) -> Result<Option<String>> {
        self.offered.push(names[0]);
        let values: Vec<_> = names.iter().filter_map(|name| self.given.remove(&name.to_lowercase())).collect();
        if values.iter().any(|value| *value != values[0]) {
            refuse!("the options {} mean the same, but have different values", names.join(" and "));
        }
        Ok(values.into_iter().next())
    }

    /// Text in which `\t`, `\n`, `\r` and `\u0001` may stand for their characters.
    pub(crate) fn separator(&mut self, names: &[&'static str]) -> Result<Option<String>> {
        match self.text(names)?.map(|text| unescape(&text)) {
            Some(text) if text.is_empty() => refuse!("the option {} cannot be empty", names[0]),
            text => Ok(text),
        }
    }

    /// One ASCII character, or `Some(None)` if the option turns it off.
    pub(crate) fn character(&mut self, name: &'static str) -> Result<Option<Option<u8>>> {
        match self.text(&[name])?.map(|text| unescape(&text)).as_deref().map(str::as_bytes) {
            None => Ok(None),
            Some([] | [0]) => Ok(Some(None)),
            Some(&[byte]) => Ok(Some(Some(byte))),
            Some(_) => refuse!("the option {name} must be one ASCII character"),
        }
    }

    pub(crate) fn flag(&mut self, names: &[&'static str]) -> Result<Option<bool>> {
        self.choice(names, &[("true", true), ("false", false)])
    }

    pub(crate) fn choice<T: Copy>(&mut self, names: &[&'static str], choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(names)? else { return Ok(None) };
        if let Some((_, value)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)) {
            return Ok(Some(*value));
        }
        let mut listed = choices.iter().map(|(name, _)| *name).collect::<Vec<_>>();
        let last = listed.pop().unwrap_or_default();
        let others = if listed.is_empty() { "only".to_owned() } else { format!("{} or", listed.join(", ")) };
        refuse!("the option {} takes {others} {last}, not {text:?}", names[0])
    }

    pub(crate) fn number<T: FromStr>(&mut self, name: &'static str) -> Result<Option<T>> {
        let Some(text) = self.text(&[name])? else { return Ok(None) };
        let Ok(number) = text.parse() else { refuse!("the option {name} takes a number from 0 up, not {text:?}") };
        Ok(Some(number))
    }

    /// The option `compression` of a format of text, where `Some(None)` asks for none.
    pub(crate) fn codec(&mut self) -> Result<Option<Option<Codec>>> {
        Ok(match self.text(&["compression", "codec"])?.map(|name| name.to_ascii_lowercase()).as_deref() {
            None => None,
            Some("uncompressed" | "none") => Some(None),
            Some(name) => Some(Some(name.parse()?)),
        })
    }

    /// Refuses an option that is left, without repeating its value: that may be a secret.
    pub(crate) fn finish(self, kind: Kind) -> Result<()> {
        let Some(key) = self.given.keys().next() else { return Ok(()) };
        refuse!(
            "{key} is not an option here, where {} takes {}; stores take their settings from HADOOP_CONF_DIR and -D",
            kind.name(),
            self.offered.join(", ")
        )
    }
}

fn unescape(text: &str) -> String {
    let coded = text.strip_prefix("\\u").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
    coded.map_or_else(|| text.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r"), String::from)
}
