//! A task's questions across rounds, parks and reruns.
//!
//! Upstreams reuse their keys and a task must not, so each question gets a fresh key, which is
//! mapped back for the upstream. When a call starts over, a question that is the same as an earlier
//! one gets the earlier answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::wire::{Json, Object, RpcError};
use mcp_durable::{Exchange, Question};

/// How often a call starts over before its owner is asked anything new.
const MAX_RESTARTS: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(5);
/// Holds the error that an older client sent in place of an answer.
const REFUSAL: &str = "mcp-durable/error";

/// What a task is parked with.
#[derive(Default, Serialize, Deserialize)]
struct Continuation {
    /// The upstream's `requestState`.
    state: Option<Json>,
    /// The task's key and the upstream's for each question of the last round.
    keys: Vec<(String, Json)>,
    /// The keys of earlier questions that this run of the call has not asked again yet.
    spare: Vec<String>,
    /// Rounds in a row with no question.
    idle: u32,
    restarts: u32,
}

pub struct Rounds {
    exchanges: Vec<Exchange>,
    now: Continuation,
    /// Whether the next request is the stored one, with any answers that its client gave.
    as_stored: bool,
}

pub enum Next {
    /// Every question has an answer already.
    Again,
    Park {
        questions: Vec<Question>,
        continuation: Json,
        delay: Duration,
    },
}

impl Rounds {
    pub fn first(params: &Object) -> Self {
        Self::later(params, None, Vec::new())
    }

    pub fn later(params: &Object, continuation: Option<&str>, exchanges: Vec<Exchange>) -> Self {
        let parked: Option<Continuation> =
            continuation.and_then(|it| serde_json::from_str(it).ok());
        let as_stored = parked.is_none();
        let now = parked.unwrap_or_else(|| Continuation {
            state: params.get("requestState").cloned(),
            spare: keys(&exchanges),
            ..Continuation::default()
        });
        Self { exchanges, now, as_stored }
    }

    fn exchange(&self, key: &str) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| exchange.key == key)
    }

    /// The parameters of the next request.
    pub fn params(&self, stored: &Object) -> Result<Object, RpcError> {
        let mut params = stored.clone();
        if self.as_stored {
            return Ok(params);
        }
        params.remove("inputResponses");
        params.remove("requestState");
        let answers = self.now.keys.iter().filter_map(|(ours, theirs)| {
            Some(response(self.exchange(ours)?.response.clone()?).map(|it| (theirs.clone(), it)))
        });
        let answers: Object = answers.collect::<Result<_, _>>()?;
        if !answers.is_empty() {
            params.set("inputResponses", answers);
        }
        if let Some(state) = &self.now.state {
            params.set("requestState", state.clone());
        }
        Ok(params)
    }

    /// The request under its earlier key if it was asked before the call started over, or else
    /// under a fresh one.
    pub fn question(&mut self, request: &Json) -> Question {
        let is_same =
            |key: &String| self.exchange(key).is_some_and(|it| it.request == request.text());
        if let Some(index) = self.now.spare.iter().position(is_same) {
            return Question::new(self.now.spare.remove(index), request.text());
        }
        // A question that the store refused leaves a gap in the numbers.
        let mut unused = (self.exchanges.len() + 1..).map(|number| format!("q{number}"));
        let key = unused.find(|key| self.exchange(key).is_none()).expect("the numbers do not end");
        self.exchanges.push(Exchange {
            key: key.clone(),
            request: request.text().into(),
            response: None,
        });
        Question::new(key, request.text())
    }

    /// Takes in an `input_required` result.
    pub fn interim(&mut self, result: &Object) -> Result<Next, RpcError> {
        let requests = result.object("inputRequests").unwrap_or_default();
        self.now.state = result.get("requestState").cloned();
        if requests.is_empty() && self.now.state.is_none() {
            return Err(RpcError::internal(
                "the upstream's input_required result has no questions and no requestState",
            ));
        }
        self.as_stored = false;
        self.now.keys.clear();
        let mut questions = Vec::new();
        for (theirs, request) in requests.members() {
            let question = self.question(request);
            self.now.keys.push((question.key.clone(), theirs));
            if self.exchange(&question.key).is_some_and(|it| it.response.is_none()) {
                questions.push(question);
            }
        }

        let mut delay = Duration::ZERO;
        if requests.is_empty() {
            delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(self.now.idle)).min(MAX_DELAY);
            self.now.idle += 1;
        } else if questions.is_empty() {
            return Ok(Next::Again);
        } else {
            (self.now.idle, self.now.restarts) = (0, 0);
        }
        Ok(Next::Park { questions, continuation: Json::encode(&self.now), delay })
    }

    /// Starts the call over if the error may be a rejected continuation and that is safe.
    /// Otherwise it gives the error that the task fails with.
    pub fn recover(&mut self, error: RpcError, repeatable: bool) -> Result<(), RpcError> {
        // No code is set aside for this. The official SDKs use -32602, and name the parameter.
        let words = error.object().text().to_lowercase().replace([' ', '_', '-'], "");
        let named = words.contains("requeststate") || words.contains("continuation");
        if self.now.state.is_none() || !named && error.code() != RpcError::INVALID_PARAMS {
            return Err(error);
        }
        if repeatable && self.now.restarts < MAX_RESTARTS {
            let (spare, restarts) = (keys(&self.exchanges), self.now.restarts + 1);
            self.now = Continuation { spare, restarts, ..Continuation::default() };
            self.as_stored = false;
            return Ok(());
        } else if !named {
            return Err(error);
        }
        let why = if repeatable {
            "starting over did not help"
        } else {
            "the tool is not safe to repeat"
        };
        let message = format!(
            "the upstream rejected its own requestState ({error}), and {why}. Give all its processes \
             one shared requestState key, and a lifetime as long as an answer may take"
        );
        Err(error.with("message", message.as_str()))
    }
}

fn keys(exchanges: &[Exchange]) -> Vec<String> {
    exchanges.iter().map(|exchange| exchange.key.clone()).collect()
}

/// The stored form of an error that came in place of an answer.
pub fn refusal(error: &RpcError) -> Json {
    Object::new().with(REFUSAL, error.object().clone()).into()
}

/// A stored answer, or the error that came in its place.
pub fn response(stored: String) -> Result<Json, RpcError> {
    let stored = Json::raw(stored);
    let refusal = stored.object().and_then(|mut it| it.remove(REFUSAL));
    refusal.map_or(Ok(stored), |error| Err(RpcError::relayed(&error)))
}
