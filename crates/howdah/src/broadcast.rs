use crate::driver::Upload;
use crate::{Context, Data, Result};
use howdah_core::records::OrRaise;
use howdah_core::task::Task;
use howdah_core::wire::Payload;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A read-only value that each executor fetches once, however many tasks use it.
///
/// Hand it to a closure with a `_with` method. It is freed when the driver drops its last clone, those that RDDs
/// hold included.
///
/// ```
/// # use std::collections::HashMap;
/// let context = howdah::Context::local(2);
/// let names = context.broadcast(HashMap::from([(404, "not found".to_owned())]))?;
/// let named = context.parallelize([404], 1).map_with(names, |names, code| names.value()[&code].clone());
/// assert_eq!(named.collect()?, ["not found"]);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Broadcast<T> {
    payload: Payload,
    context: u64,
    #[serde(skip)]
    value: OnceLock<Arc<T>>,
    /// The driver's claim on the scheduler's copy.
    #[serde(skip)]
    upload: Option<Arc<Upload>>,
}

impl Context {
    /// Sends `value` to the cluster. Encoded, it may take up to 2 GiB.
    pub fn broadcast<T: Data>(&self, value: T) -> Result<Broadcast<T>> {
        let upload = self.driver.wait(self.driver.connect()?.upload(&value, 0))?;
        let (payload, context) = (upload.payload.clone(), self.driver.token);
        Ok(Broadcast { payload, context, value: Arc::new(value).into(), upload: Some(Arc::new(upload)) })
    }
}

impl<T: Data> Broadcast<T> {
    /// The value. On an executor, the first call must come from the task's own thread.
    pub fn value(&self) -> &T {
        self.value.get_or_init(|| match Task::current() {
            Some(task) => {
                task.check_owns("a broadcast", self.context);
                task.load(&self.payload).or_raise()
            }
            None => panic!("a broadcast was first read outside the task's own thread"),
        })
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        Self {
            payload: self.payload.clone(),
            context: self.context,
            value: self.value.clone(),
            upload: self.upload.clone(),
        }
    }
}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broadcast").finish_non_exhaustive()
    }
}
