//! One run of a task on this node: from its first request to its outcome, its park, or its return
//! to the queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Instrument;

use super::answers::response;
use super::arguments;
use super::assignment::{Assignment, Surroundings};
use super::head::Head;
use super::places::Place;
use super::turn::{self, End};
use crate::store_errors::persist;
use crate::telemetry;
use crate::upstream::{self, Call, Cause};
use crate::wire::{Json, Object, RpcError, protocol};
use mcp_durable::StopReason;
use mcp_durable::mcp::{self, Next, Recovery};

/// How long a task waits on a full node before it goes back to the queue.
const PLACE_TIMEOUT: Duration = Duration::from_secs(1);

/// How long after its pause a parked task may take to show in the queue.
const WAKE_MARGIN: Duration = Duration::from_secs(1);

/// Marks a task that was in a process when that died, and so may have killed it. The mark travels in
/// the status message, which tells the owner and whichever node runs the task next.
pub const SUSPECT: &str = "it runs in a process of its own from now on";

/// Runs until the task ends, parks or is no longer this node's. `head` is its call, if that has been
/// sent already.
pub async fn run(mut task: Assignment, head: Option<Box<Head>>) {
    let (worker, tool) = (task.worker.clone(), task.call.tool());
    let name = tool.as_deref().unwrap_or(&task.call.method);
    let span = telemetry::task_span(&worker.claim().task, name, &task.call.trace);
    let stop = tokio::select! {
        biased;
        () = work(&mut task, head).instrument(span) => None,
        reason = worker.stopped() => Some(reason),
    };
    // Dropping the work has cancelled an ordinary call. A task of the upstream is cancelled only if
    // no other node will follow it.
    if let Some(theirs) = task.following.filter(|_| stop != Some(StopReason::Superseded)) {
        task.surroundings.upstream.cancel_task(task.call, *theirs);
    }
}

async fn work(task: &mut Assignment, head: Option<Box<Head>>) {
    let began = head.as_ref().map_or_else(Instant::now, |head| head.began);
    let Some(outcome) = Box::pin(converse(task, head)).await.transpose() else { return };
    task.surroundings.tools.measure(&task.call, began, &outcome);
    let bytes = outcome.as_ref().unwrap_or_else(|error| error.object()).size();
    let _charges = task.account().keep_result(bytes);
    // The `map` drops the upstream's message, which may be large, before the write begins. The
    // writes are boxed so that a task does not carry room for them while it waits.
    let stored = match outcome.map(|result| result.text()) {
        Ok(result) => Box::pin(task.worker.complete(result)).await,
        Err(error) => Box::pin(task.worker.fail(error.object().text())).await,
    };
    if let Err(error) = stored {
        tracing::debug!(task = task.worker.claim().task, "the outcome was not stored: {error}");
    }
}

/// Calls the upstream until there is a result. `None` means the task was parked or given back.
async fn converse(
    task: &mut Assignment,
    mut head: Option<Box<Head>>,
) -> Result<Option<Object>, RpcError> {
    let place = match &mut head {
        Some(head) => Ok(head.place.take()),
        None => place(&task.surroundings, task.owner()).await,
    };
    let _place = match place {
        Ok(place) => place,
        Err((reason, not_before)) => {
            Box::pin(defer(task, reason, not_before)).await;
            return Ok(None);
        }
    };
    loop {
        let head = match head.take() {
            Some(head) => head,
            None => {
                if let Some(stored) = task.stored_arguments.take() {
                    Box::pin(stored.restore(&mut task.call)).await?;
                }
                Head::new(send(task)?, None)
            }
        };
        arguments::drop_if_large(task, &head.call);
        let outcome = match turn::run(task, head).await {
            End::Reply(outcome) => outcome,
            End::Failed(error) => return Err(error),
            End::NotStarted(cause, not_before) => {
                Box::pin(defer(task, &cause.to_string(), not_before)).await;
                return Ok(None);
            }
            End::Lost(cause) => {
                Box::pin(settle_loss(task, cause)).await;
                return Ok(None);
            }
        };
        task.following = None;
        match outcome {
            Ok(result) if protocol::is_interim(&result) => {
                if let Next::Park { questions, continuation, delay } = end_round(task, &result)? {
                    let park = || task.worker.park(questions.clone(), &continuation, delay);
                    Box::pin(persist(park)).await?;
                    if questions.is_empty() {
                        let due = Instant::now() + delay + WAKE_MARGIN;
                        task.surroundings.next_round.send_modify(|it| *it = due.max(*it));
                    }
                    return Ok(None);
                }
            }
            Ok(result) => return Ok(Some(result)),
            Err(error) => Box::pin(recover(task, error)).await?,
        }
    }
}

