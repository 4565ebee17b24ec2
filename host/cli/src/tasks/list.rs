//! A page of tasks, for `tasks list` and the operator's page.

use anyhow::Result;
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcp_durable::{Cause, Filter, Page, Status, Store, Summary};
use mcp_durable_gateway::telemetry::CAUSES;
use serde_json::{Value, json};

use crate::{terminal, values};

/// How much of a task's message its row shows.
const MESSAGE_CHARACTERS: usize = 80;

const STATUSES: [Status; 5] =
    [Status::Working, Status::InputRequired, Status::Completed, Status::Failed, Status::Cancelled];

#[derive(Parser)]
pub struct List {
    /// Only this owner's tasks
    #[arg(long)]
    owner: Option<String>,
    /// Only tasks with this status
    #[arg(long, value_parser = one_of(&STATUSES, Status::as_str))]
    status: Option<Status>,
    /// Only tasks that ended for this cause; `tool-error` finds results with isError
    #[arg(long, value_parser = one_of(&CAUSES, Cause::as_str))]
    cause: Option<Cause>,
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

fn one_of<T: Copy + Send + Sync>(
    choices: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().copied().map(name)).try_map(move |given| {
        choices.iter().copied().find(|choice| name(*choice) == given).ok_or("unknown value")
    })
}

impl List {
    pub async fn page(self, store: &Store) -> mcp_durable::Result<Page> {
        let Self { owner, status, cause, tool, service, limit, after, .. } = self;
        let (older_than_ms, newer_than_ms) = (self.older_than, self.newer_than);
        let filter = Filter { owner, status, cause, tool, service, older_than_ms, newer_than_ms };
        store.operator().list(filter, after, limit).await
    }
}

pub fn summary_json(task: &Summary) -> Value {
    json!({
        "id": task.id,
        "status": task.status.as_str(),
        "cause": task.cause.map(Cause::as_str),
        "message": task.message,
        "callStart": task.call_start,
        "tool": task.tool,
        "owner": task.owner,
        "service": task.service,
        "createdAt": terminal::time_of(task.created_at),
        "updatedAt": terminal::time_of(task.updated_at),
    })
}

pub fn page_json(page: &Page) -> Value {
    json!({ "tasks": Vec::from_iter(page.tasks.iter().map(summary_json)), "next": page.next })
}

pub fn print(page: Page, json: bool) -> Result<()> {
    if json {
        return terminal::print_json(&page_json(&page));
    }
    if page.tasks.is_empty() {
        return terminal::print("No tasks.");
    }
    let header = ["ID", "STATUS", "CREATED", "TOOL", "OWNER", "SERVICE", "CAUSE", "MESSAGE"];
    let rows = page.tasks.into_iter().map(|task| {
        let mut message = task.message.unwrap_or_default();
        if let Some((end, _)) = message.char_indices().nth(MESSAGE_CHARACTERS) {
            message.replace_range(end.., "…");
        }
        let (status, cause) = (task.status.as_str(), task.cause.map_or("", Cause::as_str));
        let created = terminal::time_of(task.created_at);
        [
            task.id,
            status.into(),
            created,
            task.tool,
            task.owner,
            task.service,
            cause.into(),
            message,
        ]
    });
    terminal::print_table(std::iter::once(header.map(String::from)).chain(rows))?;
    page.next.inspect(|id| terminal::note(&format!("For the next page, add --after {id}")));
    Ok(())
}
