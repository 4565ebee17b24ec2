//! What a task's owner can do, but for answering.

use super::change::Write;
use super::read::State;
use crate::bindings::calls::Owned;
use crate::bindings::sql::Value;
use crate::bindings::types::Task;
use crate::call::Call;
use crate::database::{Columns, Lane, Query};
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
    pub async fn get(&self, owned: &Owned) -> Result<Task> {
        let id = owned.id()?;
        self.after_writes(id).await;
        let mut state = self.read(id, Some(&owned.owner)).await?;
        if state.waiting_for.is_some() {
            Box::pin(self.explain_wait(&mut state)).await?;
        }
        if self.node.settings.drop_after_serve && state.is_finished() {
            // The result is in hand, so a failure to delete must not lose it.
            let _ = Box::pin(self.delete(owned)).await;
        }
        Ok(state.into_task())
    }

    pub async fn watch(&self, owned: &Owned, seen: u64) -> Result<Task> {
        let (id, owner) = (owned.id()?, Some(owned.owner.as_str()));
        let waiter = self.node.waiter(id, false);
        let mut state = self.read(id, owner).await?;
        self.leave_queue();
        let call = self.endless();
        while state.task.version <= seen && !state.is_finished() {
            self.node.check_active("wait for a task")?;
            if state.watched_here {
                waiter.changed(state.task.version, state.remaining_ms).await;
            } else {
                call.mark_watched(id).await?;
            }
            state = call.read(id, owner).await?;
            if state.task.version > seen {
                self.node.woke(state.task.updated_at);
            }
        }
        self.explain_wait(&mut state).await?;
        Ok(state.into_task())
    }

    pub async fn cancel(&self, owned: &Owned) -> Result<()> {
        let id = owned.id()?;
        let _turn = self.turn(id).await?;
        if let Write::Refused { .. } = self.write_as(Lane::Cancel, id, owned).await? {
            self.read(id, Some(&owned.owner)).await?;
        }
        Ok(())
    }

    pub async fn delete(&self, owned: &Owned) -> Result<()> {
        let id = owned.id()?;
        let _turn = self.turn(id).await?;
        match self.write_as(Lane::Delete, id, owned).await? {
            Write::Applied(_) | Write::Refused { doubt: true } => Ok(()),
            Write::Refused { doubt: false } => Err(Error::not_found()),
        }
    }

    /// Makes writers on other nodes send a hint for this task.
    pub(super) async fn mark_watched(&self, id: TaskId) -> Result<()> {
        let node = self.node.clone();
        let write = move |columns: &mut Columns| _ = columns.shared_text(&node.id).text(id);
        self.batch(Lane::Watch, id, 0, write).await.map(drop)
    }

    /// Says so in the status message when no node is there to run the task.
    pub(super) async fn explain_wait(&self, state: &mut State) -> Result<()> {
        let node = &self.node;
        let Some(service) = state.waiting_for.take() else { return Ok(()) };
        if node.is_accepting() && service == node.settings.service {
            return Ok(());
        }
        let query =
            Query::function(&node.database, "is_served", vec![Value::Text(service.clone())]);
        if !node.database.one(query.serving(self.id)).await?.next::<bool>()? {
            state.task.message = Some(format!(
                "Waiting for a node of the service {service:?}: no live node runs it."
            ));
        }
        Ok(())
    }

    async fn write_as(&self, lane: Lane, id: TaskId, owned: &Owned) -> Result<Write> {
        let owner = owned.owner.clone();
        self.write(lane, id, 0, move |columns| _ = columns.text(id).text(&owner)).await
    }
}
