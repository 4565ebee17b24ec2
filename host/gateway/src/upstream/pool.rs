//! The processes and sessions that each serve one caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use super::call::{Caller, Cause};
use super::connection::{Connection, Dialect};

/// How long a connection that holds its caller's state waits for the next request.
const IDLE: Duration = Duration::from_secs(30 * 60);
/// The same for one that is lent to a call at a time.
const IDLE_BETWEEN_CALLS: Duration = Duration::from_secs(60);
/// The most idle sessions. Busy ones are bounded by the limits on calls.
const MAX_IDLE_SESSIONS: usize = 256;

/// Requests with equal keys may use the same connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub caller: Caller,
    pub dialect: Dialect,
    /// What an older upstream was told that the client can do, where that tells clients apart.
    pub capabilities: Option<String>,
    /// Whether each call has the connection to itself.
    pub one_call_at_a_time: bool,
}

type Slot = Arc<OnceCell<Arc<Connection>>>;

struct Entry {
    /// Empty while the connection opens.
    slot: Slot,
    users: usize,
    /// Whether a call has it to itself.
    is_taken: bool,
    last_used: Instant,
}

impl Entry {
    fn has_ended(&self) -> bool {
        self.slot.get().is_some_and(|connection| connection.link.peer.ended.initialized())
    }
}

type Entries = HashMap<Key, Vec<Entry>>;

pub struct Pool {
    entries: Mutex<Entries>,
    /// The most connections at once. Sessions cost the gateway little, and have none by default.
    limit: Option<usize>,
}

/// A request's use of a connection in the pool.
pub struct Loan {
    pool: Arc<Pool>,
    key: Key,
    pub slot: Slot,
    is_exclusive: bool,
    /// Whether the upstream has finished with the request. If not, it may still be running it.
    pub is_finished: bool,
}

impl Pool {
    pub fn new(limit: Option<usize>) -> Arc<Self> {
        Arc::new(Self { entries: Mutex::default(), limit })
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().expect("nothing panics while it holds the pool")
    }

    pub fn has(&self, key: &Key) -> bool {
        self.entries().get(key).is_some_and(|entries| entries.iter().any(|it| !it.has_ended()))
    }

    /// The open connections whose keys pass a test.
    pub fn connections(&self, wanted: impl Fn(&Key) -> bool) -> Vec<Arc<Connection>> {
        let entries = self.entries();
        let entries =
            entries.iter().filter(|(key, _)| wanted(key)).flat_map(|(_, entries)| entries);
        entries.filter_map(|entry| entry.slot.get().cloned()).collect()
    }

    /// At the limit it refuses. A task then waits in the queue, where any node can take it.
    pub fn borrow(self: &Arc<Self>, key: Key, is_call: bool) -> Result<Loan, Cause> {
        let is_exclusive = is_call && key.one_call_at_a_time;
        let slot = self
            .take(&key, is_exclusive)
            .ok_or(Cause::NoProcessFree(self.limit.unwrap_or_default()))?;
        Ok(Loan { pool: self.clone(), key, slot, is_exclusive, is_finished: false })
    }

    fn take(&self, key: &Key, is_exclusive: bool) -> Option<Slot> {
        let mut all = self.entries();
        let is_usable = |entry: &&mut Entry| !(entry.has_ended() || is_exclusive && entry.is_taken);
        if let Some(entry) = all.get_mut(key).and_then(|entries| entries.iter_mut().find(is_usable))
        {
            entry.users += 1;
            entry.is_taken |= is_exclusive;
            return Some(entry.slot.clone());
        }
        retain(&mut all, |_, entry| entry.users > 0 || !entry.has_ended());
        let entries = || all.values().flatten();
        let is_full = match self.limit {
            Some(limit) => entries().count() >= limit,
            None => entries().filter(|entry| entry.users == 0).count() >= MAX_IDLE_SESSIONS,
        };
        if is_full {
            let evicted = least_needed(&all)?;
            retain(&mut all, |_, entry| !Arc::ptr_eq(&entry.slot, &evicted));
        }
        let slot = Slot::default();
        let entry = Entry {
            slot: slot.clone(),
            users: 1,
            is_taken: is_exclusive,
            last_used: Instant::now(),
        };
        all.entry(key.clone()).or_default().push(entry);
        Some(slot)
    }

    /// Ends a caller's connections, each once its requests have ended.
    pub fn remove(&self, caller: &Caller) {
        retain(&mut self.entries(), |key, _| key.caller != *caller);
    }

    /// Ends the connections that have been idle too long.
    pub async fn trim(&self) -> ! {
        loop {
            tokio::time::sleep(IDLE_BETWEEN_CALLS / 4).await;
            retain(&mut self.entries(), |key, entry| {
                let limit = if key.one_call_at_a_time { IDLE_BETWEEN_CALLS } else { IDLE };
                entry.users > 0 || entry.last_used.elapsed() < limit && !entry.has_ended()
            });
        }
    }
}

fn retain(all: &mut Entries, keep: impl Fn(&Key, &Entry) -> bool) {
    all.retain(|key, entries| {
        entries.retain(|entry| keep(key, entry));
        !entries.is_empty()
    });
}

/// The longest idle connection of the owner who has most, so that no owner can push out the others'.
fn least_needed(all: &Entries) -> Option<Slot> {
    let mut counts = HashMap::<&str, usize>::new();
    for (key, entries) in all {
        *counts.entry(&key.caller.owner).or_default() += entries.len();
    }
    let idle = all.iter().flat_map(|(key, entries)| entries.iter().map(move |entry| (key, entry)));
    let (_, entry) = idle.filter(|(_, entry)| entry.users == 0).max_by_key(|(key, entry)| {
        (counts[&*key.caller.owner], key.one_call_at_a_time, std::cmp::Reverse(entry.last_used))
    })?;
    Some(entry.slot.clone())
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut all = self.pool.entries();
        if let Some(entries) = all.get_mut(&self.key)
            && let Some(place) = entries.iter().position(|it| Arc::ptr_eq(&it.slot, &self.slot))
        {
            let entry = &mut entries[place];
            entry.users -= 1;
            entry.is_taken &= !self.is_exclusive;
            entry.last_used = Instant::now();
            let never_opened = entry.users == 0 && !entry.slot.initialized();
            // The next call would not be alone if a cancelled one were still running.
            if never_opened || self.is_exclusive && !self.is_finished {
                entries.remove(place);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(owner: &str, session: u64) -> Key {
        let caller = Caller { owner: owner.into(), session: Some(session) };
        Key { caller, dialect: Dialect::Older, capabilities: None, one_call_at_a_time: false }
    }

    #[test]
    fn an_owner_with_many_connections_pushes_out_only_their_own() {
        let pool = Pool::new(Some(3));
        for key in
            [key("quiet", 0)].into_iter().chain((1..10).map(|session| key("greedy", session)))
        {
            assert!(pool.take(&key, false).is_some());
            pool.entries().get_mut(&key).unwrap()[0].users = 0;
        }
        assert!(pool.has(&key("quiet", 0)) && pool.has(&key("greedy", 9)));
        assert_eq!(pool.entries().len(), 3);
    }
}
