//! Where a node's work comes from: new calls, and the service's waiting tasks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::assignment::{Assignment, Surroundings};
use super::head::Head;
use super::places::{Place, Places};
use super::{job, stored_call};
use crate::budget::{Budget, request_cost};
use crate::options::Options;
use crate::request::Request;
use crate::shutdown::Shutdown;
use crate::telemetry;
use crate::tools::Tools;
use crate::upstream::{self, Supervisor, UpstreamTask};
use crate::wire::{Json, RpcError};
use mcp_durable::mcp::{self, CannotRun, Rounds, Safety};
use mcp_durable::{Detail, ErrorKind, NewTask, Run, Start, Store, Task, Worker};

/// How long a node that only stays for its queue waits for that to get shorter.
const STALLED: Duration = Duration::from_secs(60);

pub struct Runner {
    surroundings: Arc<Surroundings>,
    /// The tasks that this node holds.
    jobs: TaskTracker,
    runs_tasks: bool,
    service: String,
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
        service: &str,
        store: Store,
        upstream: Arc<Supervisor>,
        tools: Arc<Tools>,
        budget: Arc<Budget>,
        shutdown: &Shutdown,
    ) -> Arc<Self> {
        let places = Places::new(options, budget.descriptors);
        let shutdown = shutdown.clone();
        let surroundings = Arc::new(Surroundings {
            store,
            upstream,
            tools,
            places,
            budget,
            next_round: watch::Sender::new(Instant::now()),
            shutdown,
        });
        let jobs = TaskTracker::new();
        // A closed tracker still takes jobs, and lets a caller wait until it has none.
        jobs.close();
        let runner = Arc::new(Self {
            surroundings,
            jobs,
            runs_tasks: options.runs_tasks,
            service: service.into(),
        });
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
            Some(_) => places.try_take(call.owner.as_ref()?).map(Some),
        }
    }

    /// Stores a request as a task. If this node is to run it, pass what comes with it to `begin`.
    pub async fn store(
        &self,
        request: &Request,
        Terms { hidden, may_be_abandoned, idempotency_key }: Terms,
        is_running: bool,
    ) -> Result<(Task, Option<Stored>), RpcError> {
        let (call, tools) = (&request.call, &self.surroundings.tools);
        let tool = call.tool();
        let options = tool.as_ref().map(|tool| tools.options(tool)).unwrap_or_default();
        let Surroundings { upstream, places, .. } = &*self.surroundings;
        let start = if is_running {
            Start::Now
        } else if self.takes_work() && upstream.is_up() && !places.is_node_full() {
            // The store counts only tasks. It queues a limited tool's calls, and a key may find a task.
            if idempotency_key.is_none() && tool.as_ref().is_some_and(|it| !tools.is_limited(it)) {
                places.check(&request.owner)?;
            }
            Start::WhenFree
        } else {
            Start::Elsewhere
        };
        // Taking from the queue costs more with each distinct name, and clients can make names up.
        let name = match tool.as_deref() {
            Some(tool)
                if (start == Start::Elsewhere || tools.is_limited(tool))
                    && !tools.is_known(tool) =>
            {
                "(unlisted)"
            }
            tool => tool.unwrap_or(&call.method),
        };
        let stored = match idempotency_key {
            Some(_) => stored_call::write_keyed(call, may_be_abandoned),
            None => stored_call::write(call, call.session, may_be_abandoned),
        };
        let task = NewTask {
            repeatable: tools.safety(call).is_repeatable(),
            trace: telemetry::outgoing(&Span::current(), &call.trace).to_json(),
            ttl: options.ttl,
            keep_ms: options.keep.map(|keep| keep.as_millis() as u64),
            start: Some(start),
            hidden,
            idempotency_key,
            ..NewTask::new(name, stored)
        };
        let create = |task| self.surroundings.store.create(&*request.owner, task);
        let spare =
            (places.queues_excess && start == Start::WhenFree).then(|| Box::new(task.clone()));
        let created = match (create(task).await, spare) {
            // The owner may be at their limit here. Any other limit refuses the second try too.
            (Err(error), Some(spare)) if error.kind() == ErrorKind::Overloaded => {
                Box::pin(create(NewTask { start: Some(Start::Elsewhere), ..*spare })).await?
            }
            (created, _) => created?,
        };
        // A key may find a finished task. Its outcome is read again when the budget has room for it.
        let task = Task { outcome: None, ..created.task };
        Ok((task, created.worker.map(|worker| Stored { worker, may_be_abandoned })))
    }

    /// Runs a task that was just stored. `head` is its call, if that has been sent already.
    pub fn begin(&self, stored: Stored, call: &upstream::Request, head: Option<Box<Head>>) {
        let trace = telemetry::outgoing(&Span::current(), &call.trace);
        let call = upstream::Request { trace, ..call.clone() };
        let rounds = Rounds::first(call.params.get("requestState").map(Json::text));
        let task = Assignment::new(
            &self.surroundings,
            stored.worker,
            call,
            rounds,
            stored.may_be_abandoned,
        );
        self.jobs.spawn(job::run(task, head));
    }

    /// Resolves when this node holds no task.
    pub async fn idle(&self) {
        self.jobs.wait().await;
    }

    /// Resolves when this node holds no task, and none of the service's is waiting for it. Tasks that
    /// keep being given back unstarted are left for a later node.
    pub async fn finish_queue(&self) {
        let Surroundings { store, upstream, next_round, .. } = &*self.surroundings;
        let (mut fewest, mut progressed) = (u64::MAX, Instant::now());
        loop {
            self.idle().await;
            if !self.takes_work() || !upstream.is_up() {
                return;
            }
            // A task that pauses between two rounds is not in the backlog meanwhile.
            let is_pausing = *next_round.borrow() > Instant::now();
            let backlog = store.operator().backlog().await.unwrap_or_default();
            let ours = backlog.iter().filter(|it| it.service == self.service);
            let waiting: u64 = ours.map(|it| it.waiting).sum();
            if is_pausing || waiting < fewest {
                (fewest, progressed) = (waiting, Instant::now());
            }
            let is_done = waiting == 0 && !is_pausing || progressed.elapsed() > STALLED;
            if is_done && self.jobs.is_empty() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Takes the service's waiting tasks, but leaves them to other nodes while the upstream is down.
    async fn take_tasks(self: Arc<Self>) {
        let Surroundings { upstream, shutdown, .. } = &*self.surroundings;
        while shutdown.leaving.run_until_cancelled(upstream.until(true)).await.is_some() {
            let mut runs = match self.surroundings.store.accept().await {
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
                _ = self.surroundings.store.stop_accepting().await;
            };
            tokio::join!(taking, pausing);
        }
    }

    /// Runs a task that was queued, parked or lost, unless it cannot be read or safely repeated.
    async fn resume(self: Arc<Self>, Run { detail, worker }: Run) {
        let account = self.surroundings.budget.account(&detail.owner.as_str().into());
        let charge = match account.try_keep(request_cost(detail.call.len())) {
            Ok(charge) => charge.map(Arc::new),
            Err(no_room) => {
                drop(detail);
                _ = Box::pin(worker.defer(no_room.to_string(), None)).await;
                return;
            }
        };
        match Box::pin(self.take_up(detail, worker.clone())).await {
            Ok(mut task) => {
                task.call.charge = charge;
                job::run(task, None).await;
            }
            Err(CannotRun::Unreadable(reason)) => {
                tracing::warn!(task = worker.claim().task, "a task is left waiting: {reason}");
                _ = Box::pin(worker.defer(reason, None)).await;
            }
            Err(CannotRun::NotSafe(cause)) => _ = Box::pin(worker.give_up(cause)).await,
        }
    }

    async fn take_up(&self, detail: Detail, worker: Worker) -> Result<Assignment, CannotRun> {
        let (mut call, may_be_abandoned) = stored_call::read(&detail)?;
        let Detail { task, continuation, exchanges, lost_ms, .. } = detail;
        let tools = &self.surroundings.tools;
        let safety = match lost_ms {
            None => tools.safety(&call),
            Some(_) => tools.present_safety(&call).await.map_err(|cause| {
                CannotRun::Unreadable(format!("its tool's hints cannot be read: {cause}"))
            })?,
        };
        call.alone = lost_ms.is_some() && task.message.is_some_and(|it| it.contains(job::SUSPECT));
        let rounds = Rounds::resume(
            mcp::Runner::Gateway,
            continuation.as_deref(),
            exchanges,
            safety,
            lost_ms,
        )?
        .with_stored_state(call.params.get("requestState").map(Json::text));
        let following = upstream_task(&rounds)?.map(Box::new);
        let task = Assignment::new(&self.surroundings, worker, call, rounds, may_be_abandoned);
        Ok(Assignment { following, ..task })
    }

    /// Cancels a task. Its holder cancels the upstream's task that it follows, but at this moment it
    /// may have no live holder, so this node does too.
    pub async fn cancel(&self, owner: &str, id: &str) -> mcp_durable::Result<()> {
        let Surroundings { store, upstream, .. } = &*self.surroundings;
        let mut detail = None;
        if upstream.identity().has_tasks {
            detail = store.operator().show(id).await.ok();
        }
        store.cancel(owner, id).await?;
        if let Some(detail) = detail.filter(|it| it.service == self.service)
            && let Ok((call, _)) = stored_call::read(&detail)
            && let continuation = detail.continuation.as_deref()
            && let Ok(rounds) = Rounds::resume(
                mcp::Runner::Gateway,
                continuation,
                detail.exchanges,
                Safety::Never,
                None,
            )
            && let Ok(Some(theirs)) = upstream_task(&rounds)
        {
            upstream.cancel_task(call, theirs);
        }
        Ok(())
    }
}

fn upstream_task(rounds: &Rounds) -> Result<Option<UpstreamTask>, CannotRun> {
    let unreadable =
        |_| CannotRun::Unreadable("its continuation names no task of the upstream".into());
    rounds.following().map(serde_json::from_str).transpose().map_err(unreadable)
}
