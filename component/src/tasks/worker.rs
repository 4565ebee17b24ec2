//! A worker's writes, but for asking.

use super::change::Write;
use crate::bindings::calls::StopReason;
use crate::bindings::types::{Claim, Status, Ttl};
use crate::call::Call;
use crate::database::{Columns, Lane, Payload};
use crate::error::{ErrorKind, Result};
use crate::id::TaskId;
use crate::{json, settings};

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Result,
    Error,
}

impl Call {
    pub async fn set_message(&self, claim: &Claim, message: String) -> Result<()> {
        self.node.settings.check_request_size("the status message", message.len())?;
        let (node, call) = (self.node.clone(), self.id.unwrap_or(0));
        self.amend(claim, Lane::SetMessage, message.len(), move |columns, id, attempt| {
            columns.shared_text(&node.id).text(id).number(attempt).number(call).bytes(&message);
        })
        .await
    }

    pub async fn extend(&self, claim: &Claim, ttl: Ttl) -> Result<()> {
        let ttl_ms = settings::ttl_ms(ttl)?.unwrap_or(0);
        self.amend(claim, Lane::Extend, 0, move |columns, id, attempt| {
            columns.text(id).number(attempt).number(ttl_ms);
        })
        .await
    }

    /// A write that a good claim is refused only when it would change nothing.
    async fn amend(
        &self,
        claim: &Claim,
        lane: Lane,
        bytes: usize,
        write: impl Fn(&mut Columns, TaskId, u32) + 'static,
    ) -> Result<()> {
        let (id, attempt) = (TaskId::parse(&claim.task)?, claim.attempt);
        let _turn = self.turn(id).await?;
        let written = self.write(lane, id, bytes, move |columns| write(columns, id, attempt));
        if let Write::Refused { .. } = written.await? {
            self.check_claim(id, attempt).await?;
        }
        Ok(())
    }

    pub async fn finish(&self, claim: &Claim, ending: Ending, outcome: String) -> Result<()> {
        let id = TaskId::parse(&claim.task)?;
        let _turn = self.turn(id).await?;
        let what = if ending == Ending::Result { "the result" } else { "the error" };
        let stored = match self.node.settings.check_result(what, &outcome) {
            Ok(()) => self.store_outcome(id, claim.attempt, ending, outcome).await,
            Err(error) => Err(error),
        };
        // The work is over either way, and its owner must learn why there is no result.
        if let Err(error) = &stored
            && matches!(error.kind, ErrorKind::Invalid | ErrorKind::Limit)
        {
            let cause = format!("The task's outcome could not be stored: {}.", error.message);
            Box::pin(self.fail_with(id, claim.attempt, &cause)).await?;
        }
        stored
    }

    pub(super) async fn fail_with(&self, id: TaskId, attempt: u32, cause: &str) -> Result<()> {
        self.store_outcome(id, attempt, Ending::Error, json::internal_error(cause)).await
    }

    async fn store_outcome(
        &self,
        id: TaskId,
        attempt: u32,
        ending: Ending,
        outcome: String,
    ) -> Result<()> {
        let failed = ending == Ending::Error;
        let message = if failed { json::error_message(&outcome)? } else { String::new() };
        let (bytes, outcome) = (outcome.len(), Payload::new(outcome.into_bytes().into()));
        let sent = outcome.clone();
        let write = move |columns: &mut Columns| {
            columns.text(id).number(attempt).number(failed).lend(&sent).bytes(&message);
        };
        if let Write::Refused { .. } = self.write(Lane::Finish, id, bytes, write).await? {
            let status = if failed { Status::Failed } else { Status::Completed };
            let read = Box::pin(self.read(id, None)).await;
            let already_stored = read.as_ref().is_ok_and(|state| {
                (state.attempt, state.task.status) == (attempt, status)
                    && state
                        .task
                        .outcome
                        .as_ref()
                        .is_some_and(|it| it.as_bytes() == *outcome.borrow())
            });
            if !already_stored {
                return self.judge_claim(id, attempt, read).and(Err(crate::database::unexpected()));
            }
        }
        self.node.let_go(id, attempt, StopReason::Finished);
        Ok(())
    }
}
