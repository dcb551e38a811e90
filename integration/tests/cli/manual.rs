//! The manual's links, and the messages that it quotes.

use howdah_integration::files_under;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = files_under(Path::new(ROOT).join(folder)).into_iter();
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn links(page: &Path) -> Vec<String> {
    let outside_code: String = prose(page).lines().flat_map(|line| line.split('`').step_by(2)).collect();
    outside_code.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned())).collect()
}

/// The names that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|char| char.is_alphanumeric() || "-_".contains(*char)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut pages = files("docs", "md");
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    let mut broken = Vec::new();
    for page in &pages {
        for link in links(page).iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            if !(target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|found| found == anchor))) {
                broken.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let listed = links(&Path::new(ROOT).join("README.md"));
    let pages = files("docs", "md").into_iter().map(|page| format!("docs/{}", page.file_name().unwrap().display()));
    let missing = Vec::from_iter(pages.filter(|page| !listed.contains(page)));
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_message_in_troubleshooting_is_in_the_code() {
    let sources = [files("crates", "rs"), files("connectors", "rs")].concat();
    let mut code = String::new();
    for source in sources.iter().filter(|file| !file.strip_prefix(ROOT).unwrap().to_str().unwrap().contains("/tests")) {
        // A long message goes on after a backslash and the next line's indent.
        code.extend(read_to_string(source).unwrap().split("\\\n").map(str::trim_start));
    }
    let page = prose(&Path::new(ROOT).join("docs/troubleshooting.md"));
    let rows = page.split("\n\n").filter(|table| table.starts_with("| The message has")).flat_map(str::lines);
    let quoted = Vec::from_iter(rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)));
    let unknown = Vec::from_iter(quoted.iter().filter(|words| !code.contains(**words)));
    assert!(!quoted.is_empty() && unknown.is_empty(), "{unknown:#?}");
}
