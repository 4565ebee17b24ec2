//! Drains a queue of tasks that do nothing, and prints how many a second.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use mcp_durable::{Filter, NewTask, Start};
use tokio::task::JoinSet;

use crate::sql::Scratch;
use crate::workload::{builder, owner};

pub async fn drain(url: &str, tasks: usize) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let store = builder(url, &scratch.schema)?.open().await?;
    let queued = NewTask { start: Some(Start::Elsewhere), ..NewTask::new("nothing", "{}") };
    let creates = stream::iter(0..tasks).map(|task| store.create(owner(task), queued.clone()));
    creates.buffer_unordered(500).try_for_each(async |_| Ok(())).await?;
    scratch.settle().await?;

    let began = Instant::now();
    let (mut runs, mut workers) = (store.accept().await?, JoinSet::new());
    for _ in 0..tasks {
        let run = runs.next().await.context("the node stopped taking tasks")?;
        workers.spawn(async move { run.worker.complete("{}").await });
    }
    workers.join_all().await.into_iter().collect::<Result<(), _>>()?;
    println!("{}", tasks as f64 / began.elapsed().as_secs_f64());

    ensure!(store.operator().count(Filter::default()).await?.completed == tasks as u64);
    Ok(store.close().await?)
}
