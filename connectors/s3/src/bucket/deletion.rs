//! Deletes keys, a thousand at a time where the server can.

use std::collections::HashSet;

use howdah_hadoop::{FilePath, Result};
use http::Method;
use object_store::path::Path;

use super::{Bucket, run_all};
use crate::client::{Failure, Request, text};

const KEYS_PER_REQUEST: usize = 1000;

pub(super) fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl Bucket {
    /// Deletes the objects with exactly these keys. A missing one is no error.
    pub(crate) async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let is_many = keys.len() > 1 && self.settings().deletes_in_bulk;
        // Servers tidy odd keys in a bulk request, and XML cannot hold them all.
        let is_plain = |key: &String| key.trim() == key && Path::parse(key).is_ok_and(|path| path.as_ref() == key);
        let (in_bulk, mut singly): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| is_many && is_plain(key));
        let batches = in_bulk.chunks(KEYS_PER_REQUEST).map(|batch| self.delete_batch(batch)).collect();
        singly.extend(run_all(batches).await?.concat());
        run_all(singly.iter().map(|key| self.delete_key(key)).collect()).await.map(drop)
    }

    /// Sends one request and never repeats it, for a key that someone else may write as soon as it is free.
    pub(crate) async fn delete_once(&self, path: &FilePath) -> Result<()> {
        self.client.send_if_there(path, Request::to_file(Method::DELETE, path).only_once()).await.map(drop)
    }

    async fn delete_key(&self, key: &str) -> Result<()> {
        self.client.send_if_there(&self.root().join(key), Request::to_key(Method::DELETE, key)).await.map(drop)
    }

    /// Returns the keys that are left. A request for each will either succeed or say why not.
    async fn delete_batch(&self, keys: &[String]) -> Result<Vec<String>> {
        let objects: Vec<_> =
            keys.iter().map(|key| format!("<Object><Key>{}</Key></Object>", escape_xml(key))).collect();
        let body = format!(r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{}</Delete>"#, objects.concat());
        let request = Request::to_bucket(Method::POST).action("delete").header("content-type", "application/xml");
        let answer = match self.client.try_send(request.body(body)).await {
            Ok(answer) => answer,
            // Some servers have no such call.
            Err(Failure::Refused(refusal)) if !refusal.may_pass() => return Ok(keys.to_vec()),
            Err(failure) => return Err(self.client.explain(&self.root().join(&keys[0]), failure)),
        };
        let left = answer.xml(|result| {
            let deleted = result.children().filter(|entry| entry.tag_name().name() == "Deleted");
            let deleted: HashSet<_> = deleted.filter_map(|entry| text(entry, "Key")).collect();
            Some(keys.iter().filter(|key| !deleted.contains(key.as_str())).cloned().collect())
        });
        Ok(left.unwrap_or_else(|| keys.to_vec()))
    }
}
