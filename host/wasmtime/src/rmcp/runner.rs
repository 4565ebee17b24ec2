//! This node's share of the service's tasks: storing them, taking them from the queue, and closing.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::JsonObject;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::attempt;
use super::context::Running;
use super::tool::{Prepared, TaskTool};
use crate::mcp::{self, CannotRun, Rounds, Steps, StepsSetup, StoredCall};
use crate::trace::TraceContext;
use crate::values::milliseconds;
use crate::{NewTask, Result, Run, Start, Store, Task, Worker};

/// How long a closing node lets a tool run that could start over on another.
const HAND_OVER_AFTER: Duration = Duration::from_secs(10);

/// How long a closing node waits for the replies to clients whose tools have ended.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// A client's call of a tool.
pub(super) struct Invocation {
    pub start: Prepared,
    pub owner: String,
    /// The client's, as JSON.
    pub capabilities: String,
    pub trace: TraceContext,
}

pub(super) struct Runner {
    pub store: Store,
    pub tools: BTreeMap<String, TaskTool>,
    /// Counts the clients that wait on a task in their requests.
    pub replies: TaskTracker,
    /// Counts whatever may yet run a tool on this node.
    work: TaskTracker,
    closing: CancellationToken,
    overdue: CancellationToken,
}

impl Runner {
    pub async fn start(store: Store, tools: BTreeMap<String, TaskTool>) -> Result<Arc<Self>> {
        let (replies, work, closing, overdue) = Default::default();
        let runner = Arc::new(Self { store, tools, replies, work, closing, overdue });
        if runner.store.is_passive() {
            return Ok(runner);
        }
        let mut runs = runner.store.accept_only(runner.tools.keys().cloned()).await?;
        // Weak, so that the node closes when its last user has gone.
        let node = Arc::downgrade(&runner);
        runner.work.spawn(async move {
            while let Some((run, node)) = runs.next().await.zip(node.upgrade()) {
                node.resume(run);
            }
        });
        Ok(runner)
    }

    /// Stores a call as a task, which starts here at once if the queue allows.
    pub async fn create(
        &self,
        tool: &TaskTool,
        arguments: &str,
        idempotency_key: Option<String>,
        invocation: Invocation,
    ) -> Result<Task> {
        let _creating = self.work.token();
        let (name, capabilities) = (tool.definition.name.as_ref(), &invocation.capabilities);
        let other_params = format!(
            r#"{{"name":{},"_meta":{{"io.modelcontextprotocol/clientCapabilities":{capabilities}}}}}"#,
            serde_json::Value::from(name)
        );
        let runs_here = !self.store.is_passive() && !self.closing.is_cancelled();
        let task = NewTask {
            start: Some(if runs_here { Start::WhenFree } else { Start::Elsewhere }),
            trace: invocation.trace.to_json(),
            repeatable: tool.safety().is_repeatable(),
            ttl: tool.ttl,
            keep_ms: tool.keep.map(milliseconds),
            idempotency_key,
            ..NewTask::new(name, StoredCall::write("tools/call", Some(arguments), &other_params))
        };
        let created = self.store.create(&invocation.owner, task).await?;
        if let Some(worker) = created.worker {
            self.spawn(
                tool,
                invocation,
                worker,
                &created.task,
                Rounds::first(None),
                HashMap::new(),
            );
        }
        Ok(created.task)
    }

    pub async fn close(&self, grace: Option<Duration>) -> Result<()> {
        self.closing.cancel();
        self.work.close();
        self.replies.close();
        let mut drained = std::pin::pin!(async {
            if !self.store.is_passive() {
                // If the store has closed already, its tools have been stopped.
                _ = self.store.stop_accepting().await;
            }
            self.work.wait().await;
            _ = timeout(LAST_REPLIES, self.replies.wait()).await;
        });
        if timeout(grace.unwrap_or(HAND_OVER_AFTER), &mut drained).await.is_err() && grace.is_none()
        {
            self.overdue.cancel();
            drained.await;
        }
        self.store.close().await
    }

    fn resume(&self, Run { mut detail, worker }: Run) {
        let mut prepare = || {
            let tool = self.tools.get(&detail.tool).ok_or_else(|| unreadable("no such tool"))?;
            let call = StoredCall::read(&detail.tool, &detail.call)?;
            let rounds = Rounds::resume(
                mcp::Runner::Rmcp,
                detail.continuation.as_deref(),
                std::mem::take(&mut detail.exchanges),
                tool.safety(),
                detail.lost_ms,
            )?;
            let arguments = call.arguments.as_deref().unwrap_or("{}");
            let arguments: JsonObject = serde_json::from_str(arguments).map_err(unreadable)?;
            let invocation = Invocation {
                start: (tool.prepare)(&arguments).map_err(unreadable)?,
                owner: detail.owner.clone(),
                capabilities: capabilities(&call).map_err(unreadable)?,
                trace: detail.trace.as_deref().map(TraceContext::extract).unwrap_or_default(),
            };
            Ok((tool, invocation, rounds))
        };
        match prepare() {
            Ok((tool, invocation, rounds)) => {
                let steps = detail.steps.into_iter().map(|step| (step.name, step.result)).collect();
                self.spawn(tool, invocation, worker, &detail.task, rounds, steps);
            }
            // During a deploy another node may have the release that can read it.
            Err(CannotRun::Unreadable(reason)) => {
                tracing::warn!(task = detail.task.id, "a task was given back: {reason}");
                self.work.spawn(async move { worker.defer(reason, None).await });
            }
            Err(CannotRun::NotSafe(cause)) => {
                self.work.spawn(async move { worker.give_up(cause).await });
            }
        }
    }

    fn spawn(
        &self,
        tool: &TaskTool,
        Invocation { start, owner, capabilities, trace }: Invocation,
        worker: Worker,
        task: &Task,
        rounds: Rounds,
        stored: HashMap<String, Option<String>>,
    ) {
        let (safety, firm_ttl, closing) = (tool.safety(), tool.ttl.is_some(), self.closing.clone());
        let running = Running {
            steps: Steps::new(
                worker.clone(),
                StepsSetup { task, stored, safety, firm_ttl, closing },
            ),
            handles: self.store.handles().clone(),
            rounds: Mutex::new(rounds),
            worker,
            owner,
            capabilities,
            trace,
        };
        self.work.spawn(attempt::run(start, running, safety, self.overdue.clone()));
    }
}

fn unreadable(cause: impl std::fmt::Display) -> CannotRun {
    CannotRun::Unreadable(format!("its call cannot be read: {cause}"))
}

fn capabilities(call: &StoredCall) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Params {
        _meta: Meta,
    }
    #[derive(Deserialize)]
    struct Meta {
        #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
        capabilities: JsonObject,
    }
    serde_json::to_string(&serde_json::from_str::<Params>(&call.other_params)?._meta.capabilities)
}
