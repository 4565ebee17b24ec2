//! Runs one attempt of a task, and stores how it ends.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::ResultType;
use tokio_util::sync::CancellationToken;

use super::context::{Ending, Running, TaskContext};
use super::tool::Prepared;
use super::wire::to_json;
use crate::Question;
use crate::mcp::{Interruption, Next, RpcError, Safety, persist};

/// Runs a tool until its claim ends. Once `overdue` is cancelled, a tool that may start over
/// elsewhere is left to another node.
pub(super) async fn run(
    start: Prepared,
    running: Running,
    safety: Safety,
    overdue: CancellationToken,
) {
    let running = Arc::new(running);
    let worker = &running.worker;
    let outcome = tokio::select! {
        biased;
        _ = worker.stopped() => return,
        outcome = run_and_store(start, &running, safety, overdue) => outcome,
    };
    if let Err(error) = outcome {
        // This is refused only when the task has ended in some other way.
        _ = worker.fail(RpcError::from(error).to_json()).await;
    }
}

async fn run_and_store(
    start: Prepared,
    running: &Arc<Running>,
    safety: Safety,
    overdue: CancellationToken,
) -> Result<(), ErrorData> {
    let Running { worker, steps, .. } = &**running;
    // A suspended tool is replayed, so it is parked with the continuation that it began from.
    let began =
        if safety == Safety::Resumable { running.rounds().continuation() } else { String::new() };
    let tool = AssertUnwindSafe(async { start(TaskContext(running.clone())).await }).catch_unwind();
    let must_move = async {
        overdue.cancelled().await;
        if !safety.can_hand_over() {
            std::future::pending::<()>().await;
        }
        steps.idle().await;
    };
    let ended = tokio::select! {
        biased;
        ended = tool => ended,
        interruption = steps.interrupted() => return match interruption {
            Interruption::Suspended { questions, delay } => park(running, questions, began, delay).await,
            Interruption::Failed(error) => Err(error.into()),
        },
        () = must_move => return Ok(worker.hand_over("its node was closing").await?),
    };
    let Ok(outcome) = ended else { return Ok(worker.release("its tool panicked").await?) };
    steps.failure().map_or(Ok(()), Err)?;

    match outcome?.0 {
        Ending::Result(mut result) => {
            result.result_type = Some(ResultType::COMPLETE);
            Ok(worker.complete(to_json(&result)?).await?)
        }
        Ending::Park { questions, state, delay: chosen } => {
            let requests: Vec<_> = questions.iter().map(|(name, it)| (&**name, &**it)).collect();
            let next = running.rounds().interim(&requests, Some(&state))?;
            let (questions, continuation, delay) = match next {
                Next::Park { questions, continuation, delay } => (questions, continuation, delay),
                // The tool has been consumed, so its next round is a run of its own.
                Next::Again => (Vec::new(), running.rounds().continuation(), Duration::ZERO),
            };
            park(running, questions, continuation, chosen.unwrap_or(delay)).await
        }
    }
}

async fn park(
    running: &Running,
    questions: Vec<Question>,
    continuation: String,
    delay: Duration,
) -> Result<(), ErrorData> {
    let park = || running.worker.park(questions.clone(), continuation.as_str(), delay);
    // Boxed, so that a task does not carry room for the write while its tool runs.
    Ok(Box::pin(persist(park)).await?)
}
