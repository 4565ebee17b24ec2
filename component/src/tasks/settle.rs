//! Decides what becomes of a task that has lost its worker.

use super::change::Write;
use crate::bindings::calls::StopReason;
use crate::bindings::types::Claim;
use crate::call::Call;
use crate::database::{Columns, Lane, unexpected};
use crate::error::{ErrorKind, Result};
use crate::id::TaskId;

/// A longer cause is cut short: refusing it would leave the task with no worker.
const MAX_CAUSE: usize = 2000;

#[derive(Clone, Copy)]
pub enum Loss<'a> {
    /// The worker ended for this cause. It counts towards the task's attempts.
    Died(&'a str),
    /// The node is leaving in good order, which does not count.
    HandedOver,
    /// The node took the task but never ran it, so any task may go back.
    Unstarted,
    /// The task was stored, but its creator was told otherwise.
    Unconfirmed,
}

impl Call {
    pub async fn release(&self, claim: &Claim, cause: &str) -> Result<()> {
        let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE)];
        self.settle(TaskId::parse(&claim.task)?, claim.attempt, Loss::Died(cause)).await
    }

    pub async fn settle(&self, id: TaskId, attempt: u32, loss: Loss<'_>) -> Result<()> {
        let _turn = self.turn(id).await?;
        let (cause, counts) = match loss {
            Loss::Died(cause) => (cause, true),
            Loss::HandedOver => ("its node shut down", false),
            Loss::Unstarted => return self.requeue(id, attempt, false, String::new()).await,
            Loss::Unconfirmed => {
                let cause = "The task never started: its node lost the database while storing it.";
                return self.fail_with(id, attempt, cause).await;
            }
        };
        let origin = match self.origin(id, false).await {
            Ok(origin) => origin,
            Err(error) => return self.judge_claim(id, attempt, Err(error)).map(drop),
        };
        let (starts, most) = (origin.reruns + 1, self.node.settings.max_attempts);
        let verdict = if !origin.repeatable {
            "It is not declared safe to repeat, so it was not run again.".into()
        } else if counts && starts >= most {
            format!("It has had all of its {most} attempts.")
        } else {
            let message = format!("Running again, because {cause}.");
            return self.requeue(id, attempt, counts, message).await;
        };
        self.fail_with(id, attempt, &format!("The task was interrupted: {cause}. {verdict}")).await
    }

    async fn requeue(&self, id: TaskId, attempt: u32, counts: bool, message: String) -> Result<()> {
        let write = move |columns: &mut Columns| {
            columns.text(id).number(attempt).number(counts).bytes(&message);
        };
        if let Write::Refused { doubt } = self.write(Lane::Requeue, id, 0, write).await? {
            return match self.check_claim(id, attempt).await {
                Err(error) if doubt && error.kind == ErrorKind::Stale => Ok(()),
                checked => checked.and(Err(unexpected())),
            };
        }
        self.node.let_go(id, attempt, StopReason::Superseded);
        Ok(())
    }
}
