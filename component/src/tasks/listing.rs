//! Lists and counts tasks and nodes.

use futures::future::try_join_all;

use crate::bindings::calls::{ListArgs, ListOwnArgs};
use crate::bindings::types::{Backlog, Cause, Counts, Filter, NodeInfo, Page, Status, Summary};
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{self, Count, List, Nodes};
use crate::error::{Error, Result};
use crate::id::TaskId;
use crate::settings::{CENTURY, check_label, within};

impl Call {
    pub async fn list(&self, ListArgs { filter, after, limit }: ListArgs) -> Result<Page> {
        self.page(filter, false, after, limit).await
    }

    pub async fn list_own(&self, ListOwnArgs { owner, after, limit }: ListOwnArgs) -> Result<Page> {
        check_label("the owner", &owner)?;
        let filter = Filter {
            owner: Some(owner),
            status: None,
            cause: None,
            tool: None,
            service: None,
            older_than_ms: None,
            newer_than_ms: None,
        };
        self.page(filter, true, after, limit).await
    }

    async fn page(
        &self,
        filter: Filter,
        own: bool,
        after: Option<String>,
        limit: u32,
    ) -> Result<Page> {
        let limit = within("the page's limit", limit.into(), 1..=10_000)?;
        if after.as_ref().is_some_and(|after| TaskId::parse(after).is_err()) {
            return Err(Error::invalid("a page can only start after a task id"));
        }
        let statement = List {
            sources: sources(&filter).iter().map(|source| String::from(*source)).collect(),
            // Every id sorts before a tilde.
            after: after.unwrap_or_else(|| "~".into()),
            // The extra row tells whether there is another page.
            most: limit + 1,
            own,
            owner: filter.owner,
            status: filter.status,
            cause: filter.cause,
            tool: filter.tool,
            service: filter.service,
            older_than_ms: age(filter.older_than_ms),
            newer_than_ms: age(filter.newer_than_ms),
        };
        let mut rows = self.node.database.run(statement, self.scanning()).await?;
        let more = rows.len() as u64 > limit;
        rows.truncate(limit as usize);
        try_join_all(rows.iter().filter(|row| row.overdue).map(|row| self.expire(row.id))).await?;

        let next = rows.last().filter(|_| more).map(|last| last.id.into());
        let summaries = rows.into_iter().map(|row| Summary {
            id: row.id.into(),
            owner: row.owner,
            service: row.service,
            tool: row.tool,
            status: row.status,
            created_at: row.created_at,
            updated_at: row.updated_at,
            cause: row.cause,
            message: row.message_start.as_deref().map(whole_characters),
            call_start: whole_characters(&row.call_start),
        });
        Ok(Page { tasks: summaries.collect(), next })
    }

    pub async fn count(&self, filter: Filter) -> Result<Counts> {
        let Filter { owner, status, cause, tool, service, older_than_ms, newer_than_ms } = filter;
        let (older_than_ms, newer_than_ms) = (age(older_than_ms), age(newer_than_ms));
        let statement = Count { owner, status, cause, tool, service, older_than_ms, newer_than_ms };
        let mut counts =
            Counts { working: 0, input_required: 0, completed: 0, failed: 0, cancelled: 0 };
        for row in self.node.database.run(statement, self.scanning()).await? {
            *match row.status {
                Status::Working => &mut counts.working,
                Status::InputRequired => &mut counts.input_required,
                Status::Completed => &mut counts.completed,
                Status::Failed => &mut counts.failed,
                Status::Cancelled => &mut counts.cancelled,
            } = row.tasks;
        }
        Ok(counts)
    }

    pub async fn backlog(&self) -> Result<Vec<Backlog>> {
        let rows = self.node.database.run(statements::Backlog {}, self.scanning()).await?;
        let backlogs = rows.into_iter().map(|row| Backlog {
            service: row.service,
            tool: row.tool,
            running: row.running,
            waiting: row.waiting,
            oldest_waiting_ms: row.oldest_waiting_ms.map(|ms| ms.max(0) as u64),
            parked: row.unfinished - row.running - row.waiting,
            served: row.served,
        });
        Ok(backlogs.collect())
    }

    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        let rows = self.node.database.run(Nodes {}, Sending::USUAL.serving(self.id)).await?;
        let nodes = rows.into_iter().map(|row| NodeInfo {
            id: row.id,
            service: row.service,
            release: row.release,
            about: row.about,
            accepting: row.accepting,
            live: row.live,
            running: row.running,
            completed: row.completed,
            failed: row.failed,
            started_at: row.started_at,
            seen_at: row.seen_at,
        });
        Ok(nodes.collect())
    }

    pub(super) fn scanning(&self) -> Sending {
        Sending::USUAL.slow().serving(self.id)
    }
}

/// The smallest indexes that between them hold every match, each match in exactly one.
fn sources(filter: &Filter) -> &'static [&'static str] {
    match (filter.status, filter.cause) {
        (Some(Status::Working | Status::InputRequired), _) => &["held", "unheld"],
        // An overdue task is listed as failed before that has been stored.
        (Some(Status::Failed), None) | (_, Some(Cause::Expired)) => {
            &["troubled", "held", "overdue"]
        }
        (Some(Status::Cancelled), _) | (_, Some(_)) => &["troubled"],
        _ if filter.owner.is_some() => &["owner", "held"],
        _ => &["all"],
    }
}

fn age(ms: Option<u64>) -> Option<u64> {
    ms.map(|ms| ms.min(CENTURY))
}

/// The text in bytes that may have been cut inside their last character.
pub(super) fn whole_characters(bytes: &[u8]) -> String {
    bytes.utf8_chunks().next().map(|chunk| chunk.valid().into()).unwrap_or_default()
}
