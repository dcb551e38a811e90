//! What a thread brings to the jobs that it starts: their group, their description, and ways to cancel them.

use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tokio_util::sync::CancellationToken;

thread_local! {
    pub(crate) static CALLER: RefCell<Caller> = RefCell::default();
}

/// A thread that runs an action for another takes a copy of that one's.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    /// Cancels the jobs of this thread alone, when it runs an action for a future that may be dropped.
    pub(super) cancel: CancellationToken,
    /// By the token of their context.
    labels: HashMap<u32, Labels>,
}

impl Caller {
    pub(crate) fn with_cancel(&self, cancel: CancellationToken) -> Self {
        Self { cancel, labels: self.labels.clone() }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub(crate) group: Option<String>,
    pub(crate) description: Option<String>,
}

impl Labels {
    /// Those of this thread's jobs in the context that has this token.
    pub(crate) fn current(context: u32) -> Self {
        CALLER.with_borrow(|caller| caller.labels.get(&context).cloned().unwrap_or_default())
    }

    pub(crate) fn set(self, context: u32) {
        CALLER.with_borrow_mut(|caller| caller.labels.insert(context, self));
    }
}

/// The groups that have jobs running.
#[derive(Default)]
pub(crate) struct Groups(Mutex<HashMap<String, Weak<CancellationToken>>>);

impl Groups {
    /// What cancels `group`, for as long as it is held.
    pub(super) fn join(&self, group: &str) -> Arc<CancellationToken> {
        let mut groups = self.0.lock();
        groups.get(group).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cancel = Arc::default();
            groups.retain(|_, cancel| cancel.strong_count() > 0);
            groups.insert(group.into(), Arc::downgrade(&cancel));
            cancel
        })
    }

    pub(crate) fn cancel(&self, group: &str) {
        let cancel = self.0.lock().remove(group);
        cancel.iter().filter_map(Weak::upgrade).for_each(|cancel| cancel.cancel());
    }
}
