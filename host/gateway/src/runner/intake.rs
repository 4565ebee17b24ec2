//! Where a node's work comes from: new calls, and the service's waiting tasks.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::head::Head;
use super::job::Job;
use super::rounds::Rounds;
use crate::request::Request;
use crate::shutdown::Shutdown;
use crate::telemetry;
use crate::tools::Tools;
use crate::upstream::{self, Supervisor};
use crate::wire::{Json, Object};
use mcp_durable::trace::TraceContext;
use mcp_durable::{NewTask, Run, Store, Task, Worker};

pub struct Runner {
    store: Store,
    upstream: Arc<Supervisor>,
    tools: Arc<Tools>,
    tracker: TaskTracker,
}

impl Runner {
    /// Begins to take the service's waiting tasks.
    pub fn start(
        store: Store,
        upstream: Arc<Supervisor>,
        tools: Arc<Tools>,
        shutdown: &Shutdown,
    ) -> Arc<Self> {
        let runner = Arc::new(Self { store, upstream, tools, tracker: shutdown.tracker.clone() });
        shutdown.tracker.spawn(runner.clone().take_tasks(shutdown.draining.clone()));
        runner
    }

    /// Takes the service's waiting tasks, but leaves them to other nodes while the upstream is down.
    async fn take_tasks(self: Arc<Self>, draining: CancellationToken) {
        while draining.run_until_cancelled(self.upstream.until(true)).await.is_some() {
            let mut runs = match self.store.accept().await {
                Ok(runs) => runs,
                Err(error) => {
                    tracing::warn!("cannot take waiting tasks: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let taking = async {
                while let Some(run) = runs.next().await {
                    self.resume(run);
                }
            };
            let pausing = async {
                draining.run_until_cancelled(self.upstream.until(false)).await;
                _ = self.store.stop_accepting().await;
            };
            tokio::join!(taking, pausing);
        }
    }

    /// Stores a request as a task.
    pub async fn create(&self, request: &Request) -> mcp_durable::Result<(Task, Worker)> {
        let call = &request.call;
        let params = call.params.clone().with("_meta", call.meta.clone());
        let stored = Object::new().with("method", call.method.as_str()).with("params", params);
        let task = NewTask {
            repeatable: self.tools.is_repeatable(call),
            trace: telemetry::outgoing(&Span::current(), &call.trace).to_json(),
            ..NewTask::new(call.tool().as_deref().unwrap_or(&call.method), stored.text())
        };
        let created = self.store.create(&*request.owner, task).await?;
        Ok((created.task, created.worker.expect("a task with no idempotency key is new")))
    }

    /// Runs a task that was just stored. With a timeout, it fails if a question waits longer.
    pub fn begin(
        &self,
        worker: Worker,
        call: &upstream::Request,
        head: Option<Box<Head>>,
        answer_timeout: Option<Duration>,
    ) {
        let call = upstream::Request {
            trace: telemetry::outgoing(&Span::current(), &call.trace),
            ..call.clone()
        };
        let rounds = Rounds::first(&call.params);
        let (upstream, tools) = (self.upstream.clone(), self.tools.clone());
        Job { upstream, tools, worker, call, rounds, answer_timeout }.spawn(&self.tracker, head);
    }

    /// Runs a task that was parked, or whose last run was lost.
    fn resume(&self, Run { detail, worker }: Run) {
        let stored = Json::raw(detail.call).object().unwrap_or_default();
        let mut params = stored.object("params").unwrap_or_default();
        let call = upstream::Request {
            owner: Some(detail.owner.into()),
            method: stored.string("method").unwrap_or_default().into(),
            meta: params.remove("_meta").and_then(|meta| meta.object()).unwrap_or_default(),
            trace: detail.trace.as_deref().map(TraceContext::extract).unwrap_or_default(),
            params,
            ..upstream::Request::default()
        };
        let rounds = Rounds::later(&call.params, detail.continuation.as_deref(), detail.exchanges);
        let (upstream, tools) = (self.upstream.clone(), self.tools.clone());
        Job { upstream, tools, worker, call, rounds, answer_timeout: None }
            .spawn(&self.tracker, None);
    }
}
