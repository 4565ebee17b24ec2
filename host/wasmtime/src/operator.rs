//! Operations that need database access alone.

use crate::bindings::calls::{ListArgs, Operation, Output};
use crate::driver::output;
use crate::{Backlog, Counts, Detail, Erased, Filter, NodeInfo, Page, Result, Store, Task};

/// Reaches the tasks of every owner. Never expose it to clients.
pub struct Operator<'a> {
    store: &'a Store,
}

impl<'a> Operator<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Up to `limit` matching tasks, newest first. `after` is the [`Page::next`] of the page before.
    pub async fn list(&self, filter: Filter, after: Option<String>, limit: u32) -> Result<Page> {
        output!(self.call(Operation::List(ListArgs { filter, after, limit })).await?, Page)
    }

    /// Counts matching tasks by status.
    pub async fn count(&self, filter: Filter) -> Result<Counts> {
        output!(self.call(Operation::Count(filter)).await?, Counts)
    }

    /// Everything stored about a task.
    pub async fn show(&self, id: &str) -> Result<Detail> {
        Ok(output!(self.call(Operation::Show(id.into())).await?, Detail)?.remove(0))
    }

    /// Like [`show`](Self::show), but quick whatever the task's size. Each value is cut to
    /// `max_bytes`, at most 64 KiB, and so may not be valid JSON. The trace and continuation are
    /// left out, and questions are only in [`Detail::exchanges`].
    pub async fn preview(&self, id: &str, max_bytes: u32) -> Result<Detail> {
        Ok(output!(self.call(Operation::Preview((id.into(), max_bytes))).await?, Detail)?.remove(0))
    }

    /// Cancels a task unless it has finished.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.store.link.run(Operation::CancelAny(id.into())).await
    }

    /// Deletes a task.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.store.link.run(Operation::DeleteAny(id.into())).await
    }

    /// Queues a new task with the call of one that did not succeed, and links the two. Retrying the
    /// same task again gives the same new one.
    pub async fn retry(&self, id: &str) -> Result<Task> {
        output!(self.call(Operation::Retry(id.into())).await?, Task)
    }

    /// Gives a service's unfinished tasks that no node holds to another, and returns how many.
    pub async fn move_tasks(&self, from: &str, to: &str) -> Result<u64> {
        output!(self.call(Operation::Move((from.into(), to.into()))).await?, Moved)
    }

    /// Deletes everything of one owner, and stops their running tools.
    pub async fn erase(&self, owner: &str) -> Result<Erased> {
        output!(self.call(Operation::Erase(owner.into())).await?, Erased)
    }

    /// Every node that has a lease, or had one and has not been cleared away yet.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        output!(self.call(Operation::Nodes).await?, Nodes)
    }

    /// The unfinished tasks, summed up by service and tool.
    pub async fn backlog(&self) -> Result<Vec<Backlog>> {
        output!(self.call(Operation::Backlog).await?, Backlog)
    }

    /// Builds the indexes that the upgrade of a large table leaves for later, without holding up
    /// calls. A long-lived node with the rights does this by itself.
    pub async fn upgrade(&self) -> Result<()> {
        self.store.link.run(Operation::Upgrade).await
    }

    /// Deletes every discarded task, and returns how many there were.
    pub async fn sweep(&self) -> Result<u64> {
        output!(self.call(Operation::Sweep).await?, Swept)
    }

    async fn call(&self, operation: Operation) -> Result<Output> {
        self.store.link.call(operation).await
    }
}
