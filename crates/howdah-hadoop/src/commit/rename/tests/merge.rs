//! Fails each request of a job that merges in turn.

use super::*;
use crate::Merge;

const BEFORE: [&str; 3] = ["d1/a=old", "d2/a=old", "top=old"];
const ADDED: [&str; 3] = ["d1/b=new", "d2/b=new", "d3/e/b=new"];

/// What each merge replaces, and the old files that it leaves.
const CASES: [(&[&str], &[&str]); 3] = [(&[], &BEFORE), (&["d1", "d3"], &["d2/a=old", "top=old"]), (&[""], &[])];

impl Site {
    async fn merge(&self, all: &FileSystems, replaced: &[&str]) -> Result<()> {
        let job = OutputJob::begin_merge(all, &self.path("out")).await?;
        match write(&job, all, &ADDED).await {
            Ok(files) => job.merge(files, Merge::replacing(replaced.iter().map(|it| it.to_string()))).await,
            Err(error) => job.abort().await.and(Err(error)),
        }
    }

    /// The files of `out` that are not hidden, without the ids of jobs.
    fn rows(&self) -> Vec<String> {
        let id = regex::Regex::new("-[0-9a-f]{32}").unwrap();
        let visible = self.files("out").into_iter().filter(|file| !file.starts_with(['.', '_']));
        visible.map(|file| id.replace(&file, "").into_owned()).collect()
    }

    /// A site whose driver was killed while it replaced `d1`, once `is_far_enough` held for its rows.
    async fn killed_in_a_merge(is_far_enough: fn(&[String]) -> bool) -> Self {
        // The requests before these only write and gather the files.
        for at in 20.. {
            let site = Self::with("out", &BEFORE);
            assert!(site.merge(&Faulty::new(Fault::Killed, at).file_systems(), &["d1"]).await.is_err());
            if is_far_enough(&site.rows()) {
                return site;
            }
        }
        unreachable!()
    }
}

fn merged(kept: &[&'static str]) -> Vec<&'static str> {
    let mut files = [kept, &ADDED].concat();
    files.sort();
    files
}

#[tokio::test]
async fn after_any_failed_request_a_merge_is_whole_or_absent() {
    for fault in [Fault::Before, Fault::After, Fault::Denied, Fault::Killed] {
        for (replaced, kept) in CASES {
            for at in 0.. {
                let (site, faulty) = (Site::with("out", &BEFORE), Faulty::new(fault, at));
                let outcome = site.merge(&faulty.file_systems(), replaced).await;
                let case = format!("{fault:?} at {at}, replacing {replaced:?}: {outcome:?}");
                let wanted = if outcome.is_ok() { merged(kept) } else { BEFORE.to_vec() };
                assert!(site.rows() == wanted || fault == Fault::Killed, "{case}: {:?}", site.rows());
                site.sweep("out", Duration::ZERO).await.unwrap();
                assert_eq!(site.rows(), wanted, "{case}");
                assert!(site.names("out").iter().all(|name| !name.starts_with('.')), "{case}");
                if !faulty.has_landed() {
                    assert!(outcome.is_ok() && at > 20, "{case}");
                    break;
                }
            }
        }
    }
}

#[tokio::test]
async fn the_undoing_of_a_merge_may_itself_be_killed_at_any_request() {
    let killed = Site::killed_in_a_merge(|rows| rows.len() == 5).await.files("");
    for at in 0.. {
        let site = Site::with("", &Vec::from_iter(killed.iter().map(String::as_str)));
        let (job, faulty) = (site.names("out/.howdah-commit").remove(0), Faulty::new(Fault::Killed, at));
        fs::create_dir_all(site.path(&format!("out/.howdah-commit/{job}/ready/d2")).path()).unwrap();
        let _ = OutputJob::sweep(&faulty.file_systems(), &site.path("out"), Duration::ZERO).await;
        site.sweep("out", Duration::ZERO).await.unwrap();
        assert_eq!(site.rows(), BEFORE, "at {at}");
        if !faulty.has_landed() {
            break;
        }
    }
}

#[tokio::test]
async fn a_reader_or_the_next_job_undoes_a_dead_merge_with_no_sweep() {
    let is_set_aside = |rows: &[String]| !rows.iter().any(|row| row.starts_with("d1"));
    let (read, rerun) = (Site::killed_in_a_merge(is_set_aside).await, Site::killed_in_a_merge(is_set_aside).await);
    let (all, out) = (healthy(), read.path("out"));
    tokio::try_join!(OutputJob::settle(&all, &out), rerun.merge(&all, &[])).unwrap();
    assert_eq!(read.rows(), BEFORE);
    assert_eq!(rerun.rows(), merged(&BEFORE));
}

#[tokio::test]
async fn undoing_a_merge_spares_what_another_program_wrote_since() {
    let site = Site::killed_in_a_merge(|rows| rows.len() == 5).await;
    fs::remove_dir_all(site.path("out/d1").path()).unwrap();
    site.add("out", &["d1/c=later"]);
    site.sweep("out", Duration::ZERO).await.unwrap();
    assert_eq!(site.rows(), ["d1/c=later", "d2/a=old", "top=old"]);

    let site = Site::killed_in_a_merge(|rows| !rows.iter().any(|row| row.starts_with("d1"))).await;
    site.add("out", &["d1/c=later"]);
    assert!(site.sweep("out", Duration::ZERO).await.unwrap_err().to_string().contains("has taken its place"));
    fs::remove_file(site.path("out/d1/c").path()).unwrap();
    site.sweep("out", Duration::ZERO).await.unwrap();
    assert_eq!(site.rows(), BEFORE);
}
