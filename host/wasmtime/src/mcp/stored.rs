//! The envelopes of a stored call and a continuation, which `wit/mcp.wit` defines.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Runner, rule, wit};
use crate::Error;

const FORMAT: u32 = 2;

/// Why a node does not run a task that it was given.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CannotRun {
    /// What was stored cannot be read here. Defer the task with this reason.
    #[error("{0}")]
    Unreadable(String),
    /// It is not safe to run again. Give the task up with this cause.
    #[error("{0}")]
    NotSafe(String),
}

impl From<wit::CannotRun> for CannotRun {
    fn from(cause: wit::CannotRun) -> Self {
        match cause {
            wit::CannotRun::Unreadable(reason) => Self::Unreadable(reason),
            wit::CannotRun::NotSafe(cause) => Self::NotSafe(cause),
        }
    }
}

/// After a trap nothing is known of the task, so it is left for another try.
impl From<Error> for CannotRun {
    fn from(trap: Error) -> Self {
        Self::Unreadable(trap.to_string())
    }
}

/// A request as it is stored with its task.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredCall {
    /// Its `method`.
    pub method: String,
    /// Its `params.arguments`.
    pub arguments: Option<String>,
    /// An object with the rest of its `params`, including `_meta` with the client's capabilities.
    pub other_params: String,
}

impl StoredCall {
    /// The text for [`NewTask::call`](crate::NewTask::call).
    pub fn write(method: &str, arguments: Option<&str>, other_params: &str) -> String {
        let method = serde_json::Value::from(method);
        let middle = format!(r#""mcp-durable/format":{FORMAT},"method":{method},"otherParams":"#);
        match arguments {
            Some(it) => [r#"{"arguments":"#, it, ",", &middle, other_params, "}"].concat(),
            None => ["{", &middle, other_params, "}"].concat(),
        }
    }

    /// Reads a task's call, whichever release stored it.
    pub fn read(tool: &str, call: &str) -> Result<Self, CannotRun> {
        if let Some(call) = Self::parse(call) {
            return Ok(call);
        }
        let call = rule(|mcp, store| mcp.call_upgrade_call(store, tool, &call.into()))??;
        Self::parse(&call).ok_or_else(|| CannotRun::Unreadable("its call cannot be read".into()))
    }

    fn parse(call: &str) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            #[serde(borrow)]
            arguments: Option<&'a RawValue>,
            #[serde(rename = "mcp-durable/format")]
            format: u32,
            method: String,
            other_params: &'a RawValue,
        }
        let it = serde_json::from_str::<Envelope>(call).ok()?;
        (it.format == FORMAT && it.other_params.get().starts_with('{')).then(|| Self {
            method: it.method,
            arguments: it.arguments.map(|arguments| arguments.get().into()),
            other_params: it.other_params.get().into(),
        })
    }
}

/// What a task is parked or checkpointed with.
pub(super) struct Continuation {
    pub rounds: String,
    pub state: Option<String>,
    pub following: Option<String>,
}

impl Continuation {
    pub fn write(rounds: &str, state: Option<&str>, following: Option<&str>) -> String {
        let (state, following) = (state.unwrap_or("null"), following.unwrap_or("null"));
        format!(
            r#"{{"mcp-durable/format":{FORMAT},"rounds":{rounds},"state":{state},"following":{following}}}"#
        )
    }

    pub fn read(runner: Runner, json: &str, asked: &[wit::Asked]) -> Result<Self, CannotRun> {
        if let Some(continuation) = Self::parse(json) {
            return Ok(continuation);
        }
        let json =
            rule(|mcp, store| mcp.call_upgrade_continuation(store, runner, &json.into(), asked))??;
        Self::parse(&json)
            .ok_or_else(|| CannotRun::Unreadable("its continuation cannot be read".into()))
    }

    fn parse(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(rename = "mcp-durable/format")]
            format: u32,
            #[serde(borrow)]
            rounds: &'a RawValue,
            state: &'a RawValue,
            following: &'a RawValue,
        }
        let it = serde_json::from_str::<Envelope>(json).ok()?;
        let unless_null = |json: &RawValue| (json.get() != "null").then(|| json.get().into());
        (it.format == FORMAT).then(|| Self {
            rounds: it.rounds.get().into(),
            state: unless_null(it.state),
            following: unless_null(it.following),
        })
    }
}
