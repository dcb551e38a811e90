//! Lists keys, by either version of S3's call.

use std::time::SystemTime;

use howdah_hadoop::{Error, FilePath, Result};
use http::Method;
use percent_encoding::percent_decode_str;

use super::{Bucket, prefix_of};
use crate::client::{Request, text};

/// An object as a listing names it. `key` is exact, with any trailing slash.
pub(crate) struct Object {
    pub key: String,
    pub length: u64,
    pub modified: SystemTime,
    pub etag: String,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub objects: Vec<Object>,
    /// Each ends with a slash.
    pub prefixes: Vec<String>,
}

/// How much of what lies below a prefix to list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Enough children to tell whether there is more than one.
    Glance,
    Children,
    Everything,
}

#[derive(PartialEq)]
enum Page {
    First,
    /// Version 2 goes on from a token.
    At(String),
    /// Version 1 goes on from a key. A server that knows no other version answers so whatever it is asked.
    After(String),
    End,
}

impl Bucket {
    pub(crate) async fn list(&self, dir: &FilePath, depth: Depth) -> Result<Listing> {
        let mut request =
            Request::to_bucket(Method::GET).query("encoding-type", "url").query("prefix", &prefix_of(dir));
        if depth != Depth::Everything {
            request = request.query("delimiter", "/");
        }
        if depth == Depth::Glance {
            request = request.query("max-keys", "2");
        }
        let (mut listing, mut page) = (Listing::default(), Page::First);
        while depth != Depth::Glance || listing.objects.len() + listing.prefixes.len() < 2 {
            let request = match &page {
                Page::First if self.settings().lists_by_version_1 => request.clone(),
                Page::First => request.clone().query("list-type", "2"),
                Page::At(token) => request.clone().query("list-type", "2").query("continuation-token", token),
                Page::After(key) => request.clone().query("marker", key),
                Page::End => break,
            };
            let next = self.client.send(dir, request).await?.xml(|root| read_page(root, &mut listing));
            page = next.filter(|next| *next != page).ok_or_else(|| {
                Error::invalid(format!(
                    "the answer of {} is not an S3 listing; check fs.s3a.endpoint and fs.s3a.list.version",
                    self.client.url()
                ))
            })?;
        }
        Ok(listing)
    }
}

/// Adds a page to `listing` and returns the next one; `None` if it is malformed.
fn read_page(page: roxmltree::Node, listing: &mut Listing) -> Option<Page> {
    if !page.tag_name().name().starts_with("ListBucket") {
        return None;
    }
    let is_escaped = text(page, "EncodingType") == Some("url");
    let decode = |key: &str| match is_escaped {
        true => percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => key.to_owned(),
    };
    for entry in page.children() {
        match entry.tag_name().name() {
            "CommonPrefixes" => listing.prefixes.push(decode(text(entry, "Prefix")?)),
            "Contents" => listing.objects.push(Object {
                key: decode(text(entry, "Key")?),
                length: text(entry, "Size")?.parse().ok()?,
                modified: chrono::DateTime::parse_from_rfc3339(text(entry, "LastModified")?).ok()?.into(),
                etag: text(entry, "ETag").unwrap_or_default().to_owned(),
            }),
            _ => {}
        }
    }
    if text(page, "IsTruncated") != Some("true") {
        return Some(Page::End);
    }
    if let Some(token) = text(page, "NextContinuationToken") {
        return Some(Page::At(token.to_owned()));
    }
    let last_key = listing.objects.last().map(|object| &object.key).max(listing.prefixes.last());
    text(page, "NextMarker").map(decode).or(last_key.cloned()).map(Page::After)
}
