//! A task's questions across rounds, parks and reruns.

use std::time::Duration;

use super::stored::Continuation;
use super::{CannotRun, RpcError, Runner, Safety, rule, wit};
use crate::bindings::types;
use crate::{Answer, Exchange, Question};

/// The answer that closes a question which its tool has withdrawn. It never stands for a later one.
pub const WITHDRAWN: &str = r#"{"mcp-durable/withdrawn":true}"#;

/// Where one run of a task stands. A `name` is the tool's own key for a question, as a JSON string.
pub struct Rounds {
    position: wit::Position,
    exchanges: Vec<Exchange>,
    state: Option<String>,
    following: Option<String>,
}

/// What a tool's next request has in place of the stored `inputResponses` and `requestState`.
#[derive(Debug, PartialEq)]
pub struct Retry<'a> {
    /// Each answer of the last round, under its name.
    pub responses: Vec<(&'a str, &'a str)>,
    /// The tool's state.
    pub state: Option<&'a str>,
}

/// What follows an `input_required` result.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Every question has an answer already, so call the tool again.
    Again,
    /// Pass these to [`Worker::park`](crate::Worker::park).
    Park {
        /// The questions that have no answer.
        questions: Vec<Question>,
        /// What [`Rounds::resume`] reads.
        continuation: String,
        /// The pause, when there are no questions.
        delay: Duration,
    },
}

/// What follows an error from the tool.
#[derive(Debug, PartialEq)]
pub enum Recovery {
    /// Call the tool again. It starts from its beginning.
    StartOver,
    /// Fail the task with the error.
    Fail {
        /// Words to add to the error's message.
        advice: Option<String>,
    },
}

impl Rounds {
    /// For a task that was just stored, with the `requestState` of its call. It costs no call into
    /// the component.
    pub fn first(state: Option<&str>) -> Self {
        Self {
            position: wit::Position { rounds: "null".into(), last_round: None, named: Vec::new() },
            exchanges: Vec::new(),
            state: state.map(Into::into),
            following: None,
        }
    }

    /// For a task that arrives as a [`Run`](crate::Run), from the fields of its detail and the
    /// tool's present safety.
    pub fn resume(
        runner: Runner,
        continuation: Option<&str>,
        exchanges: Vec<Exchange>,
        safety: Safety,
        lost_ms: Option<u64>,
    ) -> Result<Self, CannotRun> {
        let mut rounds = Self { exchanges, ..Self::first(None) };
        let asked = rounds.asked();
        if let Some(continuation) = continuation {
            let stored = Continuation::read(runner, continuation, &asked)?;
            rounds.position.rounds = stored.rounds;
            (rounds.state, rounds.following) = (stored.state, stored.following);
        }
        let (stored, lost_ms) =
            (&rounds.position.rounds, lost_ms.filter(|_| rounds.following.is_none()));
        rounds.position =
            rule(|mcp, store| mcp.call_resume(store, stored, &asked, safety, lost_ms))??;
        Ok(rounds)
    }

    /// Notes the `requestState` of the stored call, if that is what a resumed task sends next.
    pub fn with_stored_state(mut self, state: Option<&str>) -> Self {
        if self.position.last_round.is_none() {
            self.state = state.map(Into::into);
        }
        self
    }

