//! The requests that the page makes. None of them counts or reads the whole table.

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use clap::Parser;
use http::{Method, StatusCode};
use mcp_durable::{Backlog, Builder, Cause, Detail, Filter, Page, Status, Store, Summary};
use mcp_durable_gateway::telemetry::{AUDIT_TARGET, stranded_tasks};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::history::{Heartbeat, History};
use super::reply::{self, Problem};
use crate::database::Database;
use crate::nodes::node_json;
use crate::tasks::list::{self, List};
use crate::tasks::show::{self, Shown};
use crate::web::Reply;

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
/// How much of each stored value a task's page gets.
const PREVIEW_BYTES: usize = 16 << 10;
/// One character more is fetched, which tells a value that was cut from one that just fits.
const FETCHED_BYTES: u32 = PREVIEW_BYTES as u32 + 4;
/// How many of its questions and of its steps.
const PREVIEW_ENTRIES: usize = 50;
/// The overview looks at this many of the newest failures, and shows those of the last day.
const RECENT_FAILURES: u32 = 50;
const RECENT: Duration = Duration::from_secs(86_400);
/// It names this many of the tools whose tasks have waited longer than this.
const LONG_WAITS: usize = 5;
const LONG_WAIT_MS: u64 = 60_000;

pub struct Api {
    database: String,
    builder: Builder,
    /// Opened when first possible, so that the page can say what is wrong with the database.
    store: OnceCell<Store>,
    history: Mutex<History>,
}

impl Api {
    pub fn new(database: &Database) -> Self {
        Self {
            database: database.to_string(),
            builder: database.passive_builder(false),
            store: OnceCell::new(),
            history: Mutex::default(),
        }
    }

