//! Every other operation of the Rust API, on few tasks and on many.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use mcp_durable::{Answer, Filter, NewTask, Question, Status, Store};

use crate::measure::{milliseconds, report};
use crate::sql::Scratch;
use crate::workload::{ANSWER, CALL, QUESTION, builder, create, owner, until_hearing};

pub async fn run(url: &str) -> Result<()> {
    for tasks in [20, 20_000] {
        let scratch = Scratch::new(url).await?;
        let open = async || {
            let store = builder(url, &scratch.schema)?
                .configure(|it| it.sweep = Some(false))
                .open()
                .await?;
            until_hearing(&store).await.map(|()| store)
        };
        let (here, there) = (open().await?, open().await?);
        all(&scratch, &here, &there, tasks).await?;
        there.close().await?;
        scratch.remove().await?;
    }
    Ok(())
}

async fn all(scratch: &Scratch, here: &Store, there: &Store, tasks: usize) -> Result<()> {
    let timed = async |name: &str, work: futures_util::future::LocalBoxFuture<'_, Result<()>>| {
        let start = Instant::now();
        work.await?;
        report(&format!("{name}, {tasks} tasks"), "ms", milliseconds(start), None);
        anyhow::Ok(())
    };
    macro_rules! time {
        ($name:literal, $work:block) => {
            timed(
                $name,
                Box::pin(async {
                    $work;
                    Ok(())
                }),
            )
            .await?
        };
    }

    let mut held = Vec::new();
    time!("Create with idempotency keys", {
        let keyed = async |task: usize| {
            let idempotency_key = Some(task.to_string());
            let new = NewTask { idempotency_key, repeatable: true, ..NewTask::new("tool", CALL) };
            create(here, &owner(task), new).await.map(|(id, worker)| (owner(task), id, worker))
        };
        held = try_join_all((0..tasks).map(keyed)).await?;
    });

    let mut watches: Vec<_> = held.iter().map(|(owner, id, _)| there.watch(owner, id)).collect();
    try_join_all(watches.iter_mut().map(|watch| watch.next())).await?;
    time!("Status messages, to watchers on another node", {
        let seen = try_join_all(watches.iter_mut().map(|watch| watch.next()));
        let set = try_join_all(held.iter().map(|(.., worker)| worker.set_message("Halfway")));
        ensure!(tokio::try_join!(seen, set)?.0.iter().flatten().all(|task| task.message.is_some()));
    });

    let mut runs = here.accept().await?;
    let mut resumed = Vec::new();
    time!("Park, answer and resume", {
        try_join_all(held.iter().map(async |(owner, id, worker)| {
            worker.park(vec![Question::new("name", QUESTION)], "{}", Duration::ZERO).await?;
            there.answer(owner, id, vec![Answer::new("name", ANSWER)]).await
        }))
        .await?;
        while resumed.len() < tasks {
            resumed.push(runs.next().await.context("no run")?);
        }
    });

    let mut runs = there.accept().await?;
    time!("Hand over, rerun elsewhere and complete", {
        let mut finishing = Vec::new();
        let rerun = async {
            while finishing.len() < tasks {
                let worker = runs.next().await.context("no run")?.worker;
                finishing.push(tokio::spawn(async move { worker.complete("{}").await }));
            }
            anyhow::Ok(())
        };
        tokio::try_join!(rerun, async { Ok(here.close().await?) })?;
        try_join_all(finishing).await?.into_iter().collect::<Result<(), _>>()?;
    });

    time!("Count", {
        ensure!(there.operator().count(Filter::default()).await?.completed == tasks as u64);
    });
    time!("List, in pages of 100", {
        let filter = Filter { status: Some(Status::Completed), ..Filter::default() };
        let (mut listed, mut after) = (0, None);
        while listed == 0 || after.is_some() {
            let page = there.operator().list(filter.clone(), after, 100).await?;
            (listed, after) = (listed + page.tasks.len(), page.next);
        }
        ensure!(listed == tasks);
    });

    let discard = format!("UPDATE {}.mcp_durable_tasks SET discard_after = now()", scratch.schema);
    scratch.client.batch_execute(&discard).await?;
    time!("Sweep", {
        ensure!(there.operator().sweep().await? == tasks as u64);
    });
    Ok(())
}