    /// What the next request carries. `None` means that it is the stored call as it stands.
    pub fn retry(&self) -> Option<Retry<'_>> {
        let responses = self.position.last_round.as_ref()?.iter().filter_map(|it| {
            Some((it.name.as_str(), self.exchange(&it.key)?.response.as_deref()?))
        });
        Some(Retry { responses: responses.collect(), state: self.state.as_deref() })
    }

    /// The task's key for the latest question under this name.
    pub fn named(&self, name: &str) -> Option<&str> {
        self.position.named.iter().find(|it| it.name == name).map(|it| it.key.as_str())
    }

    /// The question with this key of the task's, and its answer as far as this run knows.
    pub fn exchange(&self, key: &str) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| exchange.key == key)
    }

    /// Gives a key to a question that the tool asks while it runs, for
    /// [`Worker::ask`](crate::Worker::ask). It is an earlier question's key if that stands for this.
    pub fn question(&mut self, name: &str, request: &str) -> Result<Question, RpcError> {
        let (rounds, asked, asking) =
            (&self.position.rounds, self.asked(), [self.asking(name, request)]);
        let (position, keys) =
            rule(|mcp, store| mcp.call_ask(store, rounds, &asked, &asking))?.map_err(tool_fault)?;
        self.position = position;
        Ok(self.record(&keys[0], request))
    }

    /// Notes an answer that came while the tool ran.
    pub fn answered(&mut self, answer: Answer) {
        if let Some(exchange) = self.exchanges.iter_mut().find(|it| it.key == answer.key) {
            exchange.response = Some(answer.response);
        }
    }

    /// Takes in an `input_required` result: each question's name and request, and the state.
    pub fn interim(
        &mut self,
        requests: &[(&str, &str)],
        state: Option<&str>,
    ) -> Result<Next, RpcError> {
        let change = match state {
            None => wit::StateChange::Absent,
            _ if state == self.state.as_deref() => wit::StateChange::Same,
            _ => wit::StateChange::Changed,
        };
        let asking: Vec<_> =
            requests.iter().map(|(name, request)| self.asking(name, request)).collect();
        let (rounds, asked) = (&self.position.rounds, self.asked());
        let round = rule(|mcp, store| mcp.call_end_round(store, rounds, &asked, &asking, change))?
            .map_err(tool_fault)?;

        let mut questions = Vec::new();
        for (naming, (_, request)) in round.position.last_round.iter().flatten().zip(requests) {
            if self.exchange(&naming.key).is_none_or(|it| it.response.is_none()) {
                questions.push(self.record(&naming.key, request));
            }
        }
        (self.position, self.state, self.following) = (round.position, state.map(Into::into), None);
        Ok(round.park_ms.map_or(Next::Again, |delay| Next::Park {
            questions,
            continuation: self.continuation(),
            delay: Duration::from_millis(delay),
        }))
    }

    /// Takes in the code of an error that the tool replied with.
    pub fn recover(&mut self, code: i64, safety: Safety) -> Result<Recovery, RpcError> {
        if self.state.is_none() || self.following.is_some() {
            return Ok(Recovery::Fail { advice: None });
        }
        let (rounds, asked) = (&self.position.rounds, self.asked());
        let recovery = rule(|mcp, store| mcp.call_recover(store, rounds, &asked, safety, code))?;
        Ok(match recovery.map_err(tool_fault)? {
            wit::Recovery::Fail(advice) => Recovery::Fail { advice },
            wit::Recovery::StartOver(position) => {
                (self.position, self.state) = (position, None);
                Recovery::StartOver
            }
        })
    }

    /// Notes that a task of the upstream's, described by this JSON, now does the work. Gives the
    /// continuation to checkpoint.
    pub fn follow(&mut self, upstream_task: &str) -> String {
        self.following = Some(upstream_task.into());
        self.continuation()
    }

    /// What was last given to [`follow`](Self::follow), in this run or an earlier one.
    pub fn following(&self) -> Option<&str> {
        self.following.as_deref()
    }

    /// The continuation from which another run would go on from here.
    pub fn continuation(&self) -> String {
        Continuation::write(&self.position.rounds, self.state.as_deref(), self.following())
    }

    fn asked(&self) -> Vec<wit::Asked> {
        let asked =
            |it: &Exchange| wit::Asked { key: it.key.clone(), answered: it.response.is_some() };
        self.exchanges.iter().map(asked).collect()
    }

    fn asking(&self, name: &str, request: &str) -> wit::Asking {
        let stands = |it: &&Exchange| it.response.as_deref() != Some(WITHDRAWN);
        let same = self.exchanges.iter().filter(|it| it.request == request).filter(stands);
        wit::Asking { name: name.into(), same_as: same.map(|it| it.key.clone()).collect() }
    }

    fn record(&mut self, key: &str, request: &str) -> Question {
        if self.exchange(key).is_none() {
            self.exchanges.push(Exchange {
                key: key.into(),
                request: request.into(),
                response: None,
            });
        }
        Question::new(key, request)
    }
}

/// The tool is at fault, not the client, so this is no -32602.
fn tool_fault(error: types::Error) -> RpcError {
    RpcError::internal(error.message)
}
