//! What an owner's list and the operator's views cost as the table grows, and what their indexes do.

use std::time::Instant;

use anyhow::{Result, ensure};
use mcp_durable::{Cause, Filter, NewTask, Status, Store};

use crate::measure::{alternate, median, milliseconds, report};
use crate::sql::Scratch;
use crate::workload::{CALL, builder, create, owner, plain, seed};

const PAGE: u32 = 50;

pub async fn run(url: &str) -> Result<()> {
    let (scratch, bare) = (Scratch::new(url).await?, Scratch::new(url).await?);
    let store = builder(url, &scratch.schema)?.open().await?;
    // The oldest tasks are the ones that a scan from the newest would find last.
    let mut running = Vec::new();
    for _ in 0..PAGE {
        let new = async || create(&store, "early", NewTask::new("echo", CALL)).await;
        new().await?.1.fail(r#"{"code":1,"message":"no"}"#).await?;
        new().await?.1.complete(r#"{"isError":true}"#).await?;
        running.push(new().await?);
    }
    seed(&store, 100_000).await?;
    scratch.settle().await?;
    let small = views(&store, &running[0].0).await?;

    let unindexed = builder(url, &bare.schema)?.open().await?;
    for index in ["owner", "queue", "asleep", "unheld", "troubled"] {
        let sql = format!("DROP INDEX {}.mcp_durable_tasks_{index}", bare.schema);
        bare.client.batch_execute(&sql).await?;
    }
    seed(&unindexed, 100_000).await?;
    let rates = alternate(&[&plain(&store), &plain(&unindexed)], 64).await?;
    let peer = Some(("without those of listings and the queue", rates[1]));
    report("Plain, 64 callers, with every index", "lifecycles/s", rates[0], peer);

    let stored = store.operator().count(Filter::default()).await?.completed as usize;
    seed(&store, 1_000_000_usize.saturating_sub(stored)).await?;
    scratch.settle().await?;
    for ((name, before), (_, after)) in small.into_iter().zip(views(&store, &running[0].0).await?) {
        report(&format!("{name}, 1,000,000 stored"), "ms", after, Some(("100,000 stored", before)));
    }
    unindexed.close().await?;
    Ok(store.close().await?)
}

async fn views(store: &Store, task: &str) -> Result<Vec<(&'static str, f64)>> {
    let operator = store.operator();
    let page = async |status, cause| {
        let filter = Filter { status, cause, ..Filter::default() };
        ensure!(operator.list(filter, None, PAGE).await?.tasks.len() == PAGE as usize);
        Ok(())
    };
    let own = async |owner: &str| {
        ensure!(store.list(owner, None, PAGE).await?.tasks.len() == PAGE as usize);
        Ok(())
    };
    let overview = async || {
        operator.nodes().await?;
        Ok(operator.backlog().await.map(drop)?)
    };
    Ok(vec![
        ("Get", time(async || Ok(store.get("early", task).await.map(drop)?)).await?),
        ("A busy owner's first page", time(async || own(&owner(7)).await).await?),
        ("A long-gone owner's first page", time(async || own("early").await).await?),
        ("Newest tasks", time(async || page(None, None).await).await?),
        ("Working tasks", time(async || page(Some(Status::Working), None).await).await?),
        ("Failed tasks", time(async || page(Some(Status::Failed), None).await).await?),
        ("Tool errors", time(async || page(None, Some(Cause::ToolError)).await).await?),
        ("Nodes and backlog", time(overview).await?),
    ])
}

async fn time(view: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..201 {
        let began = Instant::now();
        view().await?;
        times.push(milliseconds(began));
    }
    Ok(median(times))
}
