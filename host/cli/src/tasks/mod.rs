//! `mcp-durable tasks`.

pub mod list;
pub mod show;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args, Subcommand};
use mcp_durable::{Filter, Store};
use mcp_durable_gateway::server_of;
use serde_json::{Value, json};

use crate::terminal::{self, count};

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
    List(list::List),
    /// Show everything stored about a task
    Show { id: String },
    /// Cancel a task and stop its tool, on whichever node it runs
    Cancel { id: String },
    /// Run the call of a task that did not succeed again, as a new task
    Retry { id: String },
    /// Delete a task, or all of one owner's, and stop their tools
    #[command(group(ArgGroup::new("what").required(true)))]
    Delete {
        #[arg(group = "what")]
        id: Option<String>,
        /// Delete every task of this owner
        #[arg(long, group = "what")]
        owner: Option<String>,
        /// Go ahead with --owner, instead of only counting
        #[arg(long, conflicts_with = "id")]
        yes: bool,
    },
    /// Give a service's waiting and parked tasks to another service
    Move {
        /// The service that has them
        #[arg(long, value_name = "SERVICE")]
        from: String,
        /// The service that is to run them
        #[arg(long, value_name = "SERVICE")]
        to: String,
        /// Go ahead even if the two services are of different servers
        #[arg(long)]
        yes: bool,
    },
}

impl Tasks {
    pub async fn run(self, store: &Store) -> Result<()> {
        let operator = store.operator();
        let report = |json: Value, text: String| match self.json {
            true => terminal::print_json(&json),
            false => terminal::print(&text),
        };
        let report_status = |id: &str, status: &str| {
            report(json!({ "id": id, "status": status }), format!("Task {id} is {status}."))
        };
        match self.action {
            Action::List(list) => list::print(list.page(store).await?, self.json),
            Action::Show { id } => show::print(&operator.show(&id).await.context(id)?, self.json),
            Action::Cancel { id } => {
                operator.cancel(&id).await.context(id.clone())?;
                // A task that had already finished keeps its status.
                report_status(&id, operator.show(&id).await?.task.status.as_str())
            }
            Action::Retry { id } => {
                let new = operator.retry(&id).await.context(id.clone())?.id;
                report(
                    json!({ "id": new, "retryOf": id }),
                    format!("Task {id} is retried as {new}."),
                )
            }
            Action::Delete { owner: Some(owner), yes: false, .. } => {
                let all = Filter { owner: Some(owner.clone()), ..Filter::default() };
                let counts = operator.count(all).await?;
                let unfinished = counts.working + counts.input_required;
                let tasks = unfinished + counts.completed + counts.failed + counts.cancelled;
                let tasks = count(tasks, "task");
                bail!("{owner} has {tasks}, {unfinished} unfinished; add --yes to delete for good")
            }
            Action::Delete { owner: Some(owner), .. } => {
                let erased = operator.erase(&owner).await?;
                let (tasks, size) = (count(erased.tasks, "task"), bytesize::ByteSize(erased.bytes));
                let json = json!({ "owner": owner, "tasks": erased.tasks, "bytes": erased.bytes });
                report(json, format!("Deleted {tasks} of {owner}, holding {size}."))
            }
            Action::Delete { id, .. } => {
                let id = id.context("give an id or --owner")?;
                operator.delete(&id).await.context(id.clone())?;
                report_status(&id, "deleted")
            }
            Action::Move { from, to, yes } => {
                if let (Some(source), Some(target)) = (server_of(&from), server_of(&to))
                    && source != target
                    && !yes
                {
                    bail!(
                        "these services are of different servers, {source} and {target}; \
                         add --yes if the second is to run the first one's calls"
                    );
                }
                let moved = operator.move_tasks(&from, &to).await?;
                if !operator.nodes().await?.iter().any(|node| node.live && node.service == to) {
                    terminal::note(&format!(
                        "No node of {to} is running; `nodes` lists those that are."
                    ));
                }
                let text = format!("Moved {} from {from} to {to}.", count(moved, "task"));
                report(json!({ "from": from, "to": to, "tasks": moved }), text)
            }
        }
    }
}
