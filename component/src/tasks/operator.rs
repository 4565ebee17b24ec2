//! Operations across all owners.

use futures::future::try_join_all;

use super::read::STATUSES;
use crate::bindings::calls::ListArgs;
use crate::bindings::sql::Value;
use crate::bindings::types::{Counts, Detail, Filter, Page, Status, Summary};
use crate::call::Call;
use crate::database::{Query, Row, sql};
use crate::error::{Error, Result};
use crate::id::TaskId;
use crate::settings::{CENTURY, within};

/// Small enough that no batch holds its locks or a connection for long.
const SWEEP_BATCH: u64 = 2000;
/// Deleting old rows floods the write-ahead log, which every commit waits behind. With this rest
/// between batches, a node still sweeps twice as fast as it can create.
const SWEEP_REST_MS: u64 = 30;

impl Call {
    pub async fn list(&self, ListArgs { filter, after, limit }: ListArgs) -> Result<Page> {
        let limit = within("the page's limit", limit.into(), 1..=10_000)? as usize;
        if after.as_ref().is_some_and(|after| TaskId::parse(after).is_err()) {
            return Err(Error::invalid("a page can only start after a task id"));
        }
        let mut params = filter_params(filter);
        // Every id sorts before a tilde. The extra row tells whether there is another page.
        params.push(Value::Text(after.unwrap_or_else(|| "~".into())));
        params.push(Value::Integer(limit as i64 + 1));
        let rows = self.scan("list", sql!("list"), params).await?;

        let more = rows.len() > limit;
        let (mut tasks, mut overdue) = (Vec::new(), Vec::new());
        for mut row in rows.into_iter().take(limit) {
            let id: TaskId = row.next()?;
            tasks.push(Summary {
                id: id.into(),
                owner: row.next()?,
                service: row.next()?,
                tool: row.next()?,
                status: row.next()?,
                created_at: row.next()?,
                updated_at: row.next()?,
            });
            if row.next()? {
                overdue.push(self.expire(id));
            }
        }
        try_join_all(overdue).await?;
        let next = tasks.last().filter(|_| more).map(|last| last.id.clone());
        Ok(Page { tasks, next })
    }

    pub async fn count(&self, filter: Filter) -> Result<Counts> {
        let mut counts =
            Counts { working: 0, input_required: 0, completed: 0, failed: 0, cancelled: 0 };
        for mut row in self.scan("count", sql!("count"), filter_params(filter)).await? {
            let count = match row.next()? {
                Status::Working => &mut counts.working,
                Status::InputRequired => &mut counts.input_required,
                Status::Completed => &mut counts.completed,
                Status::Failed => &mut counts.failed,
                Status::Cancelled => &mut counts.cancelled,
            };
            *count = row.next()?;
        }
        Ok(counts)
    }

    pub async fn show(&self, id: &str) -> Result<Detail> {
        let mut state = self.read(TaskId::parse(id)?, None).await?;
        self.explain_wait(&mut state).await?;
        self.detail(state).await
    }

    pub async fn sweep(&self) -> Result<u64> {
        let database = &self.node.database;
        let mut total = 0;
        loop {
            let query =
                Query::function(database, "sweep", vec![Value::Integer(SWEEP_BATCH as i64)]);
            let swept: u64 = database.one(query.slow().serving(self.id)).await?.next()?;
            total += swept;
            if swept < SWEEP_BATCH {
                return Ok(total);
            }
            // Someone who asked for a sweep is waiting for it.
            if self.id.is_none() {
                self.node.runtime.sleep(SWEEP_REST_MS).await;
            }
        }
    }

    async fn scan(&self, name: &'static str, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        let database = &self.node.database;
        database.run(Query::text(database, name, sql).params(params).slow().serving(self.id)).await
    }
}

fn filter_params(filter: Filter) -> Vec<Value> {
    let text = |text: Option<String>| text.map_or(Value::Null, Value::Text);
    let age = |ms: Option<u64>| ms.map_or(Value::Null, |ms| Value::Integer(ms.min(CENTURY) as i64));
    let status = STATUSES.iter().find(|(status, _)| Some(*status) == filter.status);
    vec![
        text(filter.owner),
        text(status.map(|(_, name)| name.to_string())),
        text(filter.tool),
        text(filter.service),
        age(filter.older_than_ms),
        age(filter.newer_than_ms),
    ]
}
