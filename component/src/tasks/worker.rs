//! A worker's status message, time to live and outcome.

use super::change::Write;
use crate::bindings::calls::StopReason;
use crate::bindings::types::{Cause, Claim, Status, Ttl};
use crate::call::Call;
use crate::database::statements::{Change, Extend, Finish, SetMessage, Statement};
use crate::database::{Utf8, payload, unexpected};
use crate::error::{ErrorKind, Result};
use crate::id::TaskId;
use crate::{json, settings};

pub enum Outcome {
    Result(String),
    /// A JSON-RPC error object.
    Error(String),
}

impl Call {
    pub async fn set_message(&self, claim: &Claim, message: String) -> Result<()> {
        let (id, attempt, bytes) = (TaskId::parse(&claim.task)?, claim.attempt, message.len());
        self.node.settings.check_request_size("the status message", bytes)?;
        let statement =
            SetMessage { id, attempt, call: self.id.unwrap_or(0), message: Utf8(message) };
        self.amend(id, attempt, bytes, statement).await
    }

    pub async fn extend(&self, claim: &Claim, ttl: Ttl) -> Result<()> {
        let (ttl_ms, id, attempt) =
            (settings::ttl_ms(ttl)?, TaskId::parse(&claim.task)?, claim.attempt);
        self.amend(id, attempt, 0, Extend { id, attempt, ttl_ms }).await
    }

    /// Runs a write guarded by the claim. If no row changed, either the claim has ended, which is an
    /// error, or the write had nothing to change, which is a success.
    async fn amend(
        &self,
        id: TaskId,
        attempt: u32,
        bytes: usize,
        statement: impl Statement<Row = Change>,
    ) -> Result<()> {
        let _turn = self.turn(id).await?;
        if let Write::Refused { .. } = self.write(id, bytes, statement).await? {
            self.check_claim(id, attempt).await?;
        }
        Ok(())
    }

    pub async fn finish(&self, claim: &Claim, outcome: Outcome) -> Result<()> {
        let (id, settings) = (TaskId::parse(&claim.task)?, &self.node.settings);
        let _turn = self.turn(id).await?;
        let (checked, json) = match outcome {
            Outcome::Result(json) => {
                let is_error = settings.check_result("the result", &json);
                (is_error.map(|it| (Status::Completed, it.then_some(Cause::ToolError))), json)
            }
            Outcome::Error(json) => {
                let checked = settings.check_result("the error", &json);
                (checked.map(|_| (Status::Failed, Some(Cause::Error))), json)
            }
        };
        let stored = match checked {
            Ok(ending) => self.store_outcome(id, claim.attempt, ending, json).await,
            Err(error) => Err(error),
        };
        // The work is over either way, and its owner must learn why there is no result.
        if let Err(error) = &stored
            && matches!(error.kind, ErrorKind::Invalid | ErrorKind::Limit)
        {
            let message = format!("The task's outcome could not be stored: {}.", error.message);
            Box::pin(self.fail_with(id, claim.attempt, Cause::Unstorable, &message)).await?;
        }
        stored
    }

    pub(super) async fn fail_with(
        &self,
        id: TaskId,
        attempt: u32,
        cause: Cause,
        message: &str,
    ) -> Result<()> {
        let ending = (Status::Failed, Some(cause));
        self.store_outcome(id, attempt, ending, json::internal_error(message)).await
    }

    async fn store_outcome(
        &self,
        id: TaskId,
        attempt: u32,
        (status, cause): (Status, Option<Cause>),
        outcome: String,
    ) -> Result<()> {
        let message = (status == Status::Failed).then(|| json::error_message(&outcome));
        let message = message.transpose()?.map(Utf8);
        let (bytes, outcome) = (outcome.len(), payload(outcome));
        let statement = Finish { id, attempt, status, cause, outcome: outcome.clone(), message };
        if let Write::Refused { .. } =
            self.write_ending(id, bytes, statement, (status, cause)).await?
        {
            let read = Box::pin(self.read(id, None)).await;
            let already_stored = read.as_ref().is_ok_and(|state| {
                let stored = state.task.outcome.as_ref().map(String::as_bytes);
                (state.attempt, state.task.status) == (attempt, status)
                    && stored == Some(outcome.borrow().as_slice())
            });
            if !already_stored {
                return self.judge_claim(id, attempt, read).and(Err(unexpected()));
            }
        }
        self.node.let_go(id, attempt, StopReason::Finished);
        Ok(())
    }
}
