//! What a worker stores so that a later run need not start from nothing.

use crate::bindings::calls::StepArgs;
use crate::bindings::types::{Claim, TaskStep};
use crate::call::Call;
use crate::database::statements::{Checkpoint, ReadSteps, SaveStep};
use crate::database::{Utf8, payload, unexpected};
use crate::error::{Error, Result};
use crate::id::TaskId;
use crate::settings::check_key;

impl Call {
    pub async fn checkpoint(&self, claim: &Claim, continuation: String) -> Result<()> {
        let (id, attempt) = (TaskId::parse(&claim.task)?, claim.attempt);
        self.node.settings.check_request("the continuation", &continuation)?;
        let _turn = self.turn(id).await?;
        let bytes = continuation.len();
        let statement = Checkpoint { id, attempt, continuation: payload(continuation) };
        match self.batch(id, bytes, statement).await?.row {
            Some(_) => Ok(()),
            None => self.check_claim(id, attempt).await.and(Err(unexpected())),
        }
    }

    pub async fn save_step(&self, StepArgs { claim, name, result }: StepArgs) -> Result<()> {
        let (id, attempt, settings) =
            (TaskId::parse(&claim.task)?, claim.attempt, &self.node.settings);
        check_key("a step's name", &name)?;
        result.iter().try_for_each(|json| settings.check_request("a step's result", json))?;
        let _turn = self.turn(id).await?;
        let bytes = result.as_ref().map_or(0, String::len);
        let statement =
            SaveStep { id, attempt, name: Utf8(name.clone()), result: result.map(Utf8) };
        if self.batch(id, bytes, statement).await?.row.is_some() {
            return Ok(());
        }

        self.check_claim(id, attempt).await?;
        let steps = self.steps(id, self.origin(id, false).await?.step_bytes).await?;
        match steps.iter().find(|step| step.name == name) {
            Some(step) if step.result.is_some() => Ok(()),
            None if steps.len() >= settings.max_steps as usize => {
                Err(Error::limit("another step", "max-steps", settings.max_steps.into()))
            }
            _ => {
                Err(Error::limit("the task's steps", "max-result-bytes", settings.max_result_bytes))
            }
        }
    }

    /// `bytes` is the size of their results, or none if the task has no step.
    pub(super) async fn steps(&self, id: TaskId, bytes: Option<u64>) -> Result<Vec<TaskStep>> {
        let Some(bytes) = bytes else { return Ok(Vec::new()) };
        let row =
            self.batch(id, bytes as usize, ReadSteps { id }).await?.row.ok_or_else(unexpected)?;
        let steps = row.names.into_iter().zip(row.results).zip(row.times);
        let step = |((name, result), at): ((String, String), u64)| TaskStep {
            name,
            result: Some(result).filter(|result| !result.is_empty()),
            at,
        };
        Ok(steps.map(step).collect())
    }
}
