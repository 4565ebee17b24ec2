//! Starts tools as tasks, and stores how they end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResponse, CallToolResult, ClientCapabilities, ContentBlock, CreateTaskResult,
    JsonObject, ResultType,
};
use rmcp::service::{RequestContext, RoleServer};
use serde::{Deserialize, Serialize};

use super::context::{Ending, Running};
use super::tool::Job;
use super::wire::{detailed, from_json, outcome, to_json};
use super::{Durable, TaskContext, TaskTool};
use crate::trace::TraceContext;
use crate::{NewTask, Run, Status, Worker};

/// How long a client that waits for an ordinary reply pauses while the database is away.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// What another node needs to run a task.
#[derive(Serialize, Deserialize)]
struct StoredCall {
    arguments: JsonObject,
    capabilities: ClientCapabilities,
}

impl Durable {
    pub(super) async fn call(
        &self,
        tool: &TaskTool,
        arguments: JsonObject,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let owner = self.owner(&request)?;
        let capabilities = request.client_capabilities().unwrap_or_default();
        let takes_tasks = capabilities.supports_tasks();
        if tool.required && !takes_tasks {
            return Err(tasks_required());
        }
        let job = match (tool.prepare)(&arguments) {
            Ok(job) => job,
            // As a tool error, so that the model sees it and can try again.
            Err(cause) => {
                let text = ContentBlock::text(format!("invalid arguments: {cause}"));
                return Ok(CallToolResult::error(vec![text]).into());
            }
        };
        let call = StoredCall { arguments, capabilities };
        let trace = TraceContext::extract(&to_json(&request.meta)?);
        let task = NewTask {
            trace: trace.to_json(),
            repeatable: tool.repeatable,
            ttl: tool.ttl,
            ..NewTask::new(tool.definition.name.as_ref(), to_json(&call)?)
        };
        let created = self.store().create(&owner, task).await?;
        let running = Running {
            worker: created.worker.expect("a task with no idempotency key is new"),
            handles: self.handles().clone(),
            owner: owner.clone(),
            capabilities: call.capabilities,
            trace,
            continuation: None,
            exchanges: Vec::new(),
        };
        tokio::spawn(run(job, running));
        if takes_tasks {
            return Ok(CreateTaskResult::new(detailed(created.task)?.task).into());
        }

        let id = created.task.id;
        let result = request.ct.run_until_cancelled(self.result(&owner, &id)).await;
        let result = result.unwrap_or_else(|| Err(cancelled()));
        if result.is_err() {
            // This client never learns the id, so nobody else could stop the task.
            let _ = self.store().cancel(&owner, &id).await;
        }
        result.map(Into::into)
    }

    async fn result(&self, owner: &str, id: &str) -> Result<CallToolResult, ErrorData> {
        let mut changes = self.store().watch(owner, id);
        loop {
            match changes.next().await {
                Err(error) if error.is_retryable() => tokio::time::sleep(RETRY_PAUSE).await,
                change => {
                    let task = change?.ok_or_else(cancelled)?;
                    match task.status {
                        Status::Working | Status::Cancelled => {}
                        Status::InputRequired => return Err(tasks_required()),
                        Status::Completed => return outcome(&task),
                        Status::Failed => return Err(outcome(&task)?),
                    }
                }
            }
        }
    }

    pub(super) fn resume(&self, Run { detail, worker }: Run) {
        let call = from_json::<StoredCall>(&detail.call).ok();
        let prepared = self.0.tools.get(&detail.tool).zip(call).and_then(|(tool, call)| {
            Some(((tool.prepare)(&call.arguments).ok()?, call.capabilities))
        });
        let Some((job, capabilities)) = prepared else {
            let cause = "the node that took it has no such tool, or cannot read its arguments";
            tokio::spawn(async move { worker.release(cause).await });
            return;
        };
        let running = Running {
            worker,
            handles: self.handles().clone(),
            owner: detail.owner,
            capabilities,
            trace: detail.trace.as_deref().map(TraceContext::extract).unwrap_or_default(),
            continuation: detail.continuation,
            exchanges: detail.exchanges,
        };
        tokio::spawn(run(job, running));
    }
}

async fn run(job: Job, running: Running) {
    let worker = running.worker.clone();
    let tool = AssertUnwindSafe(async { job(TaskContext(Arc::new(running))).await }).catch_unwind();
    let ended = tokio::select! {
        biased;
        _ = worker.stopped() => return,
        ended = tool => ended,
    };
    let stored = match ended {
        Ok(Ok(outcome)) => store(&worker, outcome.0).await,
        Ok(Err(error)) => Err(error),
        Err(_) => worker.release("its tool panicked").await.map_err(Into::into),
    };
    if let Err(Ok(error)) = stored.map_err(|error| to_json(&error)) {
        // This is refused only when the task has ended in some other way.
        let _ = worker.fail(error).await;
    }
}

async fn store(worker: &Worker, ending: Ending) -> Result<(), ErrorData> {
    match ending {
        Ending::Result(mut result) => {
            result.result_type = Some(ResultType::COMPLETE);
            Ok(worker.complete(to_json(&result)?).await?)
        }
        Ending::Park { questions, continuation, delay } => {
            Ok(worker.park(questions, continuation, delay).await?)
        }
    }
}

fn tasks_required() -> ErrorData {
    let tasks = ClientCapabilities::builder().enable_tasks().build();
    ErrorData::missing_required_client_capability(tasks)
}

fn cancelled() -> ErrorData {
    ErrorData::internal_error("the call was cancelled", None)
}
