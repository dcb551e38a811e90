//! Reads the properties of a `*-site.xml` file and of the files it includes.

use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Result};

/// Ends a file that includes itself.
const MAX_INCLUDE_DEPTH: usize = 16;

pub(super) struct Property {
    pub name: String,
    /// `None` for an empty `<value>`, which Hadoop ignores.
    pub value: Option<String>,
    pub is_final: bool,
}

pub(super) fn read(file: &Path) -> Result<Vec<Property>> {
    let mut properties = Vec::new();
    read_into(file, 0, &mut properties)?;
    Ok(properties)
}

fn read_into(file: &Path, depth: usize, properties: &mut Vec<Property>) -> Result<()> {
    let malformed = |reason: String| Error::setting(file.display(), reason);
    if depth > MAX_INCLUDE_DEPTH {
        return Err(malformed(format!("includes are nested over {MAX_INCLUDE_DEPTH} deep; does it include itself?")));
    }
    let bytes = std::fs::read(file).map_err(|error| Error::io("read", file.display(), error))?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Ok(());
    }
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| malformed(format!("not well-formed XML: {error}")))?;
    let root = document.root_element();
    if !matches!(root.tag_name().name(), "configuration" | "property") {
        return Err(malformed(format!("its top element is <{}>, not <configuration>", root.tag_name().name())));
    }
    visit(root, file, depth, properties)
}

fn visit(node: Node, file: &Path, depth: usize, properties: &mut Vec<Property>) -> Result<()> {
    match node.tag_name().name() {
        "configuration" | "fallback" => node.children().try_for_each(|child| visit(child, file, depth, properties)),
        "property" => {
            if let Some(name) = field(node, "name") {
                let value = field(node, "value");
                if value.as_ref().is_some_and(|value| value.contains(char::REPLACEMENT_CHARACTER)) {
                    return Err(Error::setting(
                        file.display(),
                        format!("the value of {name} is not UTF-8; save the file as UTF-8"),
                    ));
                }
                let is_final = field(node, "final").is_some_and(|text| text.trim() == "true");
                properties.push(Property { name: name.trim().to_owned(), value, is_final });
            }
            Ok(())
        }
        "include" => {
            let included = included_file(node, file)?;
            if included.exists() {
                return read_into(&included, depth + 1, properties);
            }
            match node.children().find(|child| child.tag_name().name() == "fallback") {
                Some(fallback) => visit(fallback, file, depth, properties),
                None => Err(Error::setting(
                    file.display(),
                    format!("it includes {}, which does not exist", included.display()),
                )),
            }
        }
        _ => Ok(()),
    }
}

/// A property's field, given as a child element or, in Hadoop's short form, as an attribute.
fn field(property: Node, name: &str) -> Option<String> {
    let text = match property.children().rfind(|child| child.tag_name().name() == name) {
        Some(element) => element.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
        None => property.attribute(name)?.to_owned(),
    };
    Some(text).filter(|text: &String| !text.is_empty())
}

fn included_file(include: Node, file: &Path) -> Result<PathBuf> {
    let href =
        include.attribute("href").ok_or_else(|| Error::setting(file.display(), "an <xi:include> has no href"))?;
    let local = href.strip_prefix("file://").or(href.strip_prefix("file:")).unwrap_or(href);
    if local.contains("://") {
        return Err(Error::setting(
            file.display(),
            format!("it includes {href}, but only local files can be included"),
        ));
    }
    Ok(file.parent().unwrap_or(Path::new("")).join(local))
}
