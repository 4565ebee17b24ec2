//! The workloads, on mcp-durable's Rust API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use mcp_durable::{Answer, Builder, NewTask, Question, Status, Store, Worker};

use crate::measure::Lifecycle;

pub const CALL: &str = r#"{"name":"echo","arguments":{"text":"hello"}}"#;
pub const QUESTION: &str = r#"{"method":"elicitation/create","params":{"message":"Your name?"}}"#;
pub const ANSWER: &str = r#"{"action":"accept","content":{"name":"Ada"}}"#;

pub fn owner(caller: usize) -> String {
    format!("owner-{}", caller % 100)
}

/// A tool result of 300 bytes that holds `mark`.
pub fn result(mark: &str) -> String {
    [r#"{"content":[{"type":"text","text":""#, mark, &"x".repeat(261 - mark.len()), r#""}]}"#]
        .concat()
}

pub fn builder(url: &str, schema: &str) -> Result<Builder> {
    Ok(Builder::url(url)?.configure(|config| {
        config.schema = Some(schema.into());
        config.channel = Some(schema.into());
    }))
}

pub async fn until_hearing(store: &Store) -> Result<()> {
    let hearing = async {
        while !store.is_hearing() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    Ok(tokio::time::timeout(Duration::from_secs(10), hearing).await?)
}

pub async fn create(store: &Store, owner: &str, task: NewTask) -> Result<(String, Worker)> {
    let created = store.create(owner, task).await?;
    Ok((created.task.id, created.worker.context("no worker")?))
}

/// Stores about this many finished tasks.
pub async fn seed(store: &Store, tasks: usize) -> Result<()> {
    const CALLERS: usize = 500;
    try_join_all((0..CALLERS).map(|caller| {
        let store = store.clone();
        async move {
            tokio::spawn(async move {
                for _ in 0..tasks / CALLERS {
                    let (id, worker) =
                        create(&store, &owner(caller), NewTask::new("echo", CALL)).await?;
                    worker.complete(result(&id)).await?;
                }
                anyhow::Ok(())
            })
            .await?
        }
    }))
    .await?;
    Ok(())
}

/// Create, get, complete, get.
pub fn plain(store: &Store) -> Lifecycle {
    Lifecycle::new(store.clone(), |store: Arc<Store>, caller| async move {
        let owner = owner(caller);
        let (id, worker) = create(&store, &owner, NewTask::new("echo", CALL)).await?;
        ensure!(store.get(&owner, &id).await?.status == Status::Working);
        complete_and_get(&store, &owner, &id, worker).await
    })
}

/// Create, ask, get, answer on another node, wake, complete, get. Callers spread over the nodes.
pub fn question(nodes: &[Store]) -> Lifecycle {
    Lifecycle::new(nodes.to_vec(), |nodes: Arc<Vec<Store>>, caller| async move {
        let (here, there) = (&nodes[caller % nodes.len()], &nodes[(caller + 1) % nodes.len()]);
        let owner = owner(caller);
        let (id, worker) = create(here, &owner, NewTask::new("echo", CALL)).await?;
        let client = async {
            // Asking returns only with the answer, so the client polls until it sees the question.
            while here.get(&owner, &id).await?.questions.is_empty() {}
            there.answer(&owner, &id, vec![Answer::new("name", ANSWER)]).await
        };
        let (answers, ()) =
            tokio::try_join!(worker.ask(vec![Question::new("name", QUESTION)]), client)?;
        ensure!(answers[0].response == ANSWER);
        complete_and_get(here, &owner, &id, worker).await
    })
}

async fn complete_and_get(store: &Store, owner: &str, id: &str, worker: Worker) -> Result<()> {
    worker.complete(result(id)).await?;
    ensure!(store.get(owner, id).await?.outcome.is_some_and(|outcome| outcome.contains(id)));
    Ok(())
}
