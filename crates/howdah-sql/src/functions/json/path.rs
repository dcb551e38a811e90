//! The paths of `get_json_object`, such as `$.items[*].id`.

use super::tree::Json;

pub(super) struct Path(Vec<Step>);

enum Step {
    Key(String),
    Index(usize),
    Each,
}

/// How what is found is written.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A string has no quotes, and a single match no brackets.
    Bare,
    Quoted,
    /// Arrays give their elements.
    Flattened,
}

impl Path {
    /// A path that is not valid finds nothing.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut steps) = (text.trim_start().strip_prefix('$')?, Vec::new());
        while !rest.trim().is_empty() {
            rest = rest.trim_start();
            let step;
            (step, rest) = if let Some(after) = rest.strip_prefix("['") {
                let (key, after) = after.trim_start().split_once('\'').filter(|(key, _)| !key.is_empty())?;
                (Step::Key(key.into()), after.strip_prefix(']')?)
            } else if let Some(after) = rest.strip_prefix('[') {
                let (index, after) = after.split_once(']').filter(|(index, _)| !index.starts_with('+'))?;
                (if index == "*" { Step::Each } else { Step::Index(index.trim_start().parse().ok()?) }, after)
            } else {
                let after = rest.strip_prefix('.')?.trim_start();
                let (key, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
                (Step::Key(Some(key).filter(|key| !key.is_empty() && !key.starts_with('*'))?.into()), after)
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    pub(super) fn find(&self, json: &Json) -> Option<String> {
        let mut found = Vec::new();
        follow(json, &self.0, Style::Bare, &mut found).then(|| found.join(" "))
    }
}

/// Adds the text of what `steps` lead to, and says whether they led anywhere.
fn follow(json: &Json, steps: &[Step], style: Style, out: &mut Vec<String>) -> bool {
    let each = |items: &[Json], steps, style, out: &mut Vec<String>| {
        items.iter().filter(|item| follow(item, steps, style, out)).count()
    };
    let mut inner = Vec::new();
    let matches = match (json, steps) {
        (Json::Array(items), []) if style == Style::Flattened => return each(items, steps, style, out) > 0,
        (_, []) => {
            out.push(match json {
                Json::Text(text) if style == Style::Bare => text.to_string(),
                _ => json.to_string(),
            });
            return true;
        }
        (Json::Object(members), [Step::Key(wanted), rest @ ..]) => {
            let mut named = members.iter().filter(|(key, value)| key == wanted && !matches!(value, Json::Null));
            return named.any(|(_, value)| follow(value, rest, style, out));
        }
        (Json::Array(items), [Step::Index(index), rest @ ..]) => {
            let style = if matches!(rest, [Step::Each, ..]) { Style::Quoted } else { style };
            return items.get(*index).is_some_and(|item| follow(item, rest, style, out));
        }
        (Json::Array(items), [Step::Each, Step::Each, rest @ ..]) => each(items, rest, Style::Flattened, &mut inner),
        (Json::Array(items), [Step::Each, rest @ ..]) if style == Style::Quoted => each(items, rest, style, &mut inner),
        (Json::Array(items), [Step::Each, rest @ ..]) => {
            match each(items, rest, if style == Style::Bare { Style::Quoted } else { style }, &mut inner) {
                0 => return false,
                1 => {
                    out.push(inner.join(","));
                    return true;
                }
                several => several,
            }
        }
        _ => return false,
    };
    out.push(format!("[{}]", inner.join(",")));
    matches > 0
}
