//! One node's operations, through the library's public API.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mcp_durable::observer::Event;
use mcp_durable::{Builder, Changes, Claim, Ended, ErrorKind, Runs, Store, Ttl, Worker};
use serde_json::json;
use tokio::sync::Mutex;

use crate::wire::{Outcome, Refusal, Request, case_name, ok};

pub struct Node {
    store: Store,
    /// Kept, because dropping a held task's worker gives the task up.
    workers: RefCell<HashMap<(String, u32), Worker>>,
    watches: RefCell<HashMap<u64, Changes>>,
    runs: Mutex<Option<Runs>>,
    endings: Arc<std::sync::Mutex<Vec<Ended>>>,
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
        let endings: Arc<std::sync::Mutex<Vec<Ended>>> = Arc::default();
        let heard = endings.clone();
        builder = builder.observer(Arc::new(move |event| {
            if let Event::Ended(ended) = event {
                heard.lock().expect("nothing panics under this lock").push(ended.clone());
            }
        }));
        Ok(Self {
            endings,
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
                ok(json!({ "task": created.task, "claim": claim, "queued": created.queued }))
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
            ("listOwn", Some(owner)) => {
                ok(store.list(owner, request.take("after")?, request.take("limit")?).await?)
            }
            ("cancelAny", _) => ok(operator.cancel(&task).await?),
            ("deleteAny", _) => ok(operator.delete(&task).await?),
            ("retry", _) => ok(operator.retry(&task).await?),
            ("move", _) => {
                let (from, to): (String, String) = (request.take("from")?, request.take("to")?);
                ok(operator.move_tasks(&from, &to).await?)
            }
            ("erase", Some(owner)) => ok(operator.erase(owner).await?),
            ("nodes", _) => ok(operator.nodes().await?),
            ("backlog", _) => ok(operator.backlog().await?),
            ("upgrade", _) => ok(operator.upgrade().await?),
            ("endings", _) => ok(&*self.endings.lock().expect("nothing panics under this lock")),
            ("list", _) => {
                let (filter, after) = (request.take("filter")?, request.take("after")?);
                ok(operator.list(filter, after, request.take("limit")?).await?)
            }
            ("count", _) => ok(operator.count(request.take("filter")?).await?),
            ("show", _) => ok(operator.show(&task).await?),
            ("sweep", _) => ok(operator.sweep().await?),
            ("accept", _) => {
                let runs = match request.take::<Option<Vec<String>>>("tools")? {
                    Some(tools) => store.accept_only(tools).await?,
                    None => store.accept().await?,
                };
                *self.runs.lock().await = Some(runs);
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
            ("ready", _) => ok(store.ready().await?),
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
        "handOver" => ok(worker.hand_over(request.take::<String>("cause")?).await?),
        "giveUp" => ok(worker.give_up(request.take::<String>("message")?).await?),
        "defer" => {
            let not_before =
                request.take::<Option<u64>>("not_before_ms")?.map(Duration::from_millis);
            ok(worker.defer(request.take::<String>("reason")?, not_before).await?)
        }
        "checkpoint" => ok(worker.checkpoint(request.take::<String>("continuation")?).await?),
        "saveStep" => {
            let name: String = request.take("name")?;
            match request.take::<Option<String>>("json")? {
                Some(json) => ok(worker.finish_step(name, json).await?),
                None => ok(worker.begin_step(name).await?),
            }
        }
        "stopped" => ok(case_name(worker.stopped().await)),
        _ => Err(Refusal::new("protocol", format!("no worker operation {operation}"))),
    }
}
