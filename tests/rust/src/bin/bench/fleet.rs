//! What more nodes cost the database. It needs `pg_stat_statements`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use mcp_durable::{NewTask, Store};

use crate::measure::report;
use crate::sql::{Scratch, listen};
use crate::workload::{CALL, builder, create, owner, question, until_hearing};

const STATEMENTS: &str = "SELECT sum(calls) FROM pg_stat_statements WHERE toplevel";

pub async fn run(url: &str) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    scratch.client.batch_execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements").await?;
    // One caller to a node keeps every batch at one entry, whatever the number of nodes.
    for (callers, how) in [(1, "batches of one"), (32, "32 callers each")] {
        let two = per_task(url, &scratch, 2, callers).await?;
        let eight = per_task(url, &scratch, 8, callers).await?;
        let measure = |what| format!("{what} per task, 8 nodes, {how}");
        report(&measure("Statements"), "statements", eight.0, Some(("2 nodes", two.0)));
        report(&measure("Notifications"), "notifications", eight.1, Some(("2 nodes", two.1)));
    }

    for (listens, how) in [(true, ""), (false, ", LISTEN off")] {
        let target = listens.then(|| url.parse()).transpose()?;
        let store = builder(url, &scratch.schema)?.listen(target).open().await?;
        let _runs = store.accept().await?;
        let hold = async |task| create(&store, &owner(task), NewTask::new("idle", CALL)).await;
        let _workers = try_join_all((0..10_000).map(hold)).await?;
        let before = scratch.number(STATEMENTS).await?;
        tokio::time::sleep(Duration::from_secs(10)).await;
        let sent = scratch.number(STATEMENTS).await? - before - 1.0;
        report(
            &format!("Idle node holding 10,000 tasks{how}"),
            "statements a second",
            sent / 10.0,
            None,
        );
        store.close().await?;
    }
    scratch.remove().await
}

/// Statements and notifications for each task of the question workload.
async fn per_task(
    url: &str,
    scratch: &Scratch,
    count: usize,
    callers: usize,
) -> Result<(f64, f64)> {
    let mut nodes: Vec<Store> = Vec::new();
    for _ in 0..count {
        nodes.push(builder(url, &scratch.schema)?.open().await?);
    }
    try_join_all(nodes.iter().map(until_hearing)).await?;
    let notifications = Arc::new(AtomicU64::new(0));
    let counter = notifications.clone();
    let _listener =
        listen(url, &scratch.schema, move |_| _ = counter.fetch_add(1, Relaxed)).await?;

    let before = scratch.number(STATEMENTS).await?;
    let tasks = question(&nodes).count(count * callers, Duration::from_secs(5)).await? as f64;
    let statements = scratch.number(STATEMENTS).await? - before;
    try_join_all(nodes.iter().map(Store::close)).await?;
    Ok((statements / tasks, notifications.load(Relaxed) as f64 / tasks))
}
