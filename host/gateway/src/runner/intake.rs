//! Where a node's work comes from: new calls, and the service's waiting tasks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::head::{Head, Place};
use super::job::{Job, Surroundings};
use super::stored_call;
use crate::options::Options;
use crate::request::Request;
use crate::shutdown::Shutdown;
use crate::telemetry;
use crate::tools::Tools;
use crate::upstream::{self, Supervisor};
use crate::wire::Json;
use mcp_durable::mcp::{self, CannotRun, Rounds};
use mcp_durable::{NewTask, Run, Store, Task, Worker};

pub struct Runner {
    store: Store,
    surroundings: Arc<Surroundings>,
    /// The tasks that this node holds.
    jobs: TaskTracker,
    runs_tasks: bool,
}

/// What kind of task a call becomes.
pub struct Terms {
    /// Its client is never told of it.
    pub hidden: bool,
    /// Its client may go away without a word, so a tool waits only so long for an answer.
    pub may_be_abandoned: bool,
    pub idempotency_key: Option<String>,
}

/// A task that was just stored, and that this node must run.
pub struct Stored {
    worker: Worker,
    may_be_abandoned: bool,
}

impl Runner {
    /// Begins to take the service's waiting tasks.
    pub fn start(
        options: &Options,
        store: Store,
        upstream: Arc<Supervisor>,
        tools: Arc<Tools>,
        shutdown: &Shutdown,
    ) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(options.max_running as usize));
        let shutdown = shutdown.clone();
        let surroundings = Arc::new(Surroundings { upstream, tools, places, shutdown });
        let jobs = TaskTracker::new();
        // A closed tracker still takes jobs, and lets a caller wait until it has none.
        jobs.close();
        let runner = Arc::new(Self { store, surroundings, jobs, runs_tasks: options.runs_tasks });
        if runner.runs_tasks {
            runner.surroundings.shutdown.tracker.spawn(runner.clone().take_tasks());
        }
        runner
    }

    /// Whether new tasks may start on this node.
    pub fn takes_work(&self) -> bool {
        self.runs_tasks && !self.surroundings.shutdown.leaving.is_cancelled()
    }

    /// A place for a call to run now, unstored. `None` means that it must queue as a task.
    pub fn place_for(&self, call: &upstream::Request) -> Option<Place> {
        let Surroundings { tools, places, .. } = &*self.surroundings;
        match call.tool() {
            None => Some(None),
            // Only the store can count the calls of all nodes.
            Some(tool) if tools.is_limited(&tool) => None,
            Some(_) => places.clone().try_acquire_owned().ok().map(Some),
        }
    }

    /// Stores a request as a task. If this node is to run it, pass what comes with it to `begin`.
    pub async fn store(
        &self,
        request: &Request,
        Terms { hidden, may_be_abandoned, idempotency_key }: Terms,
        is_running: bool,
    ) -> mcp_durable::Result<(Task, Option<Stored>)> {
        let (call, tools) = (&request.call, &self.surroundings.tools);
        let tool = call.tool();
        let options = tool.as_ref().map(|tool| tools.options(tool)).unwrap_or_default();
        let _ = (hidden, is_running);
        let task = NewTask {
            repeatable: tools.safety(call).is_repeatable(),
            trace: telemetry::outgoing(&Span::current(), &call.trace).to_json(),
            ttl: options.ttl,
            idempotency_key,
            ..NewTask::new(
                tool.as_deref().unwrap_or(&call.method),
                stored_call::write(call, may_be_abandoned),
            )
        };
        let created = self.store.create(&*request.owner, task).await?;
        Ok((created.task, created.worker.map(|worker| Stored { worker, may_be_abandoned })))
    }

    /// Runs a task that was just stored. `head` is its call, if that has been sent already.
    pub fn begin(&self, stored: Stored, call: &upstream::Request, head: Option<Box<Head>>) {
        let trace = telemetry::outgoing(&Span::current(), &call.trace);
        let call = upstream::Request { trace, ..call.clone() };
        let rounds = Rounds::first(call.params.get("requestState").map(Json::text));
        let job =
            Job::new(&self.surroundings, stored.worker, call, rounds, stored.may_be_abandoned);
        self.jobs.spawn(job.run(head));
    }

    /// Resolves when this node holds no task.
    pub async fn idle(&self) {
        self.jobs.wait().await;
    }

    /// Takes the service's waiting tasks, but leaves them to other nodes while the upstream is down.
    async fn take_tasks(self: Arc<Self>) {
        let Surroundings { upstream, shutdown, .. } = &*self.surroundings;
        while shutdown.leaving.run_until_cancelled(upstream.until(true)).await.is_some() {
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
                    self.jobs.spawn(self.clone().resume(run));
                }
            };
            let pausing = async {
                shutdown.leaving.run_until_cancelled(upstream.until(false)).await;
                _ = self.store.stop_accepting().await;
            };
            tokio::join!(taking, pausing);
        }
    }

    /// Runs a task that was queued, parked or lost, unless it cannot be read or safely repeated.
    async fn resume(self: Arc<Self>, Run { detail, worker }: Run) {
        let reading = async {
            let (call, may_be_abandoned) = stored_call::read(&detail)?;
            let lost_ms = (detail.reruns > 0).then_some(0);
            let safety = self.surroundings.tools.safety(&call);
            let (continuation, exchanges) = (detail.continuation.as_deref(), detail.exchanges);
            let rounds =
                Rounds::resume(mcp::Runner::Gateway, continuation, exchanges, safety, lost_ms)?
                    .with_stored_state(call.params.get("requestState").map(Json::text));
            Ok(Job::new(&self.surroundings, worker.clone(), call, rounds, may_be_abandoned))
        };
        match Box::pin(reading).await {
            Ok(job) => job.run(None).await,
            Err(CannotRun::Unreadable(reason)) => _ = worker.release(reason).await,
            Err(CannotRun::NotSafe(cause)) => _ = worker.release(cause).await,
        }
    }
}
