//! Calls from a client that lacks the tasks extension, and so waits in its request.

use rmcp::ErrorData;
use rmcp::model::{
    CallToolResponse, CallToolResult, InputRequiredResult, InputResponses, JsonObject,
    ProtocolVersion,
};
use rmcp::service::{RequestContext, RoleServer};
use sha2::{Digest, Sha256};

use super::runner::Runner;
use super::wire::{answers, internal, outcome, questions};
use crate::mcp::{self, persist};
use crate::{Status, Task};

pub(super) struct OrdinaryCall<'a> {
    pub runner: &'a Runner,
    pub request: &'a RequestContext<RoleServer>,
    pub owner: &'a str,
    pub tool: &'a str,
    pub arguments: &'a JsonObject,
    /// Whether the client can find the task again by an idempotency key.
    pub has_key: bool,
}

impl OrdinaryCall<'_> {
    /// Passes a retry's answers to the task that its `requestState` names.
    pub async fn retry(
        &self,
        state: &str,
        responses: InputResponses,
    ) -> Result<CallToolResponse, ErrorData> {
        let (store, answers) = (&self.runner.store, answers(responses)?);
        let _replying = self.runner.replies.token();
        let (id, redemption) =
            mcp::open_state(store.handles(), &self.purpose(), self.owner, state).await?;
        let id = String::from_utf8_lossy(&id);
        let reply = match store.answer(self.owner, &id, answers).await {
            Ok(()) => self.follow(&id).await,
            Err(error) => Err(error.into()),
        };
        if reply.as_ref().is_err_and(is_retryable) {
            redemption.restore().await;
        }
        reply
    }

    /// Replies with the task's end, or with its questions.
    pub async fn follow(&self, id: &str) -> Result<CallToolResponse, ErrorData> {
        let reply = self.request.ct.run_until_cancelled(self.reply(id)).await;
        let reply = reply.unwrap_or_else(|| Err(cancelled()));
        let may_come_back = |error| self.has_key || is_retryable(error);
        if reply.as_ref().is_err_and(|error| !may_come_back(error)) {
            // This client never learns the id, so nobody else could stop the task.
            _ = self.runner.store.cancel(self.owner, id).await;
        }
        reply
    }

    async fn reply(&self, id: &str) -> Result<CallToolResponse, ErrorData> {
        let task = persist(|| self.until_needed(id)).await?.ok_or_else(cancelled)?;
        let is_current = |version: ProtocolVersion| version >= ProtocolVersion::V_2026_07_28;
        match task.status {
            Status::Completed => Ok(outcome::<CallToolResult>(&task)?.into()),
            Status::Failed => Err(outcome(&task)?),
            Status::InputRequired if self.request.protocol_version().is_some_and(is_current) => {
                let (handles, purpose) = (self.runner.store.handles(), self.purpose());
                let state = mcp::seal_state(handles, &purpose, self.owner, id.as_bytes()).await?;
                Ok(InputRequiredResult::new(Some(questions(&task)?), Some(state)).into())
            }
            Status::InputRequired => Err(mcp::tasks_required().into()),
            Status::Working | Status::Cancelled => Err(cancelled()),
        }
    }

    async fn until_needed(&self, id: &str) -> crate::Result<Option<Task>> {
        let mut changes = self.runner.store.watch(self.owner, id);
        loop {
            match changes.next().await? {
                Some(task) if task.status == Status::Working => {}
                task => return Ok(task),
            }
        }
    }

    /// Names the request. A retry may send the same arguments with their members in another order.
    fn purpose(&self) -> String {
        let mut request = serde_json::json!([self.tool, self.arguments]);
        request.sort_all_objects();
        let digest = Sha256::digest(request.to_string());
        let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        format!("mcp-durable/rmcp-state/{digest}")
    }
}

fn is_retryable(error: &ErrorData) -> bool {
    error.data.as_ref().is_some_and(|data| data["retryable"] == true)
}

fn cancelled() -> ErrorData {
    internal("the call was cancelled")
}
