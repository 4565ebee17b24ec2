//! Steps several native instances of the core against real Postgres, under seeded faults, and checks
//! each history against a model of the promises.
//!
//! `simulate FIRST_SEED COUNT [fence | reconcile | limit]`. The last argument removes that safeguard, to show
//! that the model notices. The database is `TEST_DATABASE_URL`.

mod actors;
mod database;
mod model;
mod network;
mod node;
#[path = "../../../../../host/wasmtime/src/postgres/value.rs"]
mod value;
mod world;

use anyhow::{Context, Result, bail};
use bytes as _;
use mcp_durable_component::bindings;

use crate::database::{Database, Sabotage};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (first, count, sabotage) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        [first, count] => (first, count, None),
        [first, count, "fence"] => (first, count, Some(Sabotage::Fence)),
        [first, count, "reconcile"] => (first, count, Some(Sabotage::Reconcile)),
        [first, count, "limit"] => (first, count, Some(Sabotage::Limit)),
        _ => bail!("usage: simulate FIRST_SEED COUNT [fence | reconcile | limit]"),
    };
    let (first, count): (u64, u64) = (first.parse()?, count.parse()?);
    let url = std::env::var("TEST_DATABASE_URL").context("TEST_DATABASE_URL")?;

    let mut database = Database::new(&url, sabotage).await?;
    let mut totals = model::Totals::new();
    let outcome = async {
        for seed in first..first + count {
            let history = world::simulate(&mut database, seed).await;
            for (name, count) in history.with_context(|| format!("seed {seed} broke a promise"))? {
                *totals.entry(name).or_default() += count;
            }
        }
        anyhow::Ok(())
    }
    .await;
    database.remove().await?;
    outcome?;
    println!("{}", serde_json::to_string(&totals)?);
    Ok(())
}
