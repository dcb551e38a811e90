//! Finds what a path or a glob stands for.

use super::listing::{Listing, below};
use super::pattern::{Fit, Pattern};
use crate::{Context, Result};
use howdah_core::classify;
use howdah_hadoop::{FilePath, FileStatus, FileSystems};

/// Local disk and HDFS take no longer name, and answer a question about one with an error.
const LONGEST_NAME: usize = 255;

impl Context {
    /// The files and folders that a path or a glob names, sorted, as `howdah cp` and `howdah ls` read it.
    ///
    /// A path that exists is taken literally. Hidden names match like any others, and what is inside a folder that
    /// matches is left out. It is an error if nothing matches.
    ///
    /// ```no_run
    /// for day in howdah::init()?.glob("hdfs:///logs/2026-*")? {
    ///     println!("{}", day.path);
    /// }
    /// # Ok::<(), howdah::Error>(())
    /// ```
    pub fn glob(&self, path: &str) -> Result<Vec<FileStatus>> {
        self.block_on(async {
            let (top, glob) = locate(self.file_systems(), path).await?;
            let Some(glob) = glob else { return Ok(vec![top]) };
            let fit = |entry: &FileStatus| glob.fit(below(&top.path, &entry.path), entry.is_dir);
            let store = self.file_systems().get(&top.path).await?;
            let mut listing = Listing::walk(&*store, &top.path, |_, entry| fit(entry) == Fit::Above, |_| false).await;
            if let Some((_, error)) = listing.unlisted.pop() {
                return Err(error.into());
            }
            listing.passed.retain(|entry| fit(entry) == Fit::Within);
            listing.passed.sort_by(|a, b| a.path.cmp(&b.path));
            if listing.passed.is_empty() { Err(no_match(path)) } else { Ok(listing.passed) }
        })
    }
}

/// What is at `text`. For a glob, that is the folder before its first wildcard, with the pattern for what is below.
pub(super) async fn locate(stores: &FileSystems, text: &str) -> Result<(FileStatus, Option<Pattern>)> {
    let literal = FilePath::parse(text, stores.configuration())?;
    let (store, glob) = (stores.get(&literal).await?, split(text));
    match store.status(&literal).await {
        Ok(Some(found)) => return Ok((found, None)),
        Err(_) if glob.is_some() && text.split('/').any(|name| name.len() > LONGEST_NAME) => {}
        missing => drop(missing?),
    }
    let Some((base, rest)) = glob else { return Err(classify::invalid(format_args!("{literal} does not exist"))) };
    let invalid = |error| classify::invalid(format_args!("{text} does not exist, and is not a valid glob: {error}"));
    let pattern = Pattern::new(&format!("/{rest}")).map_err(invalid)?;
    let base = FilePath::parse(&base, stores.configuration())?;
    let top = stores.get(&base).await?.status(&base).await?.filter(|it| it.is_dir);
    Ok((top.ok_or_else(|| no_match(text))?, Some(pattern)))
}

pub(super) fn no_match(glob: &str) -> crate::Error {
    classify::invalid(format_args!("{glob} matches nothing; put \\ before any of * ? [ {{ that is part of a name"))
}

/// The folder before the first wildcard, with its escapes undone, and the rest. `None` if there is no wildcard.
fn split(text: &str) -> Option<(String, &str)> {
    // The brackets of an IPv6 authority are no pattern.
    let start = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => scheme.len() + "://".len() + rest.find('/')?,
        _ => 0,
    };
    let (mut plain, mut cut) = (text[..start].to_owned(), None);
    let mut chars = text[start..].char_indices();
    loop {
        match chars.next()? {
            (_, '*' | '?' | '[' | '{') => break,
            (_, '\\') => plain.push(chars.next()?.1),
            (at, '/') => {
                plain.push('/');
                cut = Some((plain.len(), start + at + 1));
            }
            (_, other) => plain.push(other),
        }
    }
    Some(cut.map_or_else(|| (".".to_owned(), text), |(length, at)| (plain[..length].to_owned(), &text[at..])))
}
