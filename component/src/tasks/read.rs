//! Reads a task from the table. Memory is never asked: another node may have written.

use super::change::Write;
use crate::bindings::calls::StopReason;
use crate::bindings::types::{Cause, Detail, Exchange, Question, Status, Task};
use crate::call::Call;
use crate::database::statements::{Expire, Origin, OriginRow, Read, ReadRow, Statement};
use crate::database::{LARGE, SMALL, Utf8};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::json;

/// The largest outcome, message or set of questions that comes back from the first read.
const BATCH_ROOM: u64 = SMALL as u64;

const OVERDUE: &str = "The task did not finish within its time to live (ttl).";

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
    /// The service and the tool, while it waits for a node.
    pub waiting_for: Option<[String; 2]>,
    pub exchanges: Vec<Exchange>,
    /// The size of its message, outcome and exchanges in the table.
    pub bytes: u64,
}

impl State {
    fn new(id: TaskId, row: ReadRow) -> Self {
        let exchanges = row.question_keys.into_iter().zip(row.questions).zip(row.answers);
        let exchanges = exchanges.map(|((key, request), response)| Exchange {
            key,
            request,
            response: Some(response).filter(|response| !response.is_empty()),
        });
        let task = Task {
            id: id.into(),
            status: row.status,
            version: row.version,
            message: row.message,
            created_at: row.created_at,
            updated_at: row.updated_at,
            ttl_ms: row.ttl_ms,
            poll_interval_ms: row.poll_interval_ms,
            questions: Vec::new(),
            outcome: row.outcome,
        };
        Self {
            id,
            task,
            owner: row.owner,
            attempt: row.attempt,
            remaining_ms: row.remaining_ms,
            held_here: row.held_here,
            watched_here: row.watched_here,
            waiting_for: row.waiting_for.try_into().ok(),
            exchanges: exchanges.collect(),
            bytes: row.bytes,
        }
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

impl Call {
    /// With an owner, a task of a stranger or of another realm is not found, and nothing is done to it.
    pub fn read<'a>(
        &'a self,
        id: TaskId,
        owner: Option<&'a str>,
    ) -> impl Future<Output = Result<State>> + 'a {
        self.read_within(id, owner, u64::MAX)
    }

    /// If `State::bytes` is over `max_bytes`, the message, outcome and exchanges may be left out.
    pub async fn read_within(
        &self,
        id: TaskId,
        owner: Option<&str>,
        max_bytes: u64,
    ) -> Result<State> {
        let mut large = None;
        loop {
            let row = self.fetch(id, large, |room| Read { room, id }).await?;
            if owner.is_some_and(|owner| owner != row.owner || !row.in_realm) {
                return Err(Error::not_found());
            }
            if row.remaining_ms.is_some_and(|remaining| remaining <= 0) {
                Box::pin(self.expire(id)).await?;
            } else if row.bytes > room_for(large) && row.bytes <= max_bytes {
                large = Some(row.bytes);
            } else {
                return Ok(State::new(id, row));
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

    /// What `read` leaves out. Unless it is wanted `whole`, a large call and continuation are too.
    pub async fn origin(&self, id: TaskId, whole: bool) -> Result<OriginRow> {
        let mut large = None;
        loop {
            let row = self.fetch(id, large, |room| Origin { room, id }).await?;
            if !whole || row.bytes <= room_for(large) {
                return Ok(row);
            }
            large = Some(row.bytes);
        }
    }

    pub async fn detail(&self, state: State) -> Result<Detail> {
        let origin = self.origin(state.id, true).await?;
        Ok(Detail {
            steps: self.steps(state.id, origin.step_bytes).await?,
            service: origin.service,
            tool: origin.tool,
            node: origin.node,
            trace: origin.trace,
            call: origin.call.ok_or_else(crate::database::unexpected)?,
            continuation: origin.continuation,
            repeatable: origin.repeatable,
            reruns: origin.reruns,
            lost_ms: origin.lost_ms,
            cause: origin.cause,
            retry_of: origin.retry_of,
            retried_as: origin.retried_as,
            owner: state.owner.clone(),
            attempt: state.attempt,
            exchanges: state.exchanges.clone(),
            task: state.into_task(),
        })
    }

    /// Stores the failure of a task that the database's clock finds overdue.
    pub async fn expire(&self, id: TaskId) -> Result<()> {
        let (error, message) = (Utf8(json::internal_error(OVERDUE)), Utf8(OVERDUE.into()));
        let ending = (Status::Failed, Some(Cause::Expired));
        if let Write::Applied(_) =
            self.write_ending(id, 0, Expire { error, message, id }, ending).await?
        {
            self.node.wake(id);
        }
        Ok(())
    }

    /// Reads a row whose payload is left out of a batch unless it is small. Given the size of a
    /// `large` one, the row is fetched in the lane for that size.
    async fn fetch<S: Statement>(
        &self,
        id: TaskId,
        large: Option<u64>,
        with_room: impl FnOnce(u64) -> S,
    ) -> Result<S::Row> {
        let (bytes, room) = (large.unwrap_or(0) as usize, room_for(large));
        self.batch(id, bytes, with_room(room)).await?.row.ok_or_else(Error::not_found)
    }
}

/// The largest payload that a read brings back, given the size that an earlier read found. It is the
/// same for all entries of a lane.
fn room_for(large: Option<u64>) -> u64 {
    match large {
        None => BATCH_ROOM,
        Some(bytes) if bytes <= LARGE as u64 => LARGE as u64,
        Some(_) => i64::MAX as u64,
    }
}

impl Error {
    /// Whether the error says that a claim is no longer good.
    pub(crate) fn ends_claim(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::Finished | ErrorKind::Stale)
    }
}
