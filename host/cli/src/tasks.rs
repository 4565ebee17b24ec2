//! `mcp-durable tasks`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use mcp_durable::{Detail, Filter, Page, Status, Store};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{terminal, values};

/// How much of a long value the table for one task shows.
const SHOWN_CHARACTERS: usize = 400;

const STATUSES: [Status; 5] =
    [Status::Working, Status::InputRequired, Status::Completed, Status::Failed, Status::Cancelled];

#[derive(Args)]
pub struct Tasks {
    #[command(subcommand)]
    action: Action,
    /// Print JSON, with every value whole
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List tasks, newest first
    List(List),
    /// Show everything stored about a task
    Show { id: String },
    /// Cancel a task and stop its tool, on whichever node it runs
    Cancel { id: String },
    /// Delete a task and stop its tool
    Delete { id: String },
}

#[derive(Args)]
struct List {
    /// Only this owner's tasks
    #[arg(long)]
    owner: Option<String>,
    /// Only tasks with this status
    #[arg(long, value_parser = status_parser())]
    status: Option<Status>,
    /// Only calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only this service's tasks
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Only tasks made at least this long ago
    #[arg(long, value_name = "DURATION", value_parser = values::milliseconds)]
    older_than: Option<u64>,
    /// Only tasks made at most this long ago
    #[arg(long, value_name = "DURATION", value_parser = values::milliseconds)]
    newer_than: Option<u64>,
    /// The most tasks in a page
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Start after this task, the last of the page before
    #[arg(long, value_name = "ID")]
    after: Option<String>,
}

fn status_parser() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(STATUSES.map(Status::as_str)).try_map(|name| {
        STATUSES.into_iter().find(|status| status.as_str() == name).ok_or("unknown status")
    })
}

impl Tasks {
    pub async fn run(self, store: &Store) -> Result<()> {
        let operator = store.operator();
        let report = |id: &str, state: &str| match self.json {
            true => terminal::print_json(&json!({ "id": id, "status": state })),
            false => terminal::print(&format!("Task {id} is {state}.")),
        };
        match self.action {
            Action::List(List {
                owner,
                status,
                tool,
                service,
                older_than,
                newer_than,
                limit,
                after,
            }) => {
                let (older_than_ms, newer_than_ms) = (older_than, newer_than);
                let filter = Filter {
                    cause: None,
                    owner,
                    status,
                    tool,
                    service,
                    older_than_ms,
                    newer_than_ms,
                };
                print_page(operator.list(filter, after, limit).await?, self.json)
            }
            Action::Show { id } => {
                let detail = operator.show(&id).await.context(id)?;
                print_task(&Shown::new(&detail)?, self.json)
            }
            Action::Cancel { id } => {
                operator.cancel(&id).await.context(id.clone())?;
                // A task that had already finished keeps its status.
                report(&id, operator.show(&id).await?.task.status.as_str())
            }
            Action::Delete { id } => {
                operator.delete(&id).await.context(id.clone())?;
                report(&id, "deleted")
            }
        }
    }
}

fn time(timestamp: u64) -> String {
    terminal::time(UNIX_EPOCH + Duration::from_millis(timestamp))
}

fn print_page(Page { tasks, next }: Page, json: bool) -> Result<()> {
    if json {
        let tasks = tasks.iter().map(|task| {
            json!({
                "id": task.id,
                "status": task.status.as_str(),
                "tool": task.tool,
                "owner": task.owner,
                "service": task.service,
                "createdAt": time(task.created_at),
                "updatedAt": time(task.updated_at),
            })
        });
        return terminal::print_json(&json!({ "tasks": tasks.collect::<Vec<_>>(), "next": next }));
    }
    if tasks.is_empty() {
        return terminal::print("No tasks.");
    }
    let header = ["ID", "STATUS", "CREATED", "TOOL", "OWNER"].map(String::from);
    let rows = tasks.into_iter().map(|task| {
        [task.id, task.status.as_str().into(), time(task.created_at), task.tool, task.owner]
    });
    terminal::print_table(std::iter::once(header).chain(rows))?;
    next.inspect(|id| terminal::note(&format!("For the next page, add --after {id}")));
    Ok(())
}

/// A task for output. Stored JSON stays raw, so that its numbers and key order survive.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    id: &'a str,
    status: &'a str,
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
    call: &'a RawValue,
    trace: Option<&'a RawValue>,
    questions: Vec<ShownQuestion<'a>>,
    continuation: Option<&'a RawValue>,
    outcome: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct ShownQuestion<'a> {
    key: &'a str,
    request: &'a RawValue,
    answer: Option<&'a RawValue>,
}

impl<'a> Shown<'a> {
    fn new(detail: &'a Detail) -> serde_json::Result<Self> {
        let raw = |json: &'a Option<String>| json.as_deref().map(serde_json::from_str).transpose();
        let questions = detail.exchanges.iter().map(|exchange| {
            let request = serde_json::from_str(&exchange.request)?;
            Ok(ShownQuestion { key: &exchange.key, request, answer: raw(&exchange.response)? })
        });
        let task = &detail.task;
        Ok(Self {
            id: &task.id,
            status: task.status.as_str(),
            status_message: task.message.as_deref(),
            tool: &detail.tool,
            owner: &detail.owner,
            service: &detail.service,
            node: detail.node.as_deref(),
            created_at: time(task.created_at),
            updated_at: time(task.updated_at),
            ttl_ms: task.ttl_ms,
            version: task.version,
            attempt: detail.attempt,
            reruns: detail.reruns,
            repeatable: detail.repeatable,
            call: serde_json::from_str(&detail.call)?,
            trace: raw(&detail.trace)?,
            questions: questions.collect::<serde_json::Result<_>>()?,
            continuation: raw(&detail.continuation)?,
            outcome: raw(&task.outcome)?,
        })
    }
}

fn print_task(task: &Shown, json: bool) -> Result<()> {
    if json {
        return terminal::print_json(task);
    }
    let ttl = task.ttl_ms.map_or("unlimited".into(), |ttl| {
        humantime::format_duration(Duration::from_millis(ttl)).to_string()
    });
    let attempt =
        format!("{}, after {}", task.attempt, terminal::count(task.reruns.into(), "rerun"));
    let mut rows = vec![
        ("id", Some(task.id)),
        ("status", Some(task.status)),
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
        ("call", Some(task.call.get())),
    ];
    for question in &task.questions {
        rows.push(("question", Some(question.key)));
        rows.push(("  request", Some(question.request.get())));
        rows.push(("  answer", question.answer.map(RawValue::get)));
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
