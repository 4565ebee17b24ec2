//! One task, for `tasks show` and the operator's page.

use std::time::Duration;

use anyhow::Result;
use mcp_durable::{Cause, Detail};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::terminal::{self, time_of};

/// How much of a long value the table shows.
const SHOWN_CHARACTERS: usize = 400;

/// A task for output, with each of its stored values as a `Json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown<'a, Json> {
    id: &'a str,
    status: &'a str,
    cause: Option<&'a str>,
    status_message: Option<&'a str>,
    tool: &'a str,
    owner: &'a str,
    service: &'a str,
    node: Option<&'a str>,
    created_at: String,
    updated_at: String,
    ttl_ms: Option<u64>,
    version: u64,
    attempt: u32,
    reruns: u32,
    repeatable: bool,
    retry_of: Option<&'a str>,
    retried_as: Option<&'a str>,
    call: Json,
    trace: Option<Json>,
    pub questions: Vec<Question<'a, Json>>,
    pub steps: Vec<Step<'a, Json>>,
    continuation: Option<Json>,
    outcome: Option<Json>,
}

#[derive(Serialize)]
pub struct Question<'a, Json> {
    key: &'a str,
    request: Json,
    answer: Option<Json>,
}

#[derive(Serialize)]
pub struct Step<'a, Json> {
    name: &'a str,
    at: String,
    /// Absent for a step that has begun and not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Json>,
}

impl<'a, Json> Shown<'a, Json> {
    pub fn new<E>(
        detail: &'a Detail,
        json: impl Fn(&'a str) -> Result<Json, E>,
    ) -> Result<Self, E> {
        let optional = |text: &'a Option<String>| text.as_deref().map(&json).transpose();
        let questions = detail.exchanges.iter().map(|exchange| {
            let (request, answer) = (json(&exchange.request)?, optional(&exchange.response)?);
            Ok(Question { key: &exchange.key, request, answer })
        });
        let steps = detail.steps.iter().map(|step| {
            Ok(Step { name: &step.name, at: time_of(step.at), result: optional(&step.result)? })
        });
        let task = &detail.task;
        Ok(Self {
            id: &task.id,
            status: task.status.as_str(),
            cause: detail.cause.map(Cause::as_str),
            status_message: task.message.as_deref(),
            tool: &detail.tool,
            owner: &detail.owner,
            service: &detail.service,
            node: detail.node.as_deref(),
            created_at: time_of(task.created_at),
            updated_at: time_of(task.updated_at),
            ttl_ms: task.ttl_ms,
            version: task.version,
            attempt: detail.attempt,
            reruns: detail.reruns,
            repeatable: detail.repeatable,
            retry_of: detail.retry_of.as_deref(),
            retried_as: detail.retried_as.as_deref(),
            call: json(&detail.call)?,
            trace: optional(&detail.trace)?,
            questions: questions.collect::<Result<_, E>>()?,
            steps: steps.collect::<Result<_, E>>()?,
            continuation: optional(&detail.continuation)?,
            outcome: optional(&task.outcome)?,
        })
    }
}

/// Stored JSON stays raw, so that its numbers and key order survive.
pub fn whole(detail: &Detail) -> serde_json::Result<Shown<'_, &RawValue>> {
    Shown::new(detail, serde_json::from_str)
}

pub fn print(detail: &Detail, json: bool) -> Result<()> {
    let task = whole(detail)?;
    if json {
        return terminal::print_json(&task);
    }
    let ttl = task.ttl_ms.map_or("unlimited".into(), |ttl| {
        humantime::format_duration(Duration::from_millis(ttl)).to_string()
    });
    let attempt =
        format!("{}, after {}", task.attempt, terminal::count(task.reruns.into(), "rerun"));
    let mut rows = vec![
        ("id", Some(task.id)),
        ("status", Some(task.status)),
        ("cause", task.cause),
        ("message", task.status_message),
        ("tool", Some(task.tool)),
        ("owner", Some(task.owner)),
        ("service", Some(task.service)),
        ("node", task.node),
        ("created", Some(&task.created_at)),
        ("updated", Some(&task.updated_at)),
        ("ttl", Some(&ttl)),
        ("attempt", Some(&attempt)),
        ("repeatable", Some(if task.repeatable { "yes" } else { "no" })),
        ("retry of", task.retry_of),
        ("retried as", task.retried_as),
        ("call", Some(task.call.get())),
    ];
    for question in &task.questions {
        rows.push(("question", Some(question.key)));
        rows.push(("  request", Some(question.request.get())));
        rows.push(("  answer", question.answer.map(RawValue::get)));
    }
    for step in &task.steps {
        rows.push(("step", Some(step.name)));
        rows.push(("  at", Some(&step.at)));
        rows.push(("  result", Some(step.result.map_or("begun, not finished", RawValue::get))));
    }
    rows.push(("outcome", task.outcome.map(RawValue::get)));
    terminal::print_table(
        rows.into_iter().filter_map(|(name, value)| Some([name.into(), shorten(value?)])),
    )
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}… ({} bytes; --json has all)", &text[..end], text.len()),
        None => text.to_owned(),
    }
}
