//! Gives a task that has left the queue to whoever will run it.

use super::create::new_task;
use super::settle::Loss;
use crate::bindings::calls::Signal;
use crate::bindings::types::{Cause, Detail, Task};
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Resume, TakeRow};
use crate::error::Result;
use crate::id::TaskId;

impl Call {
    /// For a task that the table has given to this node. `taken` is the row that did so, unless the
    /// task may have changed since.
    pub async fn hand_to_host(
        &self,
        id: TaskId,
        attempt: u32,
        taken: Option<TakeRow>,
    ) -> Result<()> {
        let (detail, remaining_ms) = match taken.and_then(|row| self.first_run(id, row)) {
            Some(run) => run,
            None => {
                let state = Box::pin(self.check_claim(id, attempt)).await?;
                if state.task.version == 1 {
                    // It was never taken, so it is held by its create, whose caller got an error.
                    return Box::pin(self.settle(id, attempt, Loss::Unconfirmed)).await;
                }
                let remaining_ms = state.remaining_ms;
                let detail = Box::pin(self.detail(state)).await?;
                if Box::pin(self.fail_if_step_was_cut_short(id, &detail)).await? {
                    return Ok(());
                }
                (detail, remaining_ms)
            }
        };
        if !self.node.is_accepting() {
            return Box::pin(self.settle(id, attempt, Loss::Unstarted)).await;
        }
        if self.node.announce(id, attempt, remaining_ms) {
            self.node.signal(Signal::Run(detail));
        }
        Ok(())
    }

    /// Takes a task as a detached one, for a caller that cannot hold it.
    pub async fn resume(&self, wanted: Option<String>) -> Result<Vec<Detail>> {
        let node = &self.node;
        wanted.as_deref().map(TaskId::parse).transpose()?;
        // After a lost reply, a second try would hide that a task may have been taken.
        let how = Sending::ONCE.serving(self.id);
        while let Some(row) = node.database.run(Resume { wanted: wanted.clone() }, how).await?.pop()
        {
            node.tell_watchers(row.id, u64::MAX, row.watcher.as_deref());
            let detail = self.detail(self.read(row.id, None).await?).await?;
            if !self.fail_if_step_was_cut_short(row.id, &detail).await? {
                return Ok(vec![detail]);
            }
        }
        Ok(Vec::new())
    }

    /// The task and its remaining time, if `take` returned all of it.
    fn first_run(&self, id: TaskId, row: TakeRow) -> Option<(Detail, Option<i64>)> {
        let (created_at, taken_at) = (row.created_at?, row.taken_at?);
        let task = new_task(id, created_at, row.ttl_ms, row.poll_interval_ms?);
        let detail = Detail {
            task: Task { version: 2, updated_at: taken_at, ..task },
            call: row.call?,
            owner: row.owner?,
            service: self.node.settings.service.clone(),
            tool: row.tool?,
            trace: row.trace,
            attempt: row.attempt?,
            reruns: 0,
            repeatable: row.repeatable,
            node: Some(self.node.id.clone()),
            continuation: None,
            exchanges: Vec::new(),
            steps: Vec::new(),
            lost_ms: None,
            cause: None,
            retry_of: None,
            retried_as: None,
        };
        Some((detail, row.ttl_ms.map(|ttl| (created_at + ttl) as i64 - taken_at as i64)))
    }

    /// This is checked at the start of a run, and not when the task was lost: until its claim had
    /// ended, a worker that only seemed dead could still begin such a step.
    async fn fail_if_step_was_cut_short(&self, id: TaskId, detail: &Detail) -> Result<bool> {
        let Some(step) = detail.steps.iter().find(|step| step.result.is_none()) else {
            return Ok(false);
        };
        let message = format!(
            "The task was interrupted inside its step {:?}, which is not safe to repeat.",
            step.name
        );
        let _turn = self.turn(id).await?;
        self.fail_with(id, detail.attempt, Cause::Interrupted, &message).await.map(|()| true)
    }
}
