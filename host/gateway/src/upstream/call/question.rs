//! Something that the upstream asks while it keeps a call, a task or a session open.

use std::fmt::Display;
use std::sync::{Arc, Mutex};

use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::wire::{Json, Outcome, RpcError};

type Reply = Box<dyn FnOnce(Outcome) + Send>;
/// Takes a question that its holder will not answer, with the holder's reason if it gave one.
type GiveBack = Box<dyn FnOnce(Option<RpcError>) + Send + Sync>;

/// How a question ended.
#[derive(Clone, Copy)]
pub enum Closed {
    Answered(Instant),
    /// The upstream no longer waits for an answer.
    Withdrawn,
}

/// The upstream's side of a question. It may be offered to one client's calls in turn.
pub struct Asked {
    pub request: Json,
    reply: Mutex<Option<Reply>>,
    pub closed: SetOnce<Closed>,
}

impl Asked {
    pub fn new(request: Json, reply: impl FnOnce(Outcome) + Send + 'static) -> Arc<Self> {
        Arc::new(Self { request, reply: Mutex::new(Some(Box::new(reply))), closed: SetOnce::new() })
    }

    fn take_reply(&self) -> Option<Reply> {
        self.reply.lock().expect("nothing panics while it holds the reply").take()
    }

    /// Only the first answer is sent.
    pub fn answer(&self, outcome: Outcome) {
        if let Some(reply) = self.take_reply() {
            reply(outcome);
            _ = self.closed.set(Closed::Answered(Instant::now()));
        }
    }

    pub fn refuse(&self, why: impl Display) {
        self.answer(Err(refusal(why)));
    }

    /// Closes the question without an answer.
    pub fn withdraw(&self) {
        if self.take_reply().is_some() {
            _ = self.closed.set(Closed::Withdrawn);
        }
    }
}

fn refusal(why: impl Display) -> RpcError {
    RpcError::internal(format!("mcp-durable refused the question: {why}"))
}

/// A question in the hands of whoever can put it to a client. If it is refused or dropped, it goes
/// to the next call that it may belong to, and after the last the upstream is told.
pub struct Question {
    /// Its method and parameters, as they stand in `inputRequests`.
    pub request: Json,
    /// The key of a question of the upstream's own task, as JSON. Every node sees the same one.
    pub key: Option<Json>,
    asked: Arc<Asked>,
    give_back: Option<GiveBack>,
}

impl Question {
    pub fn new(
        asked: Arc<Asked>,
        give_back: impl FnOnce(Option<RpcError>) + Send + Sync + 'static,
    ) -> Box<Self> {
        Box::new(Self {
            request: asked.request.clone(),
            key: None,
            asked,
            give_back: Some(Box::new(give_back)),
        })
    }

    /// A question that nobody else could take.
    pub fn last_chance(asked: Arc<Asked>) -> Box<Self> {
        Self::new(asked.clone(), move |error| {
            asked
                .answer(Err(error.unwrap_or_else(|| refusal("no call is waiting for its answer"))));
        })
    }

    pub fn answer(&mut self, outcome: Outcome) {
        self.give_back = None;
        self.asked.answer(outcome);
    }

    pub fn refuse(&mut self, why: impl Display) {
        if let Some(give_back) = self.give_back.take() {
            give_back(Some(refusal(why)));
        }
    }

    /// Resolves once no answer is wanted: the upstream has withdrawn the question, or has one.
    pub fn closed(&self) -> impl Future<Output = ()> + Send + use<> {
        let asked = self.asked.clone();
        async move { _ = asked.closed.wait().await }
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        if let Some(give_back) = self.give_back.take().filter(|_| !self.asked.closed.initialized())
        {
            give_back(None);
        }
    }
}
