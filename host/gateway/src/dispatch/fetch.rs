//! Reads a task for a client. A large one stays in the database until its owner's share of memory
//! has room for it.

use crate::budget::SMALL;
use crate::request::Outlet;
use crate::wire::RpcError;
use mcp_durable::{Changes, Fetched, Store, Task};

/// What a reply adds to a task's contents, at most.
const ENVELOPE: u64 = 1024;
const UNCOUNTED: u64 = SMALL as u64 - ENVELOPE;

pub async fn get(store: &Store, owner: &str, id: &str, outlet: &Outlet) -> Result<Task, RpcError> {
    let mut room = UNCOUNTED;
    loop {
        match store.get_within(owner, id, room).await? {
            Fetched::Task(task) => return Ok(task),
            Fetched::TooLarge { bytes } => room = bytes,
        }
        Box::pin(outlet.ask_to_reserve((room + ENVELOPE) as usize)).await?;
    }
}

/// A watched task's next state. It waits for room as long as that takes, because the tool has run
/// and its client may have no other way to the result. Safe to cancel.
pub async fn next(changes: &mut Changes, outlet: &Outlet) -> mcp_durable::Result<Option<Task>> {
    outlet.release();
    let mut room = UNCOUNTED;
    loop {
        match changes.next_within(room).await? {
            None => return Ok(None),
            Some(Fetched::Task(task)) => return Ok(Some(task)),
            Some(Fetched::TooLarge { bytes }) => room = bytes,
        }
        Box::pin(outlet.reserve((room + ENVELOPE) as usize)).await;
    }
}
