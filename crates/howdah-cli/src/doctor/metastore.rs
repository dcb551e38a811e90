//! Checks that the Hive metastore, if one is set, answers this user.

use super::checklist::{Checklist, Problem, counted};
use howdah::hadoop::Error;
use howdah::{Context, Result};
use howdah_hive::Metastore;
use std::time::Duration;

pub(super) fn examine(context: &Context, limit: Duration, list: &mut Checklist) -> Result<()> {
    let metastore = match Metastore::configured(context.configuration()) {
        Ok(Some(metastore)) => metastore,
        Ok(None) => return Ok(()),
        Err(error) => return list.fail("the Hive metastore", &Problem::new(error, "correct that setting or file")),
    };
    let source = metastore.site_file().map(|file| format!(", with {}", file.display())).unwrap_or_default();
    let asked = async { Result::<_>::Ok(tokio::time::timeout(limit, metastore.databases()).await) };
    let reach = "start it, or correct hive.metastore.uris; an empty value turns it off";
    let outcome = match context.block_on(asked)? {
        Ok(Ok(databases)) => Ok(format!("{}{source}", counted(databases.len(), "database"))),
        Ok(Err(error @ Error::Denied { .. })) => {
            Err(Problem::new(error, "run kinit, and check hive.metastore.kerberos.principal"))
        }
        Ok(Err(error)) => Err(Problem::new(error, reach)),
        Err(_) => Err(Problem::new(format_args!("no answer in {limit:?}"), reach)),
    };
    list.record(&metastore.to_string(), &outcome)
}
