//! Real Postgres on the simulation's clock: `now()` is shadowed through the search path, so a seed
//! always gives the same history.

use anyhow::Result;
use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls};

use crate::bindings::postgres::Statement;
use crate::bindings::settings::Config;
use crate::bindings::sql::Value;
use crate::model::Stored;
use crate::value::Wire;

#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    /// A worker's write no longer names its attempt.
    Fence,
    /// A node never gets to compare its memory with the table.
    Reconcile,
    /// The nodes are not told the limit that the model holds them to.
    Limit,
}

const FENCE: &str = "AND t.attempt = _attempt[n]";

/// The sweep has no fence, and keeps its name because another function calls it.
fn unfenced_names(sql: &str) -> String {
    sql.replace("tasks_v2_", "tasks_unfenced_").replace("tasks_unfenced_sweep", "tasks_v2_sweep")
}

pub struct Database {
    client: Client,
    schema: String,
    pub sabotage: Option<Sabotage>,
    clock: Option<u64>,
}

impl Database {
    pub async fn new(url: &str, sabotage: Option<Sabotage>) -> Result<Self> {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        let schema = format!("simulation_{}", fastrand::u32(..));
        let database = Self { client, schema, sabotage, clock: None };

        let mut definition =
            mcp_durable_component::schema_sql(&database.config()).expect("good names");
        if sabotage == Some(Sabotage::Fence) {
            anyhow::ensure!(definition.contains(FENCE), "the fence has been reworded");
            // A node would mend a function that was changed, so these stand beside the real ones.
            definition += &unfenced_names(&definition.replace(FENCE, ""));
        }
        let schema = &database.schema;
        let setup = format!(
            "CREATE SCHEMA {schema}; SET search_path = {schema}, pg_catalog; SET synchronous_commit = off;
             CREATE FUNCTION now() RETURNS timestamptz STABLE LANGUAGE sql AS
                 $$ SELECT timestamptz '2030-01-01' + current_setting('simulation.now')::bigint * interval '1 ms' $$;
             SET simulation.now = 0; {definition}"
        );
        database.client.batch_execute(&setup).await?;
        Ok(database)
    }

    pub fn config(&self) -> Config {
        Config {
            schema: Some(self.schema.clone()),
            table: Some("tasks".into()),
            ..Config::default()
        }
    }

    pub async fn reset(&self) -> Result<()> {
        Ok(self
            .client
            .batch_execute("TRUNCATE tasks, tasks_nodes, tasks_steps, tasks_turns")
            .await?)
    }

    /// None when a create finds that its own retry got there first. Any other error is a fault in
    /// the SQL: the simulation's faults never reach Postgres.
    pub async fn run(
        &mut self,
        statement: &Statement,
        now: u64,
    ) -> Result<Option<Vec<Vec<Value>>>> {
        match self.query(statement, now).await {
            Err(error)
                if statement.name == "create"
                    && error.code() == Some(&SqlState::UNIQUE_VIOLATION) =>
            {
                Ok(None)
            }
            rows => Ok(Some(rows?)),
        }
    }

    async fn query(
        &mut self,
        statement: &Statement,
        now: u64,
    ) -> Result<Vec<Vec<Value>>, tokio_postgres::Error> {
        if self.clock.replace(now) != Some(now) {
            self.client.batch_execute(&format!("SET simulation.now = {now}")).await?;
        }
        // Both texts must mean the same, so take each by turns.
        let sql = statement.sql_if_prepared.as_ref().filter(|_| statement.id.is_multiple_of(2));
        let sql = &match self.sabotage {
            Some(Sabotage::Fence) => unfenced_names(&statement.sql),
            _ => sql.unwrap_or(&statement.sql).clone(),
        };
        let params = statement.params.iter().cloned().map(Wire).map(|it| (it.sql_type(), it));
        let rows = self.client.query_typed_raw(sql, params.map(|(ty, it)| (it, ty))).await?;
        let values =
            |row: tokio_postgres::Row| (0..row.len()).map(|at| row.get::<_, Wire>(at).0).collect();
        rows.map_ok(values).try_collect().await
    }

    pub async fn snapshot(&self) -> Result<Vec<(String, Stored)>> {
        let sql =
            "SELECT id, version, attempt, status, outcome, message, answers, reruns, setbacks,
            node IS NOT NULL AND expires_at > now() FROM tasks";
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).expect("JSON is text");
        let stored = |row: &tokio_postgres::Row| Stored {
            version: row.get::<_, i64>(1) as u64,
            attempt: row.get::<_, i64>(2) as u32,
            status: row.get(3),
            outcome: row.get::<_, Option<_>>(4).map(text),
            message: row.get::<_, Option<_>>(5).map(text),
            answers: row.get::<_, Option<Vec<_>>>(6).into_iter().flatten().map(text).collect(),
            reruns: row.get::<_, Option<i64>>(7).unwrap_or(0),
            setbacks: row.get::<_, Option<i64>>(8).unwrap_or(0),
            held: row.get(9),
        };
        Ok(self
            .client
            .query_typed(sql, &[])
            .await?
            .iter()
            .map(|row| (row.get(0), stored(row)))
            .collect())
    }

    pub async fn remove(self) -> Result<()> {
        Ok(self.client.batch_execute(&format!("DROP SCHEMA {} CASCADE", self.schema)).await?)
    }
}
