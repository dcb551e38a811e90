//! Checks the YARN queue that jobs will run in.

use super::checklist::{Checklist, Problem, counted};
use howdah::{Context, Result};
use howdah_server::yarn::{Queue, examine_queue};
use std::time::Duration;

/// Returns whether an executor can be expected there soon.
pub(super) fn examine(context: &Context, limit: Duration, list: &mut Checklist) -> Result<bool> {
    list.heading("YARN")?;
    let examined = async { Result::<_>::Ok(tokio::time::timeout(limit, examine_queue(context.configuration())).await) };
    let problem = match context.block_on(examined)? {
        Ok(Ok(Queue { name, nodes, executor_mebibytes: needed, free_mebibytes: free })) => {
            let is_full = free.is_some_and(|free| free < needed);
            let room = free.map(|free| format!("room for {free} MiB, and ")).unwrap_or_default();
            let finding = format!("{room}{}; an executor takes {needed} MiB", counted(nodes, "node"));
            match is_full {
                true => list.warn(
                    &format!("the queue {name} is full: it has {finding}"),
                    "wait, choose another with howdah.yarn.queue, or lower howdah.executor.memory",
                ),
                false => list.pass(&format!("the queue {name} is open to you, and has {finding}")),
            }?;
            return Ok(!is_full);
        }
        Ok(Err(error)) => Problem::new(error, "correct that setting, or yarn-site.xml"),
        Err(_) => Problem::new(format_args!("no answer in {limit:?}"), "check that a ResourceManager is active"),
    };
    list.fail("the queue", &problem).map(|()| false)
}
