//! Operations that need database access alone.

use crate::bindings::calls::{ListArgs, Operation, Output};
use crate::driver::output;
use crate::{Counts, Detail, Filter, Page, Result, Store};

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

    /// Cancels a task on behalf of its owner.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.store.cancel(&self.show(id).await?.owner, id).await
    }

    /// Deletes a task on behalf of its owner.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.store.delete(&self.show(id).await?.owner, id).await
    }

    /// Deletes every discarded task, and returns how many there were.
    pub async fn sweep(&self) -> Result<u64> {
        output!(self.call(Operation::Sweep).await?, Swept)
    }

    async fn call(&self, operation: Operation) -> Result<Output> {
        self.store.link.call(operation).await
    }
}
