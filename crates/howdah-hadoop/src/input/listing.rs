//! Finds the files that input paths stand for.
//!
//! Every step handles all of its paths concurrently, and a file's status comes from its folder's listing.

use futures::{StreamExt, TryStreamExt, stream};

use super::InputFormat;
use super::glob::{self, Component, Glob};
use crate::{Configuration, Error, FilePath, FileStatus, FileSystems, OutputJob, OutputTarget, Result};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const OLD_RECURSIVE: &str = "mapred.input.dir.recursive";
const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
const PATH_FILTERS: [&str; 2] = ["mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class"];

const CONCURRENT_CALLS: usize = 32;
const MAX_PROBLEMS_SHOWN: usize = 10;

/// What one input path matched, or why it matched nothing.
type Matched = Result<Vec<FileStatus>, String>;

/// The files and folders that a comma list of globs matches.
pub async fn match_globs(fs: &FileSystems, paths: &str) -> Result<Vec<FileStatus>> {
    let pieces = glob::split_list(paths).into_iter().map(str::to_owned).collect();
    all_or_problems(concurrently(pieces, |text| match_piece(fs, text)).await?)
}

/// The path before the first wildcard of each glob in a comma list. All that it matches is at or below one of them.
pub fn glob_bases(conf: &Configuration, paths: &str) -> Result<Vec<FilePath>> {
    let globs = glob::split_list(paths).into_iter().flat_map(glob::parse).flatten();
    globs.map(|glob| FilePath::parse(&glob.base, conf)).collect()
}

/// The files and folders at exactly `paths`.
pub(super) async fn match_literals(fs: &FileSystems, paths: Vec<FilePath>) -> Result<Vec<FileStatus>> {
    let find = |path: FilePath| async move {
        let missing = format!("the input {path} does not exist");
        Ok(visible(status(fs, path.clone()).await?, &path.to_string(), missing))
    };
    all_or_problems(concurrently(paths, find).await?)
}

/// Replaces each folder among `matches` by its files, keeping the order.
pub(super) async fn files_of(
    fs: &FileSystems,
    matches: Vec<FileStatus>,
    format: &impl InputFormat,
) -> Result<Vec<FileStatus>> {
    let conf = fs.configuration();
    if let Some(key) = PATH_FILTERS.iter().find(|key| conf.get(key).is_some_and(|class| !class.is_empty())) {
        return Err(Error::setting(key, "Howdah cannot run a Java filter; unset it, and choose the files with a glob"));
    }
    let recursive = conf.get_bool(RECURSIVE)?.or(conf.get_bool(OLD_RECURSIVE)?).unwrap_or(false);
    let is_entered = |entry: &FileStatus| entry.is_dir && (recursive || format.enters_folder(entry.path.name()));
    let contents = |folder| visible_children(fs, folder, format);
    let mut entries = replace_folders(matches, is_folder, contents).await?;
    while entries.iter().any(is_entered) {
        entries = replace_folders(entries, is_entered, contents).await?;
    }
    if recursive {
        return Ok(entries);
    }
    if conf.get_bool(IGNORE_SUBFOLDERS)?.unwrap_or(false) {
        entries.retain(|entry| !entry.is_dir);
    } else {
        entries =
            replace_folders(entries, is_folder, |folder| file_for_folder(fs, folder, format.file_in_folder())).await?;
    }
    Ok(entries)
}

async fn match_piece(fs: &FileSystems, text: String) -> Result<Matched> {
    if text.is_empty() {
        return Ok(Err("an input path is empty; check for a stray comma".to_owned()));
    }
    let escape = "put \\ before any of * ? [ { , that is part of a name";
    let globs = match glob::parse(&text) {
        Ok(globs) => globs,
        Err(reason) => {
            // Refuses a URL with a password in it, which the message below would repeat.
            FilePath::parse(&text, fs.configuration())?;
            return Ok(Err(format!("the input {text} is not a valid pattern: {reason}; {escape}")));
        }
    };
    let missing = match &globs[..] {
        [glob] if glob.components.is_empty() => format!("the input {text} does not exist"),
        _ => format!("the input pattern {text} matches no file; {escape}"),
    };
    let mut found = concurrently(globs, |glob| walk(fs, glob)).await?.concat();
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(visible(found, &text, missing))
}

