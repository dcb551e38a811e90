//! Hadoop's syntax for input paths: a comma list of globs, each matched one path component at a time.

use regex::Regex;

/// Each alternative that holds a `/` is walked separately, and nested ones multiply.
const MAX_ALTERNATIVES: usize = 10_000;

/// A glob without alternatives that span directories.
#[derive(Debug)]
pub(super) struct Glob {
    /// The literal path before the first wildcard. All of the path if there is none.
    pub(super) base: String,
    pub(super) components: Vec<Component>,
}

#[derive(Debug, Clone)]
pub(super) enum Component {
    Literal(String),
    Pattern(Regex),
}

/// One of Hadoop's globs, for one name: `*`, `?`, `[a-z]`, `[!a]`, `{a,b}`, and `\` before any of those.
///
/// ```
/// let scratch = howdah_hadoop::input::NamePattern::new("*.{tmp,bin}")?;
/// assert!(scratch.matches("a.tmp") && !scratch.matches("a.txt"));
/// # Ok::<(), howdah_hadoop::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NamePattern(Component);

impl NamePattern {
    /// Reads `glob`, or says what is wrong with it.
    pub fn new(glob: &str) -> crate::Result<Self> {
        parse_component(glob).map(Self).map_err(crate::Error::invalid)
    }

    /// Multiplies out the braces in `path` that hold a `/`, so that each result can be cut into names at its slashes.
    pub fn expand(path: &str) -> crate::Result<Vec<String>> {
        alternatives(path).map_err(crate::Error::invalid)
    }

    /// Whether all of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        match &self.0 {
            Component::Literal(literal) => literal == name,
            Component::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

/// Cuts `text` at the commas outside braces.
#[doc(hidden)]
pub fn split_list(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c) in unescaped(text) {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => pieces.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// The globs that `text` stands for, or what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Vec<Glob>, String> {
    alternatives(text)?.iter().map(|text| parse_flat(text)).collect()
}

fn alternatives(text: &str) -> Result<Vec<String>, String> {
    let (mut flat, mut pending) = (Vec::new(), vec![text.to_owned()]);
    while let Some(text) = pending.pop() {
        match group_with_slash(&text) {
            Some((open, close)) => {
                let (before, after) = (&text[..open], &text[close + 1..]);
                pending.extend(split_list(&text[open + 1..close]).iter().map(|it| format!("{before}{it}{after}")));
            }
            None => flat.push(text),
        }
        if flat.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces stand for more than {MAX_ALTERNATIVES} paths"));
        }
    }
    Ok(flat)
}

/// The characters that no backslash escapes, with their positions.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let plain = !escaped && c != '\\';
        escaped = !escaped && c == '\\';
        plain
    })
}

/// The positions of the first outermost braces with a `/` between them.
fn group_with_slash(text: &str) -> Option<(usize, usize)> {
    let (mut open, mut depth) = (0, 0);
    for (at, c) in unescaped(text) {
        match (c, depth) {
            ('{', 0) => (open, depth) = (at, 1),
            ('{', _) => depth += 1,
            ('}', 1) if text[open..at].contains('/') => return Some((open, at)),
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn parse_flat(text: &str) -> Result<Glob, String> {
    // The brackets of an IPv6 authority are no pattern.
    let path_start = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
        _ => 0,
    };
    let mut glob = Glob { base: text[..path_start].to_owned(), components: Vec::new() };
    for piece in text[path_start..].split_inclusive('/') {
        let name = piece.trim_end_matches('/');
        match parse_component(name)? {
            Component::Literal(literal) if glob.components.is_empty() => {
                glob.base.extend([&literal, &piece[name.len()..]]);
            }
            Component::Literal(literal) if literal.is_empty() || literal == "." => {}
            component => glob.components.push(component),
        }
    }
    if glob.base.is_empty() {
        glob.base.push('.');
    }
    Ok(glob)
}

fn parse_component(glob: &str) -> Result<Component, String> {
    let (mut literal, mut regex) = (String::new(), String::from("(?s)^"));
    let (mut depth, mut in_set) = (0, false);
    let mut chars = glob.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            ']' if in_set => {
                in_set = false;
                regex.push(']');
            }
            '-' if in_set => regex.push('-'),
            '*' if !in_set => regex.push_str(".*"),
            '?' if !in_set => regex.push('.'),
            '[' if !in_set => {
                in_set = true;
                regex.push_str(if chars.next_if(|c| matches!(c, '!' | '^')).is_some() { "[^" } else { "[" });
            }
            '{' if !in_set => {
                depth += 1;
                regex.push_str("(?:");
            }
            ',' if !in_set && depth > 0 => regex.push('|'),
            '}' if !in_set && depth > 0 => {
                depth -= 1;
                regex.push(')');
            }
            _ => {
                let c = if c == '\\' { chars.next().ok_or("a \\ has nothing to escape")? } else { c };
                literal.push(c);
                regex.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
            }
        }
    }
    if in_set || depth > 0 {
        return Err(format!("a {} is not closed", if in_set { '[' } else { '{' }));
    }
    if !unescaped(glob).any(|(_, c)| matches!(c, '*' | '?' | '[' | '{')) {
        return Ok(Component::Literal(literal));
    }
    regex.push('$');
    Regex::new(&regex).map(Component::Pattern).map_err(|_| format!("{glob} has a bad set or is too complex"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(glob: &str, name: &str) -> bool {
        NamePattern::new(glob).unwrap().matches(name)
    }

    #[test]
    fn components_match_as_in_hadoop() {
        for (glob, yes, no) in [
            ("part-*", "part-\n1", "xpart-1"),
            ("a?c", "a数c", "ac"),
            ("[a-c]x", "bx", "-x"),
            ("[!a]", "b", "a"),
            ("[^a]", "^", "a"),
            ("[*&&]", "&", "a"),
            ("{a,b{c,d}}e", "bde", "be"),
            ("{a,}x", "x", "a"),
            (r"\*\[1\]", "*[1]", "a1"),
            ("a.b+(c)|$*", "a.b+(c)|$", "axbbc"),
            ("a},]*", "a},]", "a"),
        ] {
            assert!(matches(glob, yes) && !matches(glob, no), "{glob}");
        }
    }

    #[test]
    fn a_list_is_cut_only_at_bare_commas() {
        assert_eq!(split_list(r"a,{b,{c,d}},e\,f,"), ["a", "{b,{c,d}}", r"e\,f", ""]);
    }

    #[test]
    fn the_base_is_everything_before_the_first_wildcard() {
        for (text, base, components) in [
            ("hdfs://[::1]:8020/a/*/b/", "hdfs://[::1]:8020/a/", 2),
            ("s3a://bucket", "s3a://bucket", 0),
            ("*.txt", ".", 1),
            ("/*", "/", 1),
            (r"a/\[1\]", "a/[1]", 0),
        ] {
            let glob = parse(text).unwrap().remove(0);
            assert_eq!((glob.base.as_str(), glob.components.len()), (base, components));
        }
    }

    #[test]
    fn alternatives_may_span_directories() {
        let mut bases: Vec<_> = parse("/{a/b,c{/d,e}}/f").unwrap().into_iter().map(|glob| glob.base).collect();
        bases.sort();
        assert_eq!(bases, ["/a/b/f", "/c/d/f", "/ce/f"]);
    }

    #[test]
    fn malformed_globs_are_refused() {
        for text in ["a[b", "a{b,c", "a{b/c", "a\\", "[z-a]", "[]", &"{a/,b/}".repeat(40)] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
