//! All that a commit will do, stored before it changes anything, so that anyone can finish it.
//!
//! Every step can be repeated. An old file is replaced by the new one of its name and never deleted first, so no
//! repeated or late request can delete a new file.

use std::collections::{BTreeMap, HashSet};

use futures::future::BoxFuture;
use howdah_hadoop::{Error, OutputTarget, PendingFile, Result};
use object_store::PutPayload;
use serde::{Deserialize, Serialize};

use super::output::{Output, is_merge, staging_name};
use super::stored::{Stored, Ticket};
use crate::bucket::{NewObject, key, run_all, same_etag};
use crate::client::upload_is_gone;

const SUCCESS: &str = OutputTarget::SUCCESS;

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    /// The job that made the plan. It is also the mark of the new `_SUCCESS`.
    job: String,
    new: BTreeMap<String, Ticket>,
    /// The ETag of each object that the commit replaces, by its exact key relative to the output.
    old: BTreeMap<String, String>,
}

impl Stored for Plan {
    fn version(&self) -> u32 {
        if is_merge(&self.job) { 3 } else { 2 }
    }
}

/// How a plan ended.
pub(super) enum Ending {
    Completed,
    /// S3 refused it for this reason, and the output is as it was before.
    Undone(Error),
    /// A new file is lost for this reason, and so is an old one.
    Broken(Error),
}

fn folders_above(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end])
}

impl Plan {
    pub(super) fn new(target: &OutputTarget, files: &[PendingFile], old: BTreeMap<String, String>) -> Result<Self> {
        let mut new = BTreeMap::new();
        for file in files {
            let ticket = Ticket::decode(&target.output().join(file.name()), file.ticket().as_bytes())?;
            new.insert(file.name().to_owned(), ticket);
        }
        Ok(Self { job: staging_name(target), new, old })
    }

    /// `None` once the plan has ended and been cleared away.
    pub(super) async fn load(output: &Output, job: &str) -> Result<Option<Self>> {
        let path = output.plan_of(job);
        let Some((_, json)) = output.bucket.get(&path).await? else { return Ok(None) };
        let plan = Self::decode(&path, &json)?;
        match plan.new.keys().find(|name| !output.path.join(name).starts_with(&output.path)) {
            Some(name) => Err(Error::invalid(format!("{path} names {name:?}, which is outside its output; delete it"))),
            None => Ok(Some(plan)),
        }
    }

    /// Fails if the plan would replace something and one of its uploads is gone.
    pub(super) async fn store(&self, output: &Output) -> Result<()> {
        if !self.old.is_empty()
            && !is_merge(&self.job)
            && let Some(name) = self.lost_file(output).await?
        {
            return Err(upload_is_gone(&output.path.join(name)));
        }
        let new = NewObject { is_bookkeeping: true, ..NewObject::default() };
        output.bucket.put(&output.plan_of(&self.job), self.encode()?.into(), new).await.map(drop)
    }

    /// Whether undoing the plan is safe even while some of its requests may still be on their way.
    pub(super) fn replaces_nothing(&self) -> bool {
        self.old.is_empty()
    }

    /// The keys of the plan and of its uploads' records.
    pub(super) fn own_keys(&self, output: &Output) -> HashSet<String> {
        let records = self.new.values().map(|ticket| output.staging_of(&self.job).join(&ticket.record));
        records.chain([output.plan_of(&self.job)]).map(|path| key(&path)).collect()
    }