async fn walk(fs: &FileSystems, glob: Glob) -> Result<Vec<FileStatus>> {
    let mut found = status(fs, FilePath::parse(&glob.base, fs.configuration())?).await?;
    for component in &glob.components {
        let folders = found.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.path).collect();
        let step = |folder: FilePath| async move {
            match component {
                Component::Literal(name) => status(fs, folder.join(name)).await,
                Component::Pattern(pattern) => children(fs, folder, |name| pattern.is_match(name)).await,
            }
        };
        found = concurrently(folders, step).await?.into_iter().flatten().collect();
    }
    Ok(found)
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

fn visible(mut found: Vec<FileStatus>, input: &str, missing: String) -> Matched {
    if found.is_empty() {
        return Err(missing);
    }
    found.retain(|entry| !is_hidden(entry.path.name()));
    if found.is_empty() {
        return Err(format!("the input {input} is hidden: names that start with _ or . are never read; rename it"));
    }
    Ok(found)
}

fn all_or_problems(matched: Vec<Matched>) -> Result<Vec<FileStatus>> {
    let mut problems: Vec<_> = matched.iter().filter_map(|it| it.as_ref().err().cloned()).collect();
    if problems.is_empty() {
        return Ok(matched.into_iter().flatten().flatten().collect());
    }
    if problems.len() > MAX_PROBLEMS_SHOWN {
        let more = problems.drain(MAX_PROBLEMS_SHOWN..).len();
        problems.push(format!("and {more} more"));
    }
    Err(Error::invalid(problems.join("\n")))
}

async fn file_for_folder(fs: &FileSystems, folder: FilePath, name: Option<&str>) -> Result<Vec<FileStatus>> {
    let found = match name {
        Some(name) => status(fs, folder.join(name)).await?,
        None => Vec::new(),
    };
    if found.iter().any(|entry| !entry.is_dir) {
        return Ok(found);
    }
    Err(Error::invalid(format!(
        "the input holds the folder {folder}, which is not a file; to read subfolders, use a glob or set \
         {RECURSIVE}=true; to leave them out, set {IGNORE_SUBFOLDERS}=true"
    )))
}

async fn status(fs: &FileSystems, path: FilePath) -> Result<Vec<FileStatus>> {
    Ok(Vec::from_iter(fs.get(&path).await?.status(&path).await?))
}

/// The entries of `folder`, at a time when no job is merging files into it.
async fn list_settled(fs: &FileSystems, folder: &FilePath) -> Result<Vec<FileStatus>> {
    let store = fs.get(folder).await?;
    let entries = store.list(folder).await?;
    if !entries.iter().any(|entry| entry.path.name() == OutputTarget::MERGE_LOCK) {
        return Ok(entries);
    }
    OutputJob::settle(fs, folder).await?;
    store.list(folder).await
}

async fn children(fs: &FileSystems, folder: FilePath, wanted: impl Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
    let mut children = list_settled(fs, &folder).await?;
    children.retain(|child| wanted(child.path.name()));
    Ok(children)
}

async fn visible_children(fs: &FileSystems, folder: FilePath, format: &impl InputFormat) -> Result<Vec<FileStatus>> {
    let mut children = children(fs, folder, |_| true).await?;
    children.retain(|child| !is_hidden(child.path.name()) || (child.is_dir && format.enters_folder(child.path.name())));
    Ok(children)
}

fn is_folder(entry: &FileStatus) -> bool {
    entry.is_dir
}

async fn replace_folders<F: Future<Output = Result<Vec<FileStatus>>>>(
    entries: Vec<FileStatus>,
    is_replaced: impl Fn(&FileStatus) -> bool,
    contents: impl FnMut(FilePath) -> F,
) -> Result<Vec<FileStatus>> {
    let folders = entries.iter().filter(|entry| is_replaced(entry)).map(|entry| entry.path.clone()).collect();
    let mut contents = concurrently(folders, contents).await?.into_iter();
    let mut replaced = Vec::new();
    for entry in entries {
        match is_replaced(&entry) {
            true => replaced.extend(contents.next().unwrap_or_default()),
            false => replaced.push(entry),
        }
    }
    Ok(replaced)
}

async fn concurrently<T, U, F: Future<Output = Result<U>>>(items: Vec<T>, call: impl FnMut(T) -> F) -> Result<Vec<U>> {
    stream::iter(items).map(call).buffered(CONCURRENT_CALLS).try_collect().await
}
