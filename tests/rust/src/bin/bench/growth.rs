//! Throughput as the table grows, and over time.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mcp_durable::Filter;

use crate::measure::{ROUND, alternate, median, memory, milliseconds, report};
use crate::sql::Scratch;
use crate::workload::{builder, plain, seed};

/// Both nodes start on empty tables, and keep the connections and plans they made then.
pub async fn million(url: &str) -> Result<()> {
    let (small, large) = (Scratch::new(url).await?, Scratch::new(url).await?);
    let open = async |scratch: &Scratch| {
        let builder = builder(url, &scratch.schema)?.configure(|config| config.sweep = Some(false));
        anyhow::Ok(builder.open().await?)
    };
    let (few, many) = (open(&small).await?, open(&large).await?);
    seed(&few, 100_000).await?;
    seed(&many, 1_000_000).await?;
    large.settle().await?;

    let rates = alternate(&[&plain(&few), &plain(&many)], 64).await?;
    let peer = Some(("100,000 stored", rates[0]));
    report("Plain, 64 callers, 1,000,000 stored", "lifecycles/s", rates[1], peer);

    let start = Instant::now();
    let stored = many.operator().count(Filter::default()).await?.completed;
    report(
        &format!("Count, {:.1} million stored", stored as f64 / 1e6),
        "ms",
        milliseconds(start),
        None,
    );
    let start = Instant::now();
    let unused = Filter { tool: Some("nothing".into()), ..Filter::default() };
    ensure!(many.operator().list(unused, None, 100).await?.tasks.is_empty());
    report("List by a tool that matches nothing, same table", "ms", milliseconds(start), None);

    let discard =
        "UPDATE {s}.mcp_durable_tasks SET discard_after = now() - (now() - created_at) / 2";
    large.client.batch_execute(&discard.replace("{s}", &large.schema)).await?;
    large.settle().await?;
    let before = plain(&few).rate(64, ROUND).await?;
    let sweeper = builder(url, &large.schema)?.open().await?;
    let mut during = Vec::new();
    let is_sweeping = async || {
        let left = "SELECT count(*) FROM (SELECT FROM {s}.mcp_durable_tasks \
            WHERE node IS NULL AND discard_after < now() ORDER BY discard_after DESC LIMIT 1) one";
        anyhow::Ok(large.number(left).await? > 0.0)
    };
    // The automatic sweep starts one lease after its node.
    tokio::time::sleep(Duration::from_millis(10_100)).await;
    while is_sweeping().await? {
        during.push(plain(&many).rate(64, Duration::from_millis(500)).await?);
    }
    let peer = Some(("100,000 stored", (before + plain(&few).rate(64, ROUND).await?) / 2.0));
    ensure!(!during.is_empty(), "the sweep ended before it could be measured");
    report("Plain, 64 callers, while those are swept", "lifecycles/s", median(during), peer);

    for store in [few, many, sweeper] {
        store.close().await?;
    }
    small.remove().await?;
    large.remove().await
}

/// Full load with a time to live of 5 s, in ten parts. The fourth is compared with the last: by
/// then autovacuum has had its first turns.
pub async fn soak(url: &str, seconds: u64) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let builder = builder(url, &scratch.schema)?;
    let store =
        builder.configure(|config| config.ttl = Some(Duration::from_secs(5).into())).open().await?;
    let mut parts = Vec::new();
    for part in 1..=10 {
        let rate = plain(&store).rate(64, Duration::from_secs(seconds) / 10).await?;
        let table = scratch.number("pg_total_relation_size('{s}.mcp_durable_tasks')").await? / 1e6;
        let resident = memory("VmRSS")?;
        eprintln!(
            "part {part}: {rate:.0} lifecycles/s, {resident:.1} MB resident, {table:.0} MB table"
        );
        parts.push([rate, resident, table]);
    }
    let figures = [("throughput", "lifecycles/s"), ("resident memory", "MB"), ("table size", "MB")];
    for (place, (name, unit)) in figures.into_iter().enumerate() {
        let measure = format!("Soak of {seconds} s, {name} in the last tenth");
        report(&measure, unit, parts[9][place], Some(("the fourth tenth", parts[3][place])));
    }
    store.close().await?;
    scratch.remove().await
}
