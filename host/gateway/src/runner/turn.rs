//! One request to the upstream inside a task: its progress, its questions, and the task that the
//! upstream may make of it.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::timeout;

use super::answers::response;
use super::assignment::Assignment;
use super::head::Head;
use crate::store_errors::{RETRY, persist};
use crate::upstream::{Cause, Event, Question, UpstreamTask};
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Answer, Store, Worker, mcp};

/// The least time between two writes of a status message. Those in between are skipped.
const MESSAGE_GAP: Duration = Duration::from_millis(100);

/// How a request ended.
pub enum End {
    Reply(Outcome),
    /// The upstream has not started it, and may have said when to try again.
    NotStarted(Cause, Option<Duration>),
    /// The upstream failed, and may have begun the work.
    Lost(Cause),
    /// The task must fail with this error, though the upstream has not replied.
    Failed(RpcError),
}

/// Work with the store that must not hold up the upstream's reply.
type Chores = FuturesUnordered<BoxFuture<'static, Done>>;

enum Done {
    Message,
    Answer(Option<Answer>),
    Failed(RpcError),
}

/// Follows the request to its end. Dropping the future cancels it, unless the task has been
/// checkpointed with a task of the upstream.
pub async fn run(task: &mut Assignment, mut head: Box<Head>) -> End {
    let leaving = task.surroundings.shutdown.leaving.clone();
    let mut leaving = pin!(leaving.cancelled().fuse());
    let (mut chores, mut writing) = (Chores::new(), false);
    loop {
        if let Some(theirs) = head.upstream_task.take() {
            if let Err(error) = Box::pin(checkpoint(task, *theirs)).await {
                return End::Failed(error.into());
            }
            head.call.detach();
        }
        if !writing && let Some(progress) = head.progress.take() {
            writing = true;
            chores.push(set_message(task.worker.clone(), status_message(&progress)).boxed());
        }
        let event = match head.event.take() {
            Some(event) => event,
            None => tokio::select! {
                biased;
                Some(done) = chores.next() => {
                    match done {
                        Done::Message => writing = false,
                        Done::Answer(Some(answer)) => task.rounds.answered(answer),
                        Done::Answer(None) => {}
                        Done::Failed(error) => return End::Failed(error),
                    }
                    continue;
                }
                event = head.call.next() => event,
                // If it is still waiting to be sent, another node can have it.
                () = &mut leaving => {
                    head.call.withdraw();
                    continue;
                }
            },
        };
        match event {
            Event::Progress(params) => head.progress = Some(params),
            Event::Question(question) => chores.extend(Box::pin(ask(task, question)).await),
            Event::Task(theirs) => head.upstream_task = Some(theirs),
            Event::Reply(outcome) => return End::Reply(outcome),
            Event::Unsent(cause) => return End::NotStarted(cause, None),
            Event::Busy { cause, retry_after } => return End::NotStarted(cause, retry_after),
            Event::Lost(cause) => return End::Lost(cause),
            Event::Log(_) | Event::Notification(..) => {}
        }
    }
}

/// Stores what any node needs to follow the upstream's task. This node is then free to leave.
async fn checkpoint(task: &mut Assignment, theirs: UpstreamTask) -> mcp_durable::Result<()> {
    let continuation = task.rounds.follow(Json::encode(&theirs).text());
    persist(|| task.worker.checkpoint(&continuation)).await?;
    (task.following, task.unmovable) = (Some(Box::new(theirs)), None);
    Ok(())
}

async fn set_message(worker: Worker, message: String) -> Done {
    _ = worker.set_message(message).await;
    tokio::time::sleep(MESSAGE_GAP).await;
    Done::Message
}

fn status_message(progress: &Object) -> String {
    let number = |name| progress.get(name).map(Json::text);
    match (progress.string("message"), number("progress").unwrap_or("0"), number("total")) {
        (Some(message), ..) => message.into(),
        (None, done, Some(total)) => format!("{done}/{total}"),
        (None, done, None) => done.into(),
    }
}

/// Gives the chore that puts a question to the task's owner, unless the question is refused.
async fn ask(
    task: &mut Assignment,
    mut question: Box<Question>,
) -> Option<BoxFuture<'static, Done>> {
    let stored = match give_key(task, &question).await {
        Ok(stored) => stored,
        Err(error) => {
            question.refuse(error);
            return None;
        }
    };
    let (store, worker) = (task.surroundings.store.clone(), task.worker.clone());
    let (owner, limit) = (task.call.owner.clone()?, task.answer_timeout.unwrap_or(Duration::MAX));
    // A question with no key came on this node's own stream, so no other node could answer it.
    let is_ours_alone = task.following.is_some() && question.key.is_none();
    let unmovable = is_ours_alone.then(|| task.surroundings.shutdown.unmovable.token());
    let asking = async move {
        let _unmovable = unmovable;
        let answering = await_answer(&store, &worker, &owner, &stored, question.closed());
        match timeout(limit, answering).await {
            Ok(Ok(answer)) => Done::Answer(answer.inspect(|answer| {
                let malformed = || RpcError::invalid_params("the answer is not an object");
                let answer = response(answer.response.clone());
                question.answer(answer.and_then(|it| it.object().ok_or_else(malformed)));
            })),
            Ok(Err(error)) => {
                question.refuse(RpcError::from(error));
                Done::Answer(None)
            }
            Err(_) => Done::Failed(RpcError::internal(format!("no answer came within {limit:?}"))),
        }
    };
    Some(asking.boxed())
}

async fn give_key(
    task: &mut Assignment,
    question: &Question,
) -> Result<mcp_durable::Question, RpcError> {
    let request = question.request.text();
    mcp::check_question(request, &task.call.capabilities().text())?;
    let (Some(key), Some(theirs)) = (&question.key, &task.following) else {
        return Ok(task.rounds.question(r#""""#, request)?);
    };
    // Each node that follows the upstream's task sees this question, and must find the same answer.
    let name = Json::from(format!("{} {}", theirs.id, key.text()).as_str());
    if let Some(ours) = task.rounds.named(name.text()) {
        let asked = task.rounds.exchange(ours).map_or(request, |it| &it.request);
        return Ok(mcp_durable::Question::new(ours, asked));
    }
    let stored = task.rounds.question(name.text(), request)?;
    let continuation = task.rounds.continuation();
    persist(|| task.worker.checkpoint(&continuation)).await?;
    Ok(stored)
}

/// Stores a question and waits for its answer. If the upstream takes it back first, it is closed.
async fn await_answer(
    store: &Store,
    worker: &Worker,
    owner: &str,
    question: &mcp_durable::Question,
    withdrawn: impl Future<Output = ()>,
) -> mcp_durable::Result<Option<Answer>> {
    let closing = async {
        withdrawn.await;
        // The answer is ignored until the question itself has been stored, so it is repeated.
        loop {
            let answer = Answer::new(&question.key, mcp::WITHDRAWN);
            _ = store.answer(owner, &worker.claim().task, vec![answer]).await;
            tokio::time::sleep(RETRY).await;
        }
    };
    tokio::select! {
        answers = persist(|| worker.ask(vec![question.clone()])) => Ok(answers?.pop()),
        never = closing => never,
    }
}
