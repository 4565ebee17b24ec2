//! Reads a task from the table. Memory is never asked: another node may have written.

use std::sync::LazyLock;

use crate::bindings::calls::StopReason;
use crate::bindings::sql::Value;
use crate::bindings::types::{Detail, Exchange, Question, Status, Task};
use crate::call::Call;
use crate::database::{Column, Columns, LARGE, Lane, Row};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::json;

/// The largest outcome, message or set of questions that comes back in a batch.
const BATCH_ROOM: u64 = 64 << 10;

const OVERDUE: &str = "The task did not finish within its time to live (ttl).";
static OVERDUE_ERROR: LazyLock<String> = LazyLock::new(|| json::internal_error(OVERDUE));

/// The part of a task that changes.
pub struct State {
    pub id: TaskId,
    /// With no questions: those are in `exchanges`.
    pub task: Task,
    pub owner: String,
    pub attempt: u32,
    /// Until the time to live runs out, for an unfinished task that has one.
    pub remaining_ms: Option<i64>,
    pub held_here: bool,
    pub watched_here: bool,
    /// The service whose node it waits for.
    pub waiting_for: Option<String>,
    pub exchanges: Vec<Exchange>,
}

impl State {
    fn from_row(id: TaskId, row: &mut Row) -> Result<Self> {
        let (owner, status, version, attempt) =
            (row.next()?, row.next()?, row.next()?, row.next()?);
        let (created_at, updated_at) = (row.next()?, row.next()?);
        let (ttl_ms, poll_interval_ms, remaining_ms) = (row.next()?, row.next()?, row.next()?);
        let (held_here, watched_here, waiting_for) = (row.next()?, row.next()?, row.next()?);
        let (message, outcome) = (row.next()?, row.next()?);
        let [keys, requests, responses]: [Vec<String>; 3] = [row.next()?, row.next()?, row.next()?];
        let exchanges = keys.into_iter().zip(requests).zip(responses);
        let exchanges = exchanges.map(|((key, request), response)| Exchange {
            key,
            request,
            response: Some(response).filter(|response| !response.is_empty()),
        });
        let task = Task {
            id: id.into(),
            status,
            version,
            message,
            created_at,
            updated_at,
            ttl_ms,
            poll_interval_ms,
            questions: Vec::new(),
            outcome,
        };
        let exchanges = exchanges.collect();
        Ok(Self {
            id,
            task,
            owner,
            attempt,
            remaining_ms,
            held_here,
            watched_here,
            waiting_for,
            exchanges,
        })
    }

    pub fn is_finished(&self) -> bool {
        !matches!(self.task.status, Status::Working | Status::InputRequired)
    }

    pub fn exchange(&self, key: &str) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| exchange.key == key)
    }

    /// The task as its owner sees it.
    pub fn into_task(self) -> Task {
        let mut task = self.task;
        if task.status == Status::InputRequired {
            let open = self.exchanges.into_iter().filter(|exchange| exchange.response.is_none());
            task.questions = open.map(|it| Question { key: it.key, request: it.request }).collect();
        }
        task
    }
}

/// The part of a task that stays the same for a whole attempt.
pub struct Origin {
    pub repeatable: bool,
    pub reruns: u32,
    rest: Row,
}

impl Call {
    /// With an owner, a stranger's task is not found, and nothing is done to it.
    pub async fn read(&self, id: TaskId, owner: Option<&str>) -> Result<State> {
        let mut large = None;
        loop {
            let node = self.node.clone();
            let write = move |columns: &mut Columns, room| {
                columns.shared_text(&node.id).shared_number(room).text(id);
            };
            let (bytes, mut row) = self.fetch(Lane::Read, id, large, write).await?;
            let state = State::from_row(id, &mut row)?;
            if owner.is_some_and(|owner| owner != state.owner) {
                return Err(Error::not_found());
            }
            if state.remaining_ms.is_some_and(|remaining| remaining <= 0) {
                Box::pin(self.expire(id)).await?;
            } else if large.is_none() && bytes > BATCH_ROOM {
                large = Some(bytes);
            } else {
                return Ok(state);
            }
        }
    }

