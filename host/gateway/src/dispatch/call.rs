//! `tools/call`, `prompts/get` and `resources/read`: the requests that can ask questions, and so
//! may need a task. A tool call may also become one because it takes long.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::task::TaskTracker;

use super::follow::{Follower, Unannounced};
use super::state::State;
use super::{task_tools, tasks};
use crate::handles::Handles;
use crate::options::TaskMode;
use crate::relay;
use crate::request::{Outlet, Request};
use crate::runner::{Head, Runner};
use crate::tools::Tools;
use crate::upstream::{Event, Supervisor};
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::{Status, Store, Task};

/// How long a tool is kept waiting for a client that has no task to come back to.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// How a client can be told of a task.
#[derive(Clone, Copy, PartialEq)]
enum Offer {
    Extension,
    TaskTools,
    /// It cannot, so it waits for the end.
    None,
}

struct Calling<'a> {
    calls: &'a Calls,
    request: &'a mut Request,
    outlet: &'a Outlet,
    offer: Offer,
    /// The client's own capabilities, if the upstream is told of more.
    declared: Option<Object>,
    /// The last progress value that the client was sent.
    progress: f64,
}

pub struct Calls {
    pub store: Store,
    pub upstream: Arc<Supervisor>,
    pub handles: Handles,
    pub tools: Arc<Tools>,
    pub runner: Arc<Runner>,
    pub tracker: TaskTracker,
}

impl Calls {
    pub async fn call(&self, request: &mut Request, outlet: &Outlet) -> Outcome {
        let mode = match request.call.method.as_str() {
            "tools/call" => self.tools.mode(&request.required("name")?),
            _ => TaskMode::Never,
        };
        let offer = match mode {
            TaskMode::Never => Offer::None,
            _ if request.has_tasks => Offer::Extension,
            _ if self.tools.has_task_tools => Offer::TaskTools,
            TaskMode::Required => return Err(protocol::tasks_required()),
            _ => Offer::None,
        };
        let stores_first = offer != Offer::None && mode != TaskMode::Auto;

        let mut calling =
            Calling { calls: self, request, outlet, offer, declared: None, progress: 0.0 };
        if offer == Offer::TaskTools {
            calling.declared = Some(task_tools::declare_questions(&mut calling.request.call));
        }
        let call = &mut calling.request.call;
        call.wants_progress |= offer != Offer::None;
        if call.params.count("inputResponses") > 0 {
            tasks::answers(call.params.get("inputResponses"))?;
        }
        let mut waiting = None;
        if call.params.has("requestState") {
            match Box::pin(State::open(&self.handles, calling.request)).await? {
                State::Upstream(state) => calling.request.call.params.set("requestState", state),
                State::Task(task) => waiting = Some(task),
            }
        } else {
            call.params.remove("requestState");
        }

        match waiting {
            Some(task) => Box::pin(calling.answer(task)).await,
            None if stores_first && offer == Offer::Extension => {
                Ok(tasks::created(&calling.store(None).await?))
            }
            None if stores_first => Box::pin(calling.store_and_follow(None)).await,
            None => Box::pin(calling.direct()).await,
        }
    }
}

