//! A count that each owner must stay within, whatever the others do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

/// Clones share one quota.
#[derive(Clone)]
pub struct Quota {
    pub limit: usize,
    /// Only owners who use some are listed.
    used: Arc<Mutex<HashMap<Arc<str>, usize>>>,
}

/// A part of one owner's quota. Dropping it gives the part back.
pub struct Usage {
    quota: Quota,
    owner: Arc<str>,
    amount: usize,
}

impl Quota {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: Arc::default() }
    }

    fn used(&self) -> MutexGuard<'_, HashMap<Arc<str>, usize>> {
        self.used.lock().expect("nothing panics while it holds the counts")
    }

    pub fn is_used_up(&self, owner: &str) -> bool {
        self.used().get(owner).is_some_and(|used| *used >= self.limit)
    }

    pub fn try_take(&self, owner: &Arc<str>, amount: usize) -> Option<Usage> {
        let mut used = self.used();
        if used.get(owner).unwrap_or(&0) + amount > self.limit {
            return None;
        }
        *used.entry(owner.clone()).or_default() += amount;
        Some(Usage { quota: self.clone(), owner: owner.clone(), amount })
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        let mut used = self.quota.used();
        match used.get_mut(&self.owner) {
            Some(used) if *used > self.amount => *used -= self.amount,
            _ => _ = used.remove(&self.owner),
        }
    }
}
