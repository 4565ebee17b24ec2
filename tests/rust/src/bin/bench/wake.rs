//! How soon a write on one node reaches a worker on another, when all is idle.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mcp_durable::{Answer, NewTask, Question, StopReason, Store};
use tokio::sync::mpsc;

use crate::measure::{median, milliseconds, report};
use crate::sql::{Scratch, connect, listen};
use crate::workload::{ANSWER, CALL, QUESTION, builder, create, until_hearing};

const SAMPLES: usize = 301;
const IDLE: Duration = Duration::from_millis(2);

pub async fn run(url: &str) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let schema = &scratch.schema;
    let (here, there) = (builder(url, schema)?.open().await?, builder(url, schema)?.open().await?);
    until_hearing(&here).await?;

    let writer = connect(url, |_| {}).await?;
    let table = format!("{schema}.bare");
    let setup = format!(
        "CREATE TABLE {table} (id int PRIMARY KEY, n int); INSERT INTO {table} VALUES (1, 0)"
    );
    writer.batch_execute(&setup).await?;
    let update = format!(
        "UPDATE {table} SET n = n + 1 WHERE id = 1 RETURNING pg_notify('{schema}_bare', '1')"
    );
    let update = writer.prepare(&update).await?;
    let (sender, mut heard) = mpsc::unbounded_channel();
    let _listener =
        listen(url, &format!("{schema}_bare"), move |_| _ = sender.send(Instant::now())).await?;

    let (mut bare, mut answers, mut cancels) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        tokio::time::sleep(IDLE).await;
        let start = Instant::now();
        writer.query(&update, &[]).await?;
        bare.push(between(start, heard.recv().await.context("no notification")?));
        answers.push(answer(&here, &there).await?);
        cancels.push(cancel(&here, &there, IDLE).await?);
    }
    let peer = Some(("a committed update with a bare NOTIFY", median(bare)));
    report("Answer to the worker on another node, p50", "ms", median(answers), peer);
    report("Cancel to the worker on another node, p50", "ms", median(cancels), peer);

    let deaf = builder(url, schema)?.listen(None).open().await?;
    let mut slowest: f64 = 0.0;
    for _ in 0..10 {
        slowest =
            slowest.max(cancel(&deaf, &there, Duration::from_millis(fastrand::u64(..50))).await?);
    }
    report("Wake-up with LISTEN off, slowest of 10", "ms", slowest, None);

    for node in [here, there, deaf] {
        node.close().await?;
    }
    scratch.remove().await
}

fn between(start: Instant, end: Instant) -> f64 {
    milliseconds(start) - milliseconds(end)
}

async fn answer(here: &Store, there: &Store) -> Result<f64> {
    let (id, worker) = create(here, "owner", NewTask::new("ask", CALL)).await?;
    let asking = worker.clone();
    let woken = tokio::spawn(async move {
        (asking.ask(vec![Question::new("name", QUESTION)]).await, Instant::now())
    });
    while there.get("owner", &id).await?.questions.is_empty() {}
    tokio::time::sleep(IDLE).await;
    let start = Instant::now();
    there.answer("owner", &id, vec![Answer::new("name", ANSWER)]).await?;
    let (answers, end) = woken.await?;
    ensure!(answers?[0].response == ANSWER);
    worker.complete("{}").await?;
    Ok(between(start, end))
}

async fn cancel(here: &Store, there: &Store, idle: Duration) -> Result<f64> {
    let (id, worker) = create(here, "owner", NewTask::new("slow", CALL)).await?;
    let stopped = tokio::spawn(async move { (worker.stopped().await, Instant::now()) });
    tokio::time::sleep(idle).await;
    let start = Instant::now();
    there.cancel("owner", &id).await?;
    let (reason, end) = stopped.await?;
    ensure!(reason == StopReason::Cancelled);
    Ok(between(start, end))
}