/// A place among the node's running calls, or else why and for how long the task must wait.
async fn place(
    surroundings: &Surroundings,
    owner: Arc<str>,
) -> Result<Place, (&'static str, Option<Duration>)> {
    let Surroundings { places, shutdown, .. } = surroundings;
    if shutdown.leaving.is_cancelled() {
        return Err(("its node began to shut down", Some(Duration::ZERO)));
    } else if let place @ Some(_) = places.try_take(&owner) {
        return Ok(place);
    }
    // The store counts only tasks, so it may give this node one while calls without a task fill it.
    match Box::pin(tokio::time::timeout(PLACE_TIMEOUT, places.take(&owner))).await {
        Ok(place) => Ok(place),
        Err(_) if !places.is_node_full() => {
            Err(("its owner runs as many calls as they may (max-running-per-owner)", None))
        }
        Err(_) => Err(("its node runs as many calls as it may (max-running)", None)),
    }
}

/// Follows the upstream's task if there is one, and otherwise sends the next request.
fn send(task: &Assignment) -> Result<Call, RpcError> {
    let upstream = &task.surroundings.upstream;
    Ok(match &task.following {
        Some(theirs) => {
            let call = upstream.follow(task.call.clone(), (**theirs).clone());
            call.detach();
            call
        }
        None => upstream.call(next_request(task)?),
    })
}

/// The stored call, with the answers and the state of the last round if there was one.
fn next_request(task: &Assignment) -> Result<upstream::Request, RpcError> {
    let mut call = task.call.clone();
    let Some(retry) = task.rounds.retry() else { return Ok(call) };
    call.params.remove("inputResponses");
    call.params.remove("requestState");
    let answers = retry.responses.iter();
    let answers = answers.map(|&(name, it)| Ok((Json::raw(name.into()), response(it.into())?)));
    let answers: Object = answers.collect::<Result<_, RpcError>>()?;
    if !answers.is_empty() {
        call.params.set("inputResponses", answers);
    }
    if let Some(state) = retry.state {
        call.params.set("requestState", Json::raw(state.into()));
    }
    Ok(call)
}

fn end_round(task: &mut Assignment, interim: &Object) -> Result<Next, RpcError> {
    let requests = interim.object("inputRequests").unwrap_or_default();
    let members: Vec<_> = requests.members().collect();
    let requests: Vec<_> = members.iter().map(|(name, it)| (name.text(), it.text())).collect();
    let capabilities = task.call.capabilities().text();
    requests.iter().try_for_each(|(_, request)| mcp::check_question(request, &capabilities))?;
    Ok(task.rounds.interim(&requests, interim.get("requestState").map(Json::text))?)
}

/// Succeeds if the call is to start over. Otherwise it gives the error that the task fails with.
async fn recover(task: &mut Assignment, error: RpcError) -> Result<(), RpcError> {
    // Only a request that carried a state can have had it rejected, so others need no fresh hints.
    let stored_state = task.call.params.has("requestState");
    if !task.rounds.retry().map_or(stored_state, |retry| retry.state.is_some()) {
        return Err(error);
    }
    let Ok(safety) = task.surroundings.tools.present_safety(&task.call).await else {
        return Err(error);
    };
    match task.rounds.recover(error.code(), safety)? {
        Recovery::StartOver => Ok(()),
        Recovery::Fail { advice: None } => Err(error),
        Recovery::Fail { advice: Some(advice) } => {
            let message = format!("{error} ({advice})");
            Err(error.with("message", message.as_str()))
        }
    }
}

/// Gives the task back to the queue, at no cost. Its next run repeats nothing of this one.
async fn defer(task: &mut Assignment, reason: &str, not_before: Option<Duration>) {
    task.following = None;
    let reason = if task.call.alone { format!("{reason}; {SUSPECT}") } else { reason.into() };
    _ = task.worker.defer(reason, not_before).await;
}

async fn settle_loss(task: &mut Assignment, cause: Cause) {
    if task.following.is_some() {
        return defer(task, &cause.to_string(), None).await;
    }
    let is_suspect = matches!(cause, Cause::Exited { .. } | Cause::Hung(_))
        && task.surroundings.tools.safety(&task.call).is_repeatable();
    let words = if is_suspect { format!("{cause}; {SUSPECT}") } else { cause.to_string() };
    // A call that may have been a bystander loses no attempt. Once it runs alone, a crash is its own.
    _ = if cause.has_other_suspects() && !task.call.alone {
        task.worker.hand_over(words).await
    } else {
        task.worker.release(words).await
    };
}