    /// Publishes the new output. If S3 refuses that while the old one is still whole, the old one stays.
    pub(super) async fn carry_out(&self, output: &Output) -> Result<Ending> {
        match self.publish(output).await {
            Ok(()) => Ok(Ending::Completed),
            Err(error) if !error.is_retryable() && matches!(self.undo(output).await, Ok(true)) => {
                Ok(Ending::Undone(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Ends a plan that was stopped at any step.
    pub(super) async fn resume(mut self, output: &Output) -> Result<Ending> {
        // Whatever has happened to the output since it was complete is its owner's doing.
        if let Some(success) = output.bucket.head(&output.success()).await?
            && (success.mark.as_ref() == Some(&self.job) || !self.old.contains_key(SUCCESS))
        {
            return Ok(Ending::Completed);
        }
        if let Some(name) = self.lost_file(output).await? {
            let error = upload_is_gone(&output.path.join(name));
            return Ok(if self.undo(output).await? { Ending::Undone(error) } else { Ending::Broken(error) });
        }
        // A file that someone else has rewritten since is not ours to delete.
        let now = output.contents().await?.data;
        let is_kept = |name: &str| name == SUCCESS || self.new.contains_key(name);
        self.old.retain(|name, etag| is_kept(name) || now.get(name).is_none_or(|now| same_etag(now, etag)));
        self.carry_out(output).await
    }

    async fn publish(&self, output: &Output) -> Result<()> {
        if self.old.contains_key(SUCCESS) {
            output.delete(&[SUCCESS]).await?;
        }
        // Some servers cannot hold a file and a folder of one name.
        let new_folders: HashSet<&str> = self.new.keys().flat_map(|name| folders_above(name)).collect();
        let (mut in_the_way, mut unwanted) = (Vec::new(), Vec::new());
        for name in self.old.keys().map(String::as_str) {
            if new_folders.contains(name) || folders_above(name).any(|folder| self.new.contains_key(folder)) {
                in_the_way.push(name);
            } else if name != SUCCESS && !self.new.contains_key(name) {
                unwanted.push(name);
            }
        }
        output.delete(&in_the_way).await?;
        run_all(self.new.keys().map(|name| self.complete(output, name)).collect()).await?;
        self.finish(output, &unwanted).await
    }

    /// Publishes a merge, whose new files all have new names. Until `register` has run, it can be taken back.
    pub(super) async fn merge(&self, output: &Output, register: BoxFuture<'static, Result<()>>) -> Result<Ending> {
        let added = async {
            if self.old.contains_key(SUCCESS) {
                output.delete(&[SUCCESS]).await?;
            }
            run_all(self.new.keys().map(|name| self.complete(output, name)).collect()).await?;
            register.await
        };
        match added.await {
            Ok(()) => self.finish(output, &Vec::from_iter(self.old_data())).await.map(|()| Ending::Completed),
            Err(error) if self.take_back(output).await.is_ok() => Ok(Ending::Undone(error)),
            Err(error) => Err(error),
        }
    }

    /// Ends a merge that was stopped at any step. It is taken back unless its job may have begun to delete old files.
    pub(super) async fn resume_merge(self, output: &Output) -> Result<Ending> {
        if output.bucket.has_mark(&output.success(), &self.job).await? {
            return Ok(Ending::Completed);
        }
        let mut left = Vec::new();
        if self.old_data().next().is_some() {
            let now = output.contents().await?.data;
            left.extend(
                self.old_data().filter(|name| now.get(*name).is_some_and(|now| same_etag(now, &self.old[*name]))),
            );
            let unpublished = Vec::from_iter(self.new.keys().filter(|name| !now.contains_key(*name)));
            // New files are also missing if someone has deleted them since, and then their uploads have ended.
            let lost = run_all(unpublished.iter().map(|name| self.if_lost(output, name)).collect()).await?;
            let is_intact = left.len() == self.old_data().count();
            if unpublished.is_empty() || (!is_intact && lost.iter().all(Option::is_some)) {
                return self.finish(output, &left).await.map(|()| Ending::Completed);
            }
        }
        self.take_back(output).await.map(|()| Ending::Undone(Error::output_lost(&output.path)))
    }

    fn old_data(&self) -> impl Iterator<Item = &str> {
        self.old.keys().map(String::as_str).filter(|name| *name != SUCCESS)
    }

    async fn finish(&self, output: &Output, unwanted: &[&str]) -> Result<()> {
        output.delete(unwanted).await?;
        let new = NewObject { mark: Some(&self.job), is_bookkeeping: true, ..NewObject::default() };
        output.bucket.put(&output.success(), PutPayload::new(), new).await.map(drop)
    }

    /// Puts the output back as it was, if no old file is gone yet, and says whether it did.
    pub(super) async fn undo(&self, output: &Output) -> Result<bool> {
        let now = output.contents().await?.data;
        let is_intact = |name: &str, etag: &str| now.get(name).is_some_and(|now| same_etag(now, etag));
        if !self.old.iter().all(|(name, etag)| name == SUCCESS || is_intact(name, etag)) {
            return Ok(false);
        }
        self.take_back(output).await.map(|()| true)
    }

    async fn take_back(&self, output: &Output) -> Result<()> {
        // Uploads first: one that completed after its key was deleted would stay visible.
        run_all(self.new.iter().map(|(name, ticket)| output.abort_upload(name, &ticket.upload)).collect()).await?;
        if output.bucket.has_mark(&output.success(), &self.job).await? {
            output.delete(&[SUCCESS]).await?;
        }
        let added = self.new.keys().filter(|name| !self.old.contains_key(*name));
        let published = run_all(added.map(|name| self.if_published(output, name)).collect()).await?;
        let published: Vec<&str> = published.into_iter().flatten().collect();
        output.delete(&published).await?;
        if self.old.contains_key(SUCCESS) && output.bucket.head(&output.success()).await?.is_none() {
            let new = NewObject { is_bookkeeping: true, ..NewObject::default() };
            output.bucket.put(&output.success(), PutPayload::new(), new).await?;
        }
        Ok(())
    }

    async fn complete(&self, output: &Output, name: &str) -> Result<()> {
        let Ticket { record, upload, receipts } = &self.new[name];
        output.bucket.complete_upload(&output.path.join(name), upload, receipts, Some(record)).await
    }

    /// A new file that is neither published nor an open upload.
    async fn lost_file(&self, output: &Output) -> Result<Option<&str>> {
        let lost = run_all(self.new.keys().map(|name| self.if_lost(output, name)).collect()).await?;
        Ok(lost.into_iter().flatten().next())
    }

    async fn if_lost<'a>(&self, output: &Output, name: &'a str) -> Result<Option<&'a str>> {
        let Ticket { upload, receipts, .. } = &self.new[name];
        let has_ended = output.bucket.upload_has_ended(&output.path.join(name), upload, receipts).await?;
        Ok((has_ended && self.if_published(output, name).await?.is_none()).then_some(name))
    }

    async fn if_published<'a>(&self, output: &Output, name: &'a str) -> Result<Option<&'a str>> {
        Ok(output.bucket.has_mark(&output.path.join(name), &self.new[name].record).await?.then_some(name))
    }
}
