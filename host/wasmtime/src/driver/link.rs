//! How callers reach the driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit, mpsc, oneshot};

use crate::bindings::calls::{Call, Operation, Output};
use crate::{Claim, Error, ErrorKind, Result, Run, Worker};

/// The component never refuses a held task's outcome for lack of room, so large ones wait out here.
const OUTCOME_MEBIBYTES: u32 = 256;

pub(super) struct Responder {
    pub reply: oneshot::Sender<Result<Reply>>,
    /// The caller's, for the statements that serve it.
    pub span: tracing::Span,
}

#[expect(clippy::large_enum_variant, reason = "nearly every request is a call")]
pub(super) enum Command {
    Call(Call, Option<Responder>),
    WorkerDropped(Claim),
    Subscribe(mpsc::UnboundedSender<Run>),
}

pub(crate) struct Reply {
    pub output: Output,
    /// For a new held task. The driver makes it, so the task is settled even if its caller has gone.
    pub worker: Option<Worker>,
}

/// What the driver and its callers both see.
pub(super) struct LinkState {
    last_call: AtomicU64,
    pub hearing: AtomicBool,
    outcomes: Semaphore,
}

impl LinkState {
    pub fn new() -> Self {
        Self {
            last_call: AtomicU64::new(0),
            hearing: AtomicBool::new(false),
            outcomes: Semaphore::new(OUTCOME_MEBIBYTES as usize),
        }
    }

    pub fn call(&self, operation: Operation) -> Call {
        Call { id: self.last_call.fetch_add(1, Relaxed) + 1, operation, replay: false }
    }
}

#[derive(Clone)]
pub(crate) struct Link {
    pub(super) requests: mpsc::UnboundedSender<Command>,
    pub(super) state: Arc<LinkState>,
}

impl Link {
    pub async fn request(&self, operation: Operation) -> Result<Reply> {
        received(self.submit(operation).1.await)
    }

    pub async fn call(&self, operation: Operation) -> Result<Output> {
        Ok(self.request(operation).await?.output)
    }

    /// For an operation with no output.
    pub async fn run(&self, operation: Operation) -> Result<()> {
        self.request(operation).await.map(drop)
    }

    /// For an operation that may wait for days: dropping the future abandons it.
    pub async fn wait(&self, operation: Operation) -> Result<Output> {
        let (id, reply) = self.submit(operation);
        let guard = AbandonOnDrop(self, id);
        let reply = reply.await;
        std::mem::forget(guard);
        Ok(received(reply)?.output)
    }

    pub async fn room_for(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        match (bytes >> 20).min(OUTCOME_MEBIBYTES as usize) as u32 {
            0 => None,
            mebibytes => self.state.outcomes.acquire_many(mebibytes).await.ok(),
        }
    }

    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Run> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.send(Command::Subscribe(sender));
        receiver
    }

    pub fn worker_dropped(&self, claim: Claim) {
        self.send(Command::WorkerDropped(claim));
    }

    pub fn is_hearing(&self) -> bool {
        self.state.hearing.load(Relaxed)
    }

    fn submit(&self, operation: Operation) -> (u64, oneshot::Receiver<Result<Reply>>) {
        let (sender, reply) = oneshot::channel();
        let responder = Responder { reply: sender, span: crate::observer::caller_span() };
        let call = self.state.call(operation);
        let id = call.id;
        self.send(Command::Call(call, Some(responder)));
        (id, reply)
    }

    /// With the driver gone the request is dropped, which its caller sees as `Closed`.
    fn send(&self, request: Command) {
        let _ = self.requests.send(request);
    }
}

fn received(reply: Result<Result<Reply>, oneshot::error::RecvError>) -> Result<Reply> {
    reply.unwrap_or_else(|_| Err(Error::new(ErrorKind::Closed, "the store is closed")))
}

struct AbandonOnDrop<'a>(&'a Link, u64);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.send(Command::Call(self.0.state.call(Operation::Abandon(self.1)), None));
    }
}

/// Unwraps the case of `Output` that the WIT promises for an operation.
macro_rules! output {
    ($output:expr, $case:ident) => {
        match $output {
            Output::$case(value) => Ok(value),
            _ => Err($crate::Error::new(
                $crate::ErrorKind::Internal,
                concat!("the component's output is not ", stringify!($case)),
            )),
        }
    };
}
pub(crate) use output;
