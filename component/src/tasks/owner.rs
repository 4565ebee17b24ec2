//! What a task's owner can do, but for answering.

use super::change::Write;
use super::read::State;
use crate::bindings::calls::{Output, Owned};
use crate::bindings::types::{Cause, Status};
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Cancel, Delete, IsServed, Watch};
use crate::error::{Error, Result};
use crate::id::TaskId;
use crate::settings::check_label;

impl Owned {
    pub(crate) fn id(&self) -> Result<TaskId> {
        check_label("the owner", &self.owner)?;
        TaskId::parse(&self.task)
    }
}

impl Call {
    pub async fn get(&self, owned: &Owned, max_bytes: u64) -> Result<Output> {
        let id = owned.id()?;
        self.after_writes(id).await;
        let mut state = self.read_within(id, Some(&owned.owner), max_bytes).await?;
        if state.bytes > max_bytes {
            return Ok(Output::TooLarge(state.bytes));
        }
        if state.waiting_for.is_some() {
            Box::pin(self.explain_wait(&mut state)).await?;
        }
        if self.node.settings.drop_after_serve && state.is_finished() {
            // The result is in hand, so a failure to delete must not lose it.
            let _ = Box::pin(self.delete(id, Some(owned.owner.clone()))).await;
        }
        Ok(Output::Task(state.into_task()))
    }

    pub async fn watch(&self, owned: &Owned, seen: u64, max_bytes: u64) -> Result<Output> {
        let (id, owner) = (owned.id()?, Some(owned.owner.as_str()));
        let waiter = self.node.waiter(id, false);
        let mut state = self.read_within(id, owner, max_bytes).await?;
        self.leave_queue();
        let call = self.outlasting_outages();
        while state.task.version <= seen && !state.is_finished() {
            self.node.check_active("wait for a task")?;
            if state.watched_here {
                waiter.changed(state.task.version, state.remaining_ms).await;
            } else {
                call.mark_watched(id).await?;
            }
            state = call.read_within(id, owner, max_bytes).await?;
            if state.task.version > seen {
                self.node.woke(state.task.updated_at);
            }
        }
        if state.bytes > max_bytes {
            return Ok(Output::TooLarge(state.bytes));
        }
        self.explain_wait(&mut state).await?;
        Ok(Output::Task(state.into_task()))
    }

    /// With no owner, it is an operator who cancels.
    pub async fn cancel(&self, id: TaskId, owner: Option<String>) -> Result<()> {
        let _turn = self.turn(id).await?;
        let cause =
            if owner.is_some() { Cause::CancelledByOwner } else { Cause::CancelledByOperator };
        let statement = Cancel { id, owner: owner.clone() };
        match self.write_ending(id, 0, statement, (Status::Cancelled, Some(cause))).await? {
            Write::Applied(_) => self.node.wake(id),
            Write::Refused { .. } => drop(self.read_within(id, owner.as_deref(), 0).await?),
        }
        Ok(())
    }

    /// With no owner, it is an operator who deletes.
    pub async fn delete(&self, id: TaskId, owner: Option<String>) -> Result<()> {
        let _turn = self.turn(id).await?;
        if let Write::Refused { maybe_committed: false } =
            self.write(id, 0, Delete { id, owner }).await?
        {
            return Err(Error::not_found());
        }
        self.node.wake(id);
        Ok(())
    }

    /// Makes writers on other nodes send a hint for this task.
    pub(super) async fn mark_watched(&self, id: TaskId) -> Result<()> {
        self.batch(id, 0, Watch { id }).await.map(drop)
    }

    /// Says so in the status message when no node is there to run the task.
    pub(super) async fn explain_wait(&self, state: &mut State) -> Result<()> {
        let Some([service, tool]) = state.waiting_for.take() else { return Ok(()) };
        if self.node.takes(&service, &tool) {
            return Ok(());
        }
        let statement = IsServed { service: service.clone(), tool: tool.clone() };
        let served = self.node.database.one(statement, Sending::USUAL.serving(self.id)).await?;
        let lack = match (served.service_is_served, served.tool_is_served) {
            (_, true) => return Ok(()),
            (true, _) => format!("no live node has the tool {tool:?}"),
            (false, _) => "no live node runs it".into(),
        };
        state.task.message =
            Some(format!("Waiting for a node of the service {service:?}: {lack}."));
        Ok(())
    }
}
