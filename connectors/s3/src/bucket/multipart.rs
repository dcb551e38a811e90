//! The requests of a multipart upload.

use howdah_hadoop::{Error, FilePath, Result};
use http::Method;
use md5::{Digest, Md5};
use object_store::PutPayload;

use super::deletion::escape_xml;
use super::objects::bare;
use super::{Bucket, NewObject, key};
use crate::client::{Failure, Request, text, upload_is_gone};

pub(crate) const MAX_PARTS: usize = 10_000;

/// Spaces after the document that completes an upload.
///
/// MinIO drops the parts' records before it publishes the object, and stops between the two if it sees the client hang
/// up, which loses the file. It looks for that only once it has read the whole body, and it never reads this far.
const UNREAD_PADDING: usize = 8 << 10;

/// The ETag that S3 gives an unencrypted object made of the parts with these ETags.
fn etag_of_parts(receipts: &[String]) -> Option<String> {
    let mut md5 = Md5::new();
    for receipt in receipts {
        md5.update(u128::from_str_radix(bare(receipt), 16).ok()?.to_be_bytes());
    }
    Some(format!("{:032x}-{}", u128::from_be_bytes(md5.finalize().into()), receipts.len()))
}

impl Bucket {
    /// Returns the upload's id. The object will have `mark`.
    pub(crate) async fn begin_upload(&self, path: &FilePath, mark: Option<&str>) -> Result<String> {
        let request = self.creating(Method::POST, path, NewObject { mark, ..NewObject::default() })?;
        let answer = self.client.send(path, request.query("uploads", "")).await?;
        let id = answer.xml(|result| text(result, "UploadId").map(String::from));
        id.ok_or_else(|| Error::other(format!("S3 gave no id to the upload of {path}")))
    }

    /// Returns the part's receipt.
    pub(crate) async fn put_part(
        &self,
        path: &FilePath,
        upload: &str,
        index: usize,
        data: PutPayload,
    ) -> Result<String> {
        if index >= MAX_PARTS {
            return Err(Error::limit(path, format!("S3 takes at most {MAX_PARTS} parts; raise fs.s3a.multipart.size")));
        }
        let request = self.keyed(Method::PUT, path).query("partNumber", &(index + 1).to_string());
        let answer = self.client.send(path, request.query("uploadId", upload).body(data)).await?;
        let receipt = answer.header("etag").map(String::from);
        receipt.ok_or_else(|| Error::other(format!("S3 gave no ETag for a part of {path}")))
    }

    /// Publishes the object. Doing so again is no error, if its ETag or the `mark` that it was begun with shows it.
    pub(crate) async fn complete_upload(
        &self,
        path: &FilePath,
        upload: &str,
        receipts: &[String],
        mark: Option<&str>,
    ) -> Result<()> {
        let empty_part;
        let receipts = if receipts.is_empty() {
            empty_part = [self.put_part(path, upload, 0, PutPayload::new()).await?];
            &empty_part
        } else {
            receipts
        };
        let mut body = String::from("<CompleteMultipartUpload>");
        for (number, receipt) in (1..).zip(receipts) {
            body += &format!("<Part><ETag>{}</ETag><PartNumber>{number}</PartNumber></Part>", escape_xml(receipt));
        }
        body += "</CompleteMultipartUpload>";
        body += &" ".repeat(UNREAD_PADDING);
        let request =
            self.keyed(Method::POST, path).query("uploadId", upload).header("content-type", "application/xml");
        if self.client.send_if_there(path, request.body(body)).await?.is_some() {
            return Ok(());
        }
        let etag = etag_of_parts(receipts);
        match self.head(path).await? {
            Some(head) if mark.is_some() && head.mark.as_deref() == mark => Ok(()),
            Some(head) if etag.as_deref() == Some(bare(&head.etag)) => Ok(()),
            _ => Err(upload_is_gone(path)),
        }
    }

    /// Ends an upload. One that has already ended is no error.
    pub(crate) async fn abort_upload(&self, path: &FilePath, upload: &str) -> Result<()> {
        let request = Request::to_file(Method::DELETE, path).query("uploadId", upload);
        self.client.send_if_there(path, request).await.map(drop)
    }

    /// The first thousand open uploads to `path`. Its own key sorts before any that it is a prefix of.
    pub(crate) async fn open_uploads(&self, path: &FilePath) -> Result<Vec<String>> {
        let key = key(path);
        let request = Request::to_bucket(Method::GET).query("prefix", &key).query("uploads", "");
        let ids = self.client.send(path, request).await?.xml(|result| {
            let uploads = result.children().filter(|upload| text(*upload, "Key") == Some(&key));
            Some(uploads.filter_map(|upload| Some(text(upload, "UploadId")?.to_owned())).collect())
        });
        ids.ok_or_else(|| Error::invalid(format!("cannot read the list of uploads to {path}")))
    }

    /// Whether S3 says that the upload has ended or lost its parts. A server that will not tell counts as having it.
    pub(crate) async fn upload_has_ended(&self, path: &FilePath, upload: &str, receipts: &[String]) -> Result<bool> {
        let request = Request::to_file(Method::GET, path).query("uploadId", upload).query("max-parts", "1");
        match self.client.try_send(request).await {
            Ok(answer) => {
                let is_empty = answer.xml(|parts| Some(parts.children().all(|part| part.tag_name().name() != "Part")));
                Ok(is_empty == Some(true) && !receipts.is_empty())
            }
            Err(Failure::Refused(refusal)) if !refusal.may_pass() => Ok(refusal.is_missing()),
            Err(failure) => Err(self.client.explain(path, failure)),
        }
    }
}