    async fn store(&self) -> mcp_durable::Result<&Store> {
        self.store.get_or_try_init(|| self.builder.clone().open()).await
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Feeds the charts, whether or not the page is open. A failed sample leaves a gap.
    pub async fn sample(&self) -> Infallible {
        loop {
            _ = self.sample_once().await;
            tokio::time::sleep(SAMPLE_EVERY).await;
        }
    }

    async fn sample_once(&self) -> mcp_durable::Result<()> {
        let operator = self.store().await?.operator();
        let (nodes, backlog) = tokio::try_join!(operator.nodes(), operator.backlog())?;
        let beats = nodes.into_iter().filter(|node| node.live).map(|node| {
            (
                node.id,
                Heartbeat { at: node.seen_at, completed: node.completed, failed: node.failed },
            )
        });
        // Stranded tasks wait for ever, which would hide how long the others do.
        let served = backlog.iter().filter(|row| row.served);
        let waiting_ms = served.filter_map(|row| row.oldest_waiting_ms).max().unwrap_or(0);
        self.history().add(now(), beats, waiting_ms);
        Ok(())
    }

    pub async fn answer(&self, method: &Method, path: &str, query: &str) -> Result<Reply, Problem> {
        let store = self.store().await?;
        let operator = store.operator();
        let segments: Vec<_> = path.split('/').collect();
        match (method, &segments[..]) {
            (&Method::GET, ["overview"]) => reply::json(&self.overview(store).await?),
            (&Method::GET, ["tasks"]) => {
                reply::json(&list::page_json(&filters(query)?.page(store).await?))
            }
            (&Method::GET, ["tasks", id]) => {
                reply::json(&preview(&operator.preview(id, FETCHED_BYTES).await?)?)
            }
            (&Method::GET, ["tasks", id, "whole"]) => {
                reply::json(&show::whole(&operator.show(id).await?)?)
            }
            (&Method::POST, ["tasks", id, "cancel"]) => {
                operator.cancel(id).await?;
                // A task that had already finished keeps its status.
                let status = operator.preview(id, FETCHED_BYTES).await?.task.status;
                reply::json(&json!({ "id": id, "status": status.as_str() }))
            }
            (&Method::POST, ["tasks", id, "retry"]) => {
                let new = operator.retry(id).await?.id;
                tracing::info!(target: AUDIT_TARGET, id, retried_as = new, "task retried");
                reply::json(&json!({ "id": new }))
            }
            (&Method::POST, ["tasks", id, "delete"]) => {
                operator.delete(id).await?;
                tracing::info!(target: AUDIT_TARGET, id, "task deleted");
                reply::json(&json!({ "id": id }))
            }
            _ => Err(Problem::not_found()),
        }
    }

    async fn overview(&self, store: &Store) -> mcp_durable::Result<Value> {
        let operator = store.operator();
        let newest = |filter| operator.list(filter, None, RECENT_FAILURES);
        let (nodes, mut backlog, failed, tool_errors) = tokio::try_join!(
            operator.nodes(),
            operator.backlog(),
            newest(Filter { status: Some(Status::Failed), ..Filter::default() }),
            newest(Filter { cause: Some(Cause::ToolError), ..Filter::default() }),
        )?;
        let is_recent =
            |task: &Summary| now().saturating_sub(task.updated_at) < RECENT.as_millis() as u64;
        let has_more =
            |page: &Page| page.next.is_some() && page.tasks.last().is_some_and(is_recent);
        let more_failures = has_more(&failed) || has_more(&tool_errors);
        let mut failures = [failed.tasks, tool_errors.tasks].concat();
        failures.retain(is_recent);
        failures.sort_by_key(|task| std::cmp::Reverse(task.updated_at));

        // A waiting task's message says why it waits. The newest task of a tool is last in its queue.
        backlog.sort_by_key(|row| std::cmp::Reverse(row.oldest_waiting_ms));
        let mut rows = Vec::from_iter(backlog.iter().map(backlog_json));
        let waits_long = |row: &Backlog| row.served && row.oldest_waiting_ms > Some(LONG_WAIT_MS);
        for (row, json) in
            backlog.iter().zip(&mut rows).filter(|(row, _)| waits_long(row)).take(LONG_WAITS)
        {
            let (service, tool) = (Some(row.service.clone()), Some(row.tool.clone()));
            let working =
                Filter { service, tool, status: Some(Status::Working), ..Filter::default() };
            let newest = operator.list(working, None, 1).await?.tasks.pop();
            json["longWait"] = json!({ "reason": newest.and_then(|task| task.message) });
        }
        Ok(json!({
            "database": self.database,
            "nodes": Vec::from_iter(nodes.iter().map(node_json)),
            "backlog": rows,
            "failures": Vec::from_iter(failures.iter().map(list::summary_json)),
            "moreFailures": more_failures,
            "samples": self.history().samples,
        }))
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

fn backlog_json(row: &Backlog) -> Value {
    json!({
        "service": row.service,
        "tool": row.tool,
        "running": row.running,
        "waiting": row.waiting,
        "parked": row.parked,
        "stranded": stranded_tasks(row),
        "oldestWaitingMs": row.oldest_waiting_ms,
    })
}

/// A query's parameters are the flags of `tasks list`, and are checked by the same parser.
fn filters(query: &str) -> Result<List, Problem> {
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    let flags = pairs.map(|(name, value)| format!("--{name}={value}"));
    List::try_parse_from(std::iter::once(String::new()).chain(flags)).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Problem(StatusCode::BAD_REQUEST, cause.into())
    })
}

/// A task with its values cut short, and with only its last questions and steps.
fn preview(detail: &Detail) -> serde_json::Result<Value> {
    let Ok(mut task) = Shown::new(detail, |text| {
        let end = text.floor_char_boundary(PREVIEW_BYTES);
        Ok::<_, Infallible>(json!({ "text": text[..end], "cut": end < text.len() }))
    });
    let (questions, steps) = (task.questions.len(), task.steps.len());
    task.questions.drain(..questions.saturating_sub(PREVIEW_ENTRIES));
    task.steps.drain(..steps.saturating_sub(PREVIEW_ENTRIES));
    let mut task = serde_json::to_value(task)?;
    task["questionCount"] = questions.into();
    task["stepCount"] = steps.into();
    Ok(task)
}
