//! A task's questions across rounds, parks and reruns.
//!
//! A round is one request to a tool that ends in an `input_required` result. Tools reuse their keys
//! and a task must not, so each question gets a fresh key, which is mapped back for the tool.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::errors::INVALID_PARAMS;
use super::safety::{check_rerun, keeps_answers};
use crate::bindings::mcp::{
    Asked, Asking, CannotRun, Naming, Position, Recovery, Round, Safety, StateChange,
};
use crate::error::{Error, Result};

/// How often a call starts over before its owner is asked anything new.
const MAX_RESTARTS: u32 = 3;

/// A tool that returns the state it was given is polling, and waits twice as long each time.
const FIRST_PAUSE_MS: u64 = 50;
const LONGEST_PAUSE_MS: u64 = 5000;

/// A new state is progress, which is not delayed. But a sealed state is new each time even when its
/// tool is only polling, so after this many rounds with no question each takes a short pause.
const UNPAUSED_ROUNDS: u32 = 100;
const SHORT_PAUSE_MS: u64 = 100;

/// A tool's key for a question, as JSON text, and the task's.
pub type Names = Vec<(String, String)>;

/// What the `rounds` of `wit/mcp.wit` holds. Every field must be there, so that a damaged one is
/// never taken for a call that has yet to start.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rounds {
    /// Whether the next request differs from the stored call.
    pub begun: bool,
    pub last_round: Names,
    pub named: Names,
    /// How many questions the task had when the last round ended. Any after those were asked by a
    /// run that was lost or suspended, and which the next run repeats.
    pub settled: usize,
    /// The keys of earlier questions that may stand for the same question when it comes again.
    pub reusable: Vec<String>,
    /// Rounds in a row with no question, and how many of the latest left the state as it was.
    pub quiet: u32,
    pub unchanged: u32,
    pub restarts: u32,
}

impl Rounds {
    fn read(json: &str) -> Result<Self> {
        serde_json::from_str::<Option<Self>>(json)
            .map(Option::unwrap_or_default)
            .map_err(|cause| Error::invalid(format!("its continuation cannot be read: {cause}")))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("text and numbers are always JSON")
    }

    fn position(self) -> Position {
        let namings =
            |names: Names| names.into_iter().map(|(name, key)| Naming { name, key }).collect();
        Position {
            rounds: self.to_json(),
            last_round: self.begun.then(|| namings(self.last_round)),
            named: namings(self.named),
        }
    }

    /// Prepares to repeat the work that came after the last round. A question that is still open is
    /// always reused, since its answer will come after it has been asked again.
    fn repeat(&mut self, asked: &[Asked], safety: Safety) {
        let reusable = asked.iter().enumerate().filter(|(index, it)| {
            (*index >= self.settled || self.reusable.contains(&it.key))
                && (keeps_answers(safety) || !it.answered)
        });
        self.reusable = reusable.map(|(_, it)| it.key.clone()).collect();
    }

    fn keys_for(&mut self, asked: &[Asked], questions: &[Asking]) -> Vec<String> {
        // A question that the store refused leaves a gap in the numbers.
        let used = asked.iter().map(|it| &it.key).chain(self.named.iter().map(|(_, key)| key));
        let numbers = used.filter_map(|key| key.strip_prefix('q')?.parse::<u32>().ok());
        let mut number = u64::from(numbers.max().unwrap_or(0));
        let mut keys = Vec::new();
        for Asking { name, same_as } in questions {
            let key = match self.reusable.iter().position(|key| same_as.contains(key)) {
                Some(index) => self.reusable.remove(index),
                None => {
                    number += 1;
                    format!("q{number}")
                }
            };
            self.named.retain(|(earlier, _)| earlier != name);
            self.named.push((name.clone(), key.clone()));
            keys.push(key);
        }
        keys
    }

    fn pause_ms(&mut self, state: StateChange) -> u64 {
        self.quiet = self.quiet.saturating_add(1);
        if state == StateChange::Changed {
            self.unchanged = 0;
            return if self.quiet > UNPAUSED_ROUNDS { SHORT_PAUSE_MS } else { 0 };
        }
        let pause = FIRST_PAUSE_MS.saturating_mul(2_u64.saturating_pow(self.unchanged));
        self.unchanged = self.unchanged.saturating_add(1);
        pause.min(LONGEST_PAUSE_MS)
    }
}

/// Begins a run of a task that was queued, parked or lost.
pub fn resume(
    rounds: &str,
    asked: &[Asked],
    safety: Safety,
    lost_ms: Option<u64>,
) -> Result<Position, CannotRun> {
    let mut rounds = Rounds::read(rounds).map_err(|error| CannotRun::Unreadable(error.message))?;
    lost_ms.map_or(Ok(()), |lost_ms| check_rerun(safety, lost_ms))?;
    rounds.repeat(asked, safety);
    Ok(rounds.position())
}

/// Gives keys to questions that a tool asks while it runs.
pub fn ask(rounds: &str, asked: &[Asked], questions: &[Asking]) -> Result<(Position, Vec<String>)> {
    let mut rounds = Rounds::read(rounds)?;
    let keys = rounds.keys_for(asked, questions);
    Ok((rounds.position(), keys))
}

/// Takes in an `input_required` result.
pub fn end_round(
    rounds: &str,
    asked: &[Asked],
    questions: &[Asking],
    state: StateChange,
) -> Result<Round> {
    if questions.is_empty() && state == StateChange::Absent {
        let message = "the tool's input_required result has no questions and no requestState";
        return Err(Error::invalid(message));
    }
    let mut rounds = Rounds::read(rounds)?;
    let keys = rounds.keys_for(asked, questions);
    let earlier = |key: &String| asked.iter().find(|it| it.key == *key);
    let park_ms = if questions.is_empty() {
        Some(rounds.pause_ms(state))
    } else if keys.iter().all(|key| earlier(key).is_some_and(|it| it.answered)) {
        None
    } else {
        (rounds.quiet, rounds.unchanged) = (0, 0);
        Some(0)
    };
    if questions.iter().any(|question| question.same_as.is_empty()) {
        rounds.restarts = 0;
    }
    rounds.begun = true;
    rounds.settled = asked.len() + keys.iter().filter(|key| earlier(key).is_none()).count();
    rounds.last_round = questions.iter().map(|it| it.name.clone()).zip(keys).collect();
    Ok(Round { position: rounds.position(), park_ms })
}

/// Starts the call over if the error may mean that the tool rejected its own state, and that is safe.
pub fn recover(rounds: &str, asked: &[Asked], safety: Safety, code: i64) -> Result<Recovery> {
    // MCP sets no code aside for a rejected state. The official SDKs all use this one.
    if code != i64::from(INVALID_PARAMS) {
        return Ok(Recovery::Fail(None));
    }
    let restarts = Rounds::read(rounds)?.restarts;
    let why = match safety {
        Safety::Never => "the tool is not safe to repeat",
        _ if restarts >= MAX_RESTARTS => "starting over did not help",
        _ => {
            let mut rounds = Rounds { begun: true, restarts: restarts + 1, ..Rounds::default() };
            rounds.repeat(asked, safety);
            return Ok(Recovery::StartOver(rounds.position()));
        }
    };
    Ok(Recovery::Fail(Some(format!(
        "the upstream may have rejected its own requestState, and {why}. If so, give all its \
         processes one shared requestState key, and a lifetime as long as an answer may take"
    ))))
}
