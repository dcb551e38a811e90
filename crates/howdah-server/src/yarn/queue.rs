//! Whether an application could run in its queue, for `howdah doctor`.

use howdah_hadoop::Configuration;
use howdah_protocol::Result;

use super::manager::Manager;
use super::messages::QueueInfo;
use super::settings::{Settings, refused};

/// A queue that takes this user's applications.
#[derive(Clone, Debug)]
pub struct Queue {
    /// As the settings give it.
    pub name: String,
    /// How many NodeManagers are running.
    pub nodes: usize,
    /// The size of an executor's container.
    pub executor_mebibytes: i64,
    /// How far the queue is from its maximum, if its scheduler says.
    pub free_mebibytes: Option<i64>,
}

/// Asks the ResourceManager about the queue that `conf` names, and fails if an application could not run there.
pub async fn examine_queue(conf: &Configuration) -> Result<Queue> {
    let (settings, manager) = (Settings::read(conf)?, Manager::new(conf).await?);
    let name = settings.queue.clone();
    let (new, nodes, found, open) =
        tokio::try_join!(manager.new_application(), manager.nodes(), manager.queue(&name), manager.open_queues())?;
    let executor_mebibytes = settings.executor(new.largest)?.size().mebibytes;
    // Schedulers differ in whether they give a queue's whole path.
    let is_open = open.iter().any(|open| open.rsplit('.').next() == name.rsplit('.').next());
    let problem = match found {
        None => "does not exist",
        Some(queue) if queue.state != QueueInfo::RUNNING => "is stopped",
        Some(_) if !is_open => "is not open to you",
        Some(_) if nodes.is_empty() => return Err(refused("YARN has no running NodeManager")),
        Some(QueueInfo { statistics, by_partition, .. }) => {
            let most = by_partition.get("").and_then(|limits| limits.most);
            let free_mebibytes = most.zip(statistics).map(|(most, now)| (most.mebibytes - now.taken_mebibytes).max(0));
            return Ok(Queue { name, nodes: nodes.len(), executor_mebibytes, free_mebibytes });
        }
    };
    Err(refused(format!("the queue {name} {problem}; {}", manager.queue_advice().await)))
}