impl Calling<'_> {
    /// Makes a task of the call, which may have begun.
    async fn store(&self, head: Option<Box<Head>>) -> Result<Task, RpcError> {
        let (task, worker) = self.calls.runner.create(self.request).await?;
        let abandonable = self.offer == Offer::None && self.request.asker.is_none();
        self.calls.runner.begin(
            worker,
            &self.request.call,
            head,
            abandonable.then_some(ANSWER_TIMEOUT),
        );
        Ok(task)
    }

    /// Relays the call for as long as it needs no task.
    async fn direct(&mut self) -> Outcome {
        let calls = self.calls;
        let mut head = Head::new(calls.upstream.call(self.request.call.clone()));
        let mut slow = std::pin::pin!(tokio::time::sleep(calls.tools.task_after));
        let mut may_convert = self.offer != Offer::None;
        let outcome = loop {
            let event = tokio::select! {
                biased;
                event = head.call.next() => event,
                () = &mut slow, if may_convert => match calls.runner.create(self.request).await {
                    Ok((task, worker)) => {
                        calls.runner.begin(worker, &self.request.call, Some(head), None);
                        return Ok(self.announce(&task));
                    }
                    Err(error) => {
                        tracing::warn!("a call goes on without a task: {error}");
                        may_convert = false;
                        continue;
                    }
                },
            };
            match event {
                Event::Reply(Ok(result)) if protocol::is_interim(&result) => {
                    let questions = result.object("inputRequests").unwrap_or_default();
                    let native = questions.members().all(|(_, it)| self.can_answer(it));
                    if self.request.asker.is_none() && (native || self.offer != Offer::TaskTools) {
                        return self.seal(result).await;
                    }
                    return self.asked(head, Event::Reply(Ok(result)), native).await;
                }
                Event::Reply(outcome) => break outcome,
                Event::Question(mut question) => {
                    match protocol::check_answerable(
                        &question.request,
                        &self.request.call.capabilities(),
                    ) {
                        Ok(()) => {
                            let native = self.can_answer(&question.request);
                            return self.asked(head, Event::Question(question), native).await;
                        }
                        Err(error) => question.refuse(error),
                    }
                }
                event => {
                    if let Event::Progress(params) = &event {
                        self.progress =
                            params.get("progress").and_then(Json::decode).unwrap_or(0.0);
                        head.progress = Some(params.clone());
                    }
                    if let Err(error) = relay::forward(self.request, event, self.outlet).await {
                        break Err(error);
                    }
                }
            }
        };
        calls.tools.measure(&self.request.call, head.began, &outcome);
        outcome
    }

    fn can_answer(&self, question: &Json) -> bool {
        let capabilities =
            self.declared.clone().unwrap_or_else(|| self.request.call.capabilities());
        protocol::check_answerable(question, &capabilities).is_ok()
    }

    /// The client cannot take this question in its reply, so store the running call as a task.
    async fn asked(&mut self, mut head: Box<Head>, event: Event, native: bool) -> Outcome {
        head.event = Some(event);
        if self.offer == Offer::Extension {
            return Ok(tasks::created(&self.store(Some(head)).await?));
        } else if native {
            // A person who can be asked is asked, rather than the model.
            self.offer = Offer::None;
        }
        self.store_and_follow(Some(head)).await
    }

    async fn store_and_follow(&mut self, head: Option<Box<Head>>) -> Outcome {
        let task = self.store(head).await?;
        self.follow(Unannounced::new(
            &self.calls.store,
            &self.calls.tracker,
            &self.request.owner,
            task.id,
        ))
        .await
    }

    /// A retry brings the answers for a call that waits in a task.
    async fn answer(&mut self, task: String) -> Outcome {
        let task =
            Unannounced::new(&self.calls.store, &self.calls.tracker, &self.request.owner, task);
        let answers = tasks::answers(
            self.request.call.params.get("inputResponses").or(Some(&protocol::EMPTY)),
        )?;
        if !answers.is_empty() {
            self.calls.store.answer(&self.request.owner, task.id(), answers).await?;
        }
        self.follow(task).await
    }

    /// Replies with the task's end or its questions, or with the task itself if it takes long.
    async fn follow(&mut self, unannounced: Unannounced) -> Outcome {
        let (calls, request) = (self.calls, &*self.request);
        let deadline = (self.offer != Offer::None).then(|| Instant::now() + calls.tools.task_after);
        let mut follower =
            Follower::new(&calls.store, request, unannounced.id(), self.outlet, self.progress);
        let mut task = follower.until_needed(deadline).await?;
        while task.status == Status::InputRequired && self.offer != Offer::TaskTools {
            let capabilities = request.call.capabilities();
            for question in &task.questions {
                protocol::check_answerable(&Json::raw(question.request.clone()), &capabilities)?;
            }
            let Some(asker) = &request.asker else {
                let state = State::Task(task.id).seal(&calls.handles, request).await?;
                unannounced.keep();
                return Ok(Object::new()
                    .with("resultType", "input_required")
                    .with("inputRequests", tasks::questions(task.questions))
                    .with("requestState", state));
            };
            follower.ask(&**asker, &task).await;
            task = follower.until_needed(None).await?;
        }
        if task.status.is_terminal() {
            return super::follow::outcome(task);
        }
        unannounced.keep();
        Ok(self.announce(&task))
    }

    fn announce(&self, task: &Task) -> Object {
        if self.offer == Offer::Extension {
            tasks::created(task)
        } else {
            task_tools::unfinished(task)
        }
    }

    async fn seal(&self, mut interim: Object) -> Outcome {
        if let Some(state) = interim.get("requestState").cloned() {
            interim.set(
                "requestState",
                State::Upstream(state).seal(&self.calls.handles, self.request).await?,
            );
        }
        Ok(interim)
    }
}
