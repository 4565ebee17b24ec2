//! The one client on standard input and output, which has the upstream to itself.
//!
//! The upstream is told this client's own capabilities, and the two exchange what belongs to no
//! call as they would over a direct connection: roots and their changes above all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::reading::Received;
use super::session::Session;
use crate::request::Outlet;
use crate::upstream::{Question, SoleClient, Supervisor};
use crate::wire::{Json, Object, RpcError, message, protocol};

/// Starts the id of each such question. The id of a task's question starts with the task's.
const PREFIX: &str = "upstream-";
/// The key of the gateway's own question for roots.
const ROOTS: &str = "mcp-durable/roots";

pub struct Sole {
    upstream: Arc<Supervisor>,
    /// The questions that the client has been sent, by their ids.
    open: Mutex<HashMap<String, Box<Question>>>,
}

/// The questions on their way to an older client.
pub type Questions = mpsc::UnboundedReceiver<Box<Question>>;

impl Sole {
    pub fn new(upstream: Arc<Supervisor>) -> Self {
        Self { upstream, open: Mutex::default() }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<String, Box<Question>>> {
        self.open.lock().expect("nothing panics while it holds the questions")
    }

    /// Tells the upstream of a client that has sent `initialize`.
    pub async fn introduce_session(&self, session: &Session) -> Questions {
        let (sender, questions) = mpsc::unbounded_channel();
        let client =
            SoleClient::new(session.capabilities.clone(), session.info.clone(), Some(sender));
        self.upstream.serve_only(client).await;
        questions
    }

    /// Tells the upstream of a client that has not, going by its first request.
    pub async fn introduce_request(&self, first: &Received) {
        let call = &first.request.call;
        let info = call.meta.object(protocol::CLIENT_INFO).map(Json::from);
        self.upstream.serve_only(SoleClient::new(call.capabilities().into(), info, None)).await;
    }

    /// Asks a client of the current revision for its roots before each call, if an older upstream
    /// keeps them. That revision has no way to announce a change. It gives the reply that asks, or
    /// nothing once the call has brought the answer.
    pub async fn ask_for_roots(&self, received: &mut Received) -> Option<Object> {
        let caller = received.request.caller();
        let params = &mut received.request.call.params;
        let is_first_round =
            protocol::is_call(&received.request.call.method) && !params.has("requestState");
        if received.session.is_some() || !is_first_round || !self.upstream.wants_roots().await {
            return None;
        }
        let Some(answers) = params.object("inputResponses") else {
            let questions = Object::new().with(ROOTS, Json::literal(r#"{"method":"roots/list"}"#));
            return Some(
                Object::new().with("resultType", "input_required").with("inputRequests", questions),
            );
        };
        if let Some(roots) = answers.object(ROOTS) {
            params.remove("inputResponses");
            self.upstream.set_roots(&caller, roots).await;
        }
        None
    }

    /// Sends the client each question, and tells it of those that the upstream withdraws.
    pub async fn ask(&self, mut questions: Questions, outlet: &Outlet) {
        // Once the client has gone, the questions that it leaves open are given back.
        struct GiveBack<'a>(&'a Sole);
        impl Drop for GiveBack<'_> {
            fn drop(&mut self) {
                drop(std::mem::take(&mut *self.0.open()));
            }
        }
        let _give_back = GiveBack(self);
        let (mut closing, mut count) = (FuturesUnordered::new(), 0_u64);
        loop {
            tokio::select! {
                Some(question) = questions.recv() => {
                    count += 1;
                    let id = format!("{PREFIX}{count}");
                    let (message, closed) = (request(&id, &question), question.closed());
                    self.open().insert(id.clone(), question);
                    closing.push(async move { (closed.await, id).1 });
                    outlet.send(message).await;
                }
                Some(id) = closing.next() => if self.open().remove(&id).is_some() {
                    let params = Object::new().with("requestId", id.as_str());
                    outlet.notify("notifications/cancelled", &params).await;
                },
                else => return,
            }
        }
    }

    /// Whether a response is to one of these questions.
    pub fn asked(id: &Json) -> bool {
        id.string().is_some_and(|id| id.starts_with(PREFIX) && !id.contains(' '))
    }

    pub fn answer(&self, id: &Json, outcome: Result<Json, RpcError>) {
        let Some(mut question) = id.string().and_then(|id| self.open().remove(&*id)) else {
            return tracing::info!("dropped a client's answer to a question that has closed");
        };
        let malformed = || RpcError::invalid_params("the answer is not an object");
        question.answer(outcome.and_then(|answer| answer.object().ok_or_else(malformed)));
    }
}

fn request(id: &str, question: &Question) -> String {
    let asked = question.request.object().unwrap_or_default();
    let (method, params) = (asked.string("method"), asked.object("params"));
    message::request(&id.into(), &method.unwrap_or_default(), &params.unwrap_or_default())
}
