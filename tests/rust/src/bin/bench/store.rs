//! The Rust API beside the faster of the two baselines.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::baseline::{self, Design, Options};
use crate::measure::{Lifecycle, alternate, report};
use crate::sql::Scratch;
use crate::workload::{self, builder, seed, until_hearing};

const STORED: usize = 100_000;

pub async fn plain(url: &str, pooler: Option<&str>, callers: &str) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let (schema, through) = (&scratch.schema, pooler.unwrap_or(url));
    let store = builder(through, schema)?.listen(Some(url.parse()?)).open().await?;
    fill(&scratch, &store).await?;
    for callers in callers.split(',') {
        let plural = if callers == "1" { "" } else { "s" };
        let via = if pooler.is_some() { ", through PgBouncer" } else { "" };
        let measure = format!("Rust API, plain, {callers} caller{plural}{via}");
        let baseline = async |design, pool_size| {
            let prepared = pooler.is_none();
            baseline::plain(&Options { design, url: through, schema, pool_size, prepared })
        };
        compare(&scratch, &measure, callers.parse()?, workload::plain(&store), baseline).await?;
    }
    store.close().await?;
    scratch.remove().await
}

pub async fn question(url: &str) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let schema = &scratch.schema;
    let nodes = [builder(url, schema)?.open().await?, builder(url, schema)?.open().await?];
    fill(&scratch, &nodes[0]).await?;
    for node in &nodes {
        until_hearing(node).await?;
    }
    let baseline = async |design, pool_size| {
        baseline::question(&Options { design, url, schema, pool_size, prepared: true }).await
    };
    let measure = "Rust API, question, 64 callers, 2 nodes";
    compare(&scratch, measure, 64, workload::question(&nodes), baseline).await?;
    for node in nodes {
        node.close().await?;
    }
    scratch.remove().await
}

/// One workload with no peer, to run under a profiler.
pub async fn alone(url: &str, workload: &str, callers: usize, seconds: u64) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let open = || async { anyhow::Ok(builder(url, &scratch.schema)?.open().await?) };
    let nodes = [open().await?, open().await?];
    let lifecycle =
        if workload == "plain" { workload::plain(&nodes[0]) } else { workload::question(&nodes) };
    report(
        workload,
        "lifecycles/s",
        lifecycle.rate(callers, Duration::from_secs(seconds)).await?,
        None,
    );
    scratch.remove().await
}

async fn fill(scratch: &Scratch, store: &mcp_durable::Store) -> Result<()> {
    Design::A.install(scratch, STORED).await?;
    Design::B.install(scratch, STORED).await?;
    seed(store, STORED).await
}

async fn compare(
    scratch: &Scratch,
    measure: &str,
    callers: usize,
    ours: Lifecycle,
    baseline: impl AsyncFn(Design, usize) -> Result<Lifecycle>,
) -> Result<()> {
    let trial = Duration::from_millis(500);
    let mut finalists = Vec::new();
    for design in [Design::A, Design::B] {
        let mut best: Option<(f64, usize, Lifecycle)> = None;
        for pool_size in [4, 16, 64] {
            let lifecycle = baseline(design, pool_size).await?;
            // The first run opens connections and prepares statements.
            lifecycle.rate(callers, trial).await?;
            let rate = lifecycle.rate(callers, trial).await?;
            if best.as_ref().is_none_or(|(other, ..)| rate > *other) {
                best = Some((rate, pool_size, lifecycle));
            }
        }
        let (_, pool_size, lifecycle) = best.context("no pool size")?;
        finalists.push((format!("baseline {design:?}, pool of {pool_size}"), lifecycle));
    }
    scratch.settle().await?;
    ours.rate(callers, trial).await?;
    let rates = alternate(&[&finalists[0].1, &finalists[1].1, &ours], callers).await?;
    let faster = usize::from(rates[1] > rates[0]);
    report(measure, "lifecycles/s", rates[2], Some((&finalists[faster].0, rates[faster])));
    Ok(())
}
