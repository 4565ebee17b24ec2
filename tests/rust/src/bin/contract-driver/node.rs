//! One node's operations, through the library's public API.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use mcp_durable::{Builder, Changes, Claim, ErrorKind, Runs, Store, Ttl, Worker};
use serde_json::json;
use tokio::sync::Mutex;

use crate::wire::{Outcome, Refusal, Request, case_name, ok};

pub struct Node {
    store: Store,
    /// Kept, because dropping a held task's worker gives the task up.
    workers: RefCell<HashMap<(String, u32), Worker>>,
    watches: RefCell<HashMap<u64, Changes>>,
    runs: Mutex<Option<Runs>>,
}

impl Node {
    pub async fn open(request: &mut Request) -> Result<Self, Refusal> {
        let config = request.take("config")?;
        let mut builder =
            Builder::url(&request.take::<String>("url")?)?.configure(|it| *it = config);
        if !request.take::<bool>("listen")? {
            builder = builder.listen(None);
        }
        if let Some(keys) = request.take::<Option<Vec<String>>>("keys")? {
            builder = builder.keys(keys);
        }
        if let Some(bytes) = request.take("max_handle_bytes")? {
            builder = builder.max_handle_bytes(bytes);
        }
        if let Some(bytes) = request.take("memory_limit")? {
            builder = builder.memory_limit(bytes);
        }
        if let Some(milliseconds) = request.take("step_limit_ms")? {
            builder = builder.step_limit(Duration::from_millis(milliseconds));
        }
        Ok(Self {
            store: builder.open().await?,
            workers: RefCell::default(),
            watches: RefCell::default(),
            runs: Mutex::default(),
        })
    }

    pub async fn perform(&self, operation: &str, mut request: Request) -> Outcome {
        if let Some(claim) = request.take("claim")? {
            return work(&self.worker(claim), operation, request).await;
        }
        let (store, operator) = (&self.store, self.store.operator());
        let owner = request.take::<Option<String>>("owner")?;
        let task = request.take::<Option<String>>("task")?.unwrap_or_default();
        match (operation, owner.as_deref()) {
            ("create", Some(owner)) => {
                let created = store.create(owner, request.take("new")?).await?;
                let claim = created.worker.map(|worker| self.keep(worker));
                ok(json!({ "task": created.task, "claim": claim }))
            }
            ("get", Some(owner)) => ok(store.get(owner, &task).await?),
            ("answer", Some(owner)) => {
                ok(store.answer(owner, &task, request.take("answers")?).await?)
            }
            ("cancel", Some(owner)) => ok(store.cancel(owner, &task).await?),
            ("delete", Some(owner)) => ok(store.delete(owner, &task).await?),
            ("watch", Some(owner)) => {
                let watch = request.take("watch")?;
                let begun = self.watches.borrow_mut().remove(&watch);
                let mut changes = begun.unwrap_or_else(|| store.watch(owner, &task));
                let next = changes.next().await;
                self.watches.borrow_mut().insert(watch, changes);
                ok(next?)
            }
            ("list", _) => {
                let (filter, after) = (request.take("filter")?, request.take("after")?);
                ok(operator.list(filter, after, request.take("limit")?).await?)
            }
            ("count", _) => ok(operator.count(request.take("filter")?).await?),
            ("show", _) => ok(operator.show(&task).await?),
            ("sweep", _) => ok(operator.sweep().await?),
            ("accept", _) => {
                *self.runs.lock().await = Some(store.accept().await?);
                ok(())
            }
            ("nextRun", _) => {
                let run = self.runs.lock().await.as_mut().expect("accept comes first").next().await;
                ok(run.map(|run| {
                    self.keep(run.worker);
                    run.detail
                }))
            }
            ("stopAccepting", _) => ok(store.stop_accepting().await?),
            ("hearing", _) => ok(store.is_hearing()),
            ("close", _) => match store.close().await {
                Err(error) if error.kind() != ErrorKind::Closed => Err(error.into()),
                _ => ok(()),
            },
            (_, owner) => crate::plain::perform(store, operation, owner, request).await,
        }
    }

    fn keep(&self, worker: Worker) -> Claim {
        let claim = worker.claim().clone();
        self.workers.borrow_mut().insert((claim.task.clone(), claim.attempt), worker);
        claim
    }

    fn worker(&self, claim: Claim) -> Worker {
        let kept = self.workers.borrow().get(&(claim.task.clone(), claim.attempt)).cloned();
        kept.unwrap_or_else(|| self.store.worker(claim))
    }
}

async fn work(worker: &Worker, operation: &str, mut request: Request) -> Outcome {
    match operation {
        "setMessage" => ok(worker.set_message(request.take::<String>("message")?).await?),
        "ask" => ok(worker.ask(request.take("questions")?).await?),
        "park" => {
            let delay = Duration::from_millis(request.take("delay_ms")?);
            let continuation: String = request.take("continuation")?;
            ok(worker.park(request.take("questions")?, continuation, delay).await?)
        }
        "extend" => ok(worker.extend(request.take::<Ttl>("ttl")?).await?),
        "complete" => ok(worker.complete(request.take::<String>("json")?).await?),
        "fail" => ok(worker.fail(request.take::<String>("json")?).await?),
        "release" => ok(worker.release(request.take::<String>("cause")?).await?),
        "stopped" => ok(case_name(worker.stopped().await)),
        _ => Err(Refusal::new("protocol", format!("no worker operation {operation}"))),
    }
}