    /// Reads a task for its worker. If the claim has ended, says why and stops the worker.
    pub async fn check_claim(&self, id: TaskId, attempt: u32) -> Result<State> {
        self.judge_claim(id, attempt, self.read(id, None).await)
    }

    pub fn judge_claim(&self, id: TaskId, attempt: u32, read: Result<State>) -> Result<State> {
        let finished = |status| Error::new(ErrorKind::Finished, format!("the task {status}"));
        let (reason, error) = match read {
            Err(error) if error.kind == ErrorKind::NotFound => (StopReason::Deleted, error),
            Err(error) => return Err(error),
            Ok(state) if state.attempt != attempt => {
                let message = format!("the claim is stale: attempt {attempt} has ended");
                (StopReason::Superseded, Error::new(ErrorKind::Stale, message))
            }
            Ok(state) => match state.task.status {
                Status::Cancelled => {
                    if self.node.held_attempt(id).is_some() {
                        self.node.woke(state.task.updated_at);
                    }
                    (StopReason::Cancelled, finished("was cancelled"))
                }
                Status::Completed => (StopReason::Finished, finished("has already completed")),
                Status::Failed => (StopReason::Finished, finished("has already failed")),
                Status::Working | Status::InputRequired => return Ok(state),
            },
        };
        self.node.let_go(id, attempt, reason);
        Err(error)
    }

    pub async fn origin(&self, id: TaskId, whole: bool) -> Result<Origin> {
        let write = move |columns: &mut Columns, room| {
            columns.shared_number(room).text(id);
        };
        let (bytes, mut row) = self.fetch(Lane::Origin, id, None, write).await?;
        if whole && bytes > BATCH_ROOM {
            row = self.fetch(Lane::Origin, id, Some(bytes), write).await?.1;
        }
        Ok(Origin { repeatable: row.next()?, reruns: row.next()?, rest: row })
    }

    pub async fn detail(&self, state: State) -> Result<Detail> {
        let Origin { repeatable, reruns, mut rest } = self.origin(state.id, true).await?;
        Ok(Detail {
            service: rest.next()?,
            tool: rest.next()?,
            node: rest.next()?,
            trace: rest.next()?,
            call: rest.next()?,
            continuation: rest.next()?,
            repeatable,
            reruns,
            owner: state.owner.clone(),
            attempt: state.attempt,
            exchanges: state.exchanges.clone(),
            task: state.into_task(),
        })
    }

    /// Stores the failure of a task that the database's clock finds overdue.
    pub async fn expire(&self, id: TaskId) -> Result<()> {
        let write = move |columns: &mut Columns| {
            columns.shared_bytes(&OVERDUE_ERROR).shared_bytes(OVERDUE).text(id);
        };
        self.write(Lane::Expire, id, 0, write).await.map(drop)
    }

    /// A row and the size of its payload, which is left out of a batch unless it is small. Given
    /// that size, the row is fetched whole and alone.
    async fn fetch(
        &self,
        lane: Lane,
        id: TaskId,
        large: Option<u64>,
        write: impl Fn(&mut Columns, u64) + 'static,
    ) -> Result<(u64, Row)> {
        let (bytes, room) = match large {
            Some(bytes) => ((bytes as usize).max(LARGE + 1), i64::MAX as u64),
            None => (0, BATCH_ROOM),
        };
        let served = self.batch(lane, id, bytes, move |columns| write(columns, room)).await?;
        let mut row = served.row.ok_or_else(Error::not_found)?;
        Ok((row.next()?, row))
    }
}

impl Error {
    /// Whether the error says that a claim is no longer good.
    pub(crate) fn ends_claim(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::Finished | ErrorKind::Stale)
    }
}

pub const STATUSES: [(Status, &str); 5] = [
    (Status::Working, "working"),
    (Status::InputRequired, "input_required"),
    (Status::Completed, "completed"),
    (Status::Failed, "failed"),
    (Status::Cancelled, "cancelled"),
];

impl Column for Status {
    fn from_value(value: Value) -> Option<Self> {
        let text = String::from_value(value)?;
        STATUSES.iter().find(|(_, name)| *name == text).map(|(status, _)| *status)
    }
}
