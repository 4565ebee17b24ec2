//! A task that this node holds, with all that its run needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::places::Places;
use crate::budget::{Account, Budget};
use crate::shutdown::Shutdown;
use crate::tools::Tools;
use crate::upstream::{self, StoredArguments, Supervisor, UpstreamTask};
use crate::wire::protocol;
use mcp_durable::mcp::{Rounds, Safety};
use mcp_durable::{Store, Worker};

/// How long a tool is kept waiting for a client that has no task to come back to.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// What all of a node's tasks use.
pub struct Surroundings {
    pub store: Store,
    pub upstream: Arc<Supervisor>,
    pub tools: Arc<Tools>,
    pub places: Places,
    pub budget: Arc<Budget>,
    /// By when every task that this node parked with no question will have been taken up again.
    pub next_round: watch::Sender<Instant>,
    pub shutdown: Shutdown,
}

pub struct Assignment {
    pub surroundings: Arc<Surroundings>,
    pub worker: Worker,
    pub call: upstream::Request,
    /// Set while the call's large arguments are only in the store.
    pub stored_arguments: Option<StoredArguments>,
    pub rounds: Rounds,
    pub answer_timeout: Option<Duration>,
    /// The upstream's own task, while it runs and once its id is stored.
    pub following: Option<Box<UpstreamTask>>,
    /// Keeps the node from leaving while no other node could take the work over.
    pub unmovable: Option<TaskTrackerToken>,
}

impl Assignment {
    pub fn new(
        surroundings: &Arc<Surroundings>,
        worker: Worker,
        mut call: upstream::Request,
        rounds: Rounds,
        may_be_abandoned: bool,
    ) -> Self {
        (call.wants_progress, call.prefers_task) = (true, true);
        // Log lines are dropped inside a task, so none are asked for.
        call.meta.remove(protocol::LOG_LEVEL);
        call.meta.set(protocol::TASK_ID, worker.claim().task.as_str());
        call.meta.set(protocol::ATTEMPT, u64::from(worker.claim().attempt));
        // An idempotent call would fail if no node took it within a minute, so it runs to its end.
        let can_move = rounds.following().is_some()
            || matches!(surroundings.tools.safety(&call), Safety::ReadOnly | Safety::Repeatable);
        Self {
            unmovable: (!can_move).then(|| surroundings.shutdown.unmovable.token()),
            answer_timeout: may_be_abandoned.then_some(ANSWER_TIMEOUT),
            surroundings: surroundings.clone(),
            following: None,
            stored_arguments: None,
            worker,
            call,
            rounds,
        }
    }

    pub fn owner(&self) -> Arc<str> {
        self.call.owner.clone().unwrap_or_default()
    }

    pub fn account(&self) -> Account {
        self.surroundings.budget.account(&self.owner())
    }
}
