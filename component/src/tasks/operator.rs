//! What an operator does to the tasks of any owner.

use super::create::WAITING;
use crate::bindings::types::{Detail, Erased, Task};
use crate::call::Call;
use crate::database::statements::{Erase, Move, Retry};
use crate::database::{Sending, Utf8};
use crate::error::{Error, ErrorKind, Result};
use crate::id::{Ids, TaskId};
use crate::node::hint::Hint;
use crate::settings::check_label;

/// Small enough that no statement holds its locks for long.
const BATCH: u64 = 1000;

impl Call {
    pub async fn show(&self, id: &str) -> Result<Detail> {
        let mut state = self.read(TaskId::parse(id)?, None).await?;
        self.explain_wait(&mut state).await?;
        self.detail(state).await
    }

    pub async fn retry(&self, id: &str) -> Result<Task> {
        let (node, id) = (&self.node, TaskId::parse(id)?);
        // This fails a task that is overdue, and finds out one that is missing.
        self.read(id, None).await?;
        let new_id = TaskId::parse(&Ids::default().next(&*node.platform))?;
        let statement = Retry { id, new_id, wait_reason: Utf8(WAITING.into()) };
        let Some(row) = node.database.run(statement, Sending::USUAL.serving(self.id)).await?.pop()
        else {
            let message =
                "only a task that failed, was cancelled or gave a tool error can be retried";
            return Err(Error::new(ErrorKind::Conflict, message));
        };
        node.hint(Hint::Ready);
        node.take_soon();
        Ok(self.read(row.retried_as, None).await?.into_task())
    }

    pub async fn move_tasks(&self, from: &str, to: &str) -> Result<u64> {
        check_label("the service", from)?;
        check_label("the service", to)?;
        if from == to {
            return Err(Error::invalid("tasks can only be moved to another service"));
        }
        let mut total = 0;
        loop {
            let statement = Move { from_service: from.into(), to_service: to.into(), most: BATCH };
            let moved = self.node.database.one(statement, self.scanning()).await?.moved;
            self.node.task_is_ready(to);
            total += moved;
            if moved < BATCH {
                return Ok(total);
            }
        }
    }

    pub async fn erase(&self, owner: &str) -> Result<Erased> {
        check_label("the owner", owner)?;
        let (node, mut erased) = (&self.node, Erased { tasks: 0, bytes: 0 });
        loop {
            let statement = Erase { owner: owner.into(), most: BATCH };
            let rows = node.database.run(statement, self.scanning()).await?;
            if rows.is_empty() {
                return Ok(erased);
            }
            for row in rows {
                erased.tasks += 1;
                erased.bytes += row.bytes;
                if row.unfinished {
                    node.wake(row.id);
                    node.hint(Hint::Changed(row.id));
                }
            }
        }
    }
}
