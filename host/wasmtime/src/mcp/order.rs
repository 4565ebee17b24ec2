//! Makes a replay see steps, sleeps and questions end in the order in which they first did.
//!
//! Endings are stored and given to the tool one at a time. One that was overtaken is stored with the
//! name of the ending just before it, and a replay holds it back until that one has been given.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::yield_now;

use super::RpcError;

/// Waits are counted in ticks, so that a stall of the whole process counts as only one.
const TICK: Duration = Duration::from_millis(250);

/// How long an ending keeps its turn while the tool does not poll its future.
const TICKS_TO_COLLECT: u32 = 4;

/// How long a replay may take to reach the ending that comes next.
const TICKS_TO_REACH: u32 = 80;

/// The order of the endings in a tool, or inside one of its steps.
#[derive(Default)]
pub(super) struct Order {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    open: BTreeMap<u64, Entry>,
    begun: u64,
    ended: HashSet<String>,
    last: Option<String>,
    writing: bool,
    /// The entry whose turn it is.
    due: Option<u64>,
    /// Whether any entry is stored and not yet given.
    behind: bool,
}

struct Entry {
    name: String,
    last_at_begin: Option<String>,
    stage: Stage,
}

enum Stage {
    Running,
    /// It waits to be stored. The lowest rank goes first.
    Finished {
        rank: u64,
    },
    Stored {
        after: Option<String>,
    },
}

/// A step, sleep or question that the tool has begun. Dropping it takes it out of the order.
pub(super) struct Place {
    order: Arc<Order>,
    id: u64,
}

impl Order {
    pub fn begin(self: &Arc<Self>, name: &str) -> Place {
        let mut state = self.state();
        state.begun += 1;
        let (id, last_at_begin) = (state.begun, state.last.clone());
        state.open.insert(id, Entry { name: name.into(), last_at_begin, stage: Stage::Running });
        Place { order: self.clone(), id }
    }

    pub fn is_open(&self, name: &str) -> bool {
        self.state().open.values().any(|entry| entry.name == name)
    }

    async fn until(&self, reached: impl Fn(&mut State) -> bool) -> Result<(), RpcError> {
        let mut ticks = 0;
        loop {
            let changed = self.changed.notified();
            if reached(&mut self.state()) {
                // The tool's other branches first begin whatever they can, which may come earlier.
                yield_now().await;
                if reached(&mut self.state()) {
                    return Ok(());
                }
            }
            ticks = if tokio::time::timeout(TICK, changed).await.is_ok() { 0 } else { ticks + 1 };
            if ticks >= TICKS_TO_COLLECT && self.change(State::pass_over) {
                ticks = 0;
            }
            if ticks >= TICKS_TO_REACH {
                self.state().check_reachable()?;
            }
        }
    }

    fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let before = (state.due, state.behind);
        let value = edit(&mut state);
        state.choose();
        if before != (state.due, state.behind) {
            self.changed.notify_waiters();
        }
        value
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// What is stored comes before anything new.
    fn choose(&mut self) {
        self.behind = self.open.values().any(|it| matches!(it.stage, Stage::Stored { .. }));
        let ready = self.open.iter().filter_map(|(id, entry)| match &entry.stage {
            Stage::Stored { after } if after.iter().all(|it| self.ended.contains(it)) => {
                Some((0, *id))
            }
            Stage::Finished { rank } if !self.behind => Some((*rank, *id)),
            _ => None,
        });
        self.due = ready.min().map(|(_, id)| id).filter(|_| !self.writing);
    }

    fn set(&mut self, id: u64, stage: Stage) {
        if let Some(entry) = self.open.get_mut(&id) {
            entry.stage = stage;
        }
    }

    fn end(&mut self, id: u64) {
        if let Some(Entry { name, .. }) = self.open.remove(&id) {
            self.ended.insert(name.clone());
            self.last = Some(name);
        }
    }

    /// Takes the turn from a future that the tool has put aside, which would block all the others.
    fn pass_over(&mut self) -> bool {
        let Some(id) = self.due else { return false };
        match self.open[&id].stage {
            Stage::Stored { .. } => self.end(id),
            _ => self.set(id, Stage::Running),
        }
        true
    }

    fn check_reachable(&self) -> Result<(), RpcError> {
        let missing = self.open.values().find_map(|entry| match &entry.stage {
            Stage::Stored { after: Some(after) } if !self.writing && !self.is_known(after) => {
                Some((&entry.name, after))
            }
            _ => None,
        });
        missing.map_or(Ok(()), |(name, after)| {
            Err(RpcError::internal(format!(
                "the replay went another way: {name:?} first ended after {after:?}, which it has not reached"
            )))
        })
    }

    fn is_known(&self, name: &str) -> bool {
        let is_stored = |it: &Entry| it.name == name && matches!(it.stage, Stage::Stored { .. });
        self.ended.contains(name) || self.open.values().any(is_stored)
    }
}

impl Place {
    /// Waits until no stored ending is left to give, so that a step which lost a `select!` is dropped
    /// again before its work starts.
    pub async fn caught_up(&self) -> Result<(), RpcError> {
        self.order.until(|state| !state.behind).await
    }

    /// Waits for the turn of an ending that is stored.
    pub async fn replay(&self, after: Option<String>) -> Result<(), RpcError> {
        self.order.change(|state| state.set(self.id, Stage::Stored { after }));
        self.give().await
    }

    /// Waits for the turn of a new ending, and stores it with the name of the one that it must follow.
    /// With `only_if_shared`, one that nothing ran beside is not stored.
    pub async fn record<Write>(
        &self,
        rank: u64,
        only_if_shared: bool,
        write: impl FnOnce(Option<String>) -> Write,
    ) -> Result<(), RpcError>
    where
        Write: Future<Output = Result<(), RpcError>> + Send + 'static,
    {
        let id = self.id;
        let after = loop {
            self.order.change(|state| state.set(id, Stage::Finished { rank }));
            let passed_over = |state: &State| matches!(state.open[&id].stage, Stage::Running);
            self.order.until(|state| state.due == Some(id) || passed_over(state)).await?;
            let turn = self.order.change(|state| {
                (state.due == Some(id)).then(|| {
                    let overtaken = state.last != state.open[&id].last_at_begin;
                    state.writing = !only_if_shared || overtaken || state.open.len() > 1;
                    let after = state.last.clone().filter(|_| overtaken);
                    if !state.writing {
                        state.end(id);
                    }
                    (state.writing, after)
                })
            });
            match turn {
                Some((true, after)) => break after,
                Some((false, _)) => return Ok(()),
                None => {}
            }
        };
        let (order, write) = (self.order.clone(), write(after));
        // Spawned, since the others wait for this write even if the tool stops polling it.
        let written = tokio::spawn(async move {
            let written = write.await;
            order.change(|state| {
                state.writing = false;
                state.set(id, Stage::Stored { after: None });
            });
            written
        });
        written.await.map_err(RpcError::internal)??;
        self.give().await
    }

    async fn give(&self) -> Result<(), RpcError> {
        let id = self.id;
        self.order.until(|state| state.due == Some(id) || !state.open.contains_key(&id)).await?;
        self.order.change(|state| state.end(id));
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.order.change(|state| state.open.remove(&self.id));
    }
}
