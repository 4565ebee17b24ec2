//! `tools/call`, `prompts/get` and `resources/read`: the requests that can ask questions, and so
//! may need a task. A tool call may also become one because it takes long, or must wait its turn.

use std::sync::Arc;
use std::time::Duration;

use super::follow::{self, Follower};
use super::state::{self, State};
use super::unannounced::Unannounced;
use super::{fetch, task_tools, tasks};
use crate::handles::Handles;
use crate::options::TaskMode;
use crate::relay;
use crate::request::{Outlet, Request};
use crate::runner::{Head, Place, Runner, Terms};
use crate::shutdown::Shutdown;
use crate::tools::Tools;
use crate::upstream::{self, Event, Supervisor};
use crate::wire::protocol::{self, IDEMPOTENCY_KEY};
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Question, Status, Store, Task, mcp};

/// How long a request on a node that is leaving waits for some node to take its task.
const UNATTENDED: Duration = Duration::from_secs(25);

/// How a client can be told of a task.
#[derive(Clone, Copy, PartialEq)]
enum Offer {
    Extension,
    TaskTools,
    /// It cannot, so it waits for the end.
    None,
}

pub struct Calls {
    pub store: Store,
    pub upstream: Arc<Supervisor>,
    pub handles: Handles,
    pub tools: Arc<Tools>,
    pub runner: Arc<Runner>,
    pub shutdown: Shutdown,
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
            TaskMode::Required => return Err(mcp::tasks_required().into()),
            _ => Offer::None,
        };
        let call = &mut request.call;
        let key = call.meta.get(IDEMPOTENCY_KEY).filter(|_| mode != TaskMode::Never);
        let malformed = || RpcError::invalid_params(format!("{IDEMPOTENCY_KEY} must be a string"));
        let key = key.map(|it| it.string().map(String::from).ok_or_else(malformed)).transpose()?;
        let declared = (offer == Offer::TaskTools && self.tools.model_answers)
            .then(|| task_tools::declare_forms(call));
        call.wants_progress |= offer != Offer::None;
        call.prefers_task = offer != Offer::None;
        if call.params.count("inputResponses") > 0 {
            tasks::answers(call.params.get("inputResponses"))?;
        }

        let mut calling =
            Calling { calls: self, request, outlet, mode, offer, key, declared, progress: 0.0 };
        if calling.request.call.params.has("requestState") {
            return Box::pin(calling.go_on()).await;
        }
        calling.request.call.params.remove("requestState");
        calling.start().await
    }
}

struct Calling<'a> {
    calls: &'a Calls,
    request: &'a mut Request,
    outlet: &'a Outlet,
    mode: TaskMode,
    offer: Offer,
    /// The client's idempotency key.
    key: Option<String>,
    /// The client's own capabilities, if the upstream is told of more.
    declared: Option<Object>,
    /// The last progress value that the client was sent.
    progress: f64,
}

impl Calling<'_> {
    /// Serves a retry, which brings the `requestState` of an earlier round.
    async fn go_on(&mut self) -> Outcome {
        let (state, redemption) = State::open(&self.calls.handles, self.request).await?;
        let outcome = self.go_on_from(state).await;
        if outcome.as_ref().is_err_and(RpcError::is_retryable) {
            redemption.restore().await;
        }
        outcome
    }

    async fn go_on_from(&mut self, state: State) -> Outcome {
        match state {
            State::Upstream(state) => {
                self.request.call.params.set("requestState", state);
                self.start().await
            }
            State::Task(task) => {
                tasks::store_responses(&self.calls.store, self.request, &task).await?;
                self.follow(task, None).await
            }
        }
    }

    /// Sends the call on at once if it may go unstored, and otherwise stores it first.
    async fn start(&mut self) -> Outcome {
        let runner = &self.calls.runner;
        let is_task_already = self.offer != Offer::None
            && (self.mode != TaskMode::Auto || !runner.takes_work())
            || self.key.is_some();
        if !is_task_already && let Some(place) = runner.place_for(&self.request.call) {
            return Box::pin(self.relay(place)).await;
        }
        let task = self.store(None).await?;
        if self.offer == Offer::Extension && self.mode != TaskMode::Auto {
            return Ok(tasks::created(&task));
        }
        Box::pin(self.follow(task.id.clone(), Some(task))).await
    }

    /// Makes a task of the call. If the call has begun, the task takes it out of `head`.
    async fn store(&self, head: Option<&mut Option<Box<Head>>>) -> Result<Task, RpcError> {
        let hidden = self.offer == Offer::None && self.key.is_none();
        let terms = Terms {
            hidden,
            may_be_abandoned: hidden && self.request.asker.is_none(),
            idempotency_key: self.key.clone(),
        };
        let (task, stored) = self.calls.runner.store(self.request, terms, head.is_some()).await?;
        if let Some(stored) = stored {
            self.calls.runner.begin(stored, &self.request.call, head.and_then(Option::take));
        }
        Ok(task)
    }

    /// Relays the call for as long as it needs no task.
    async fn relay(&mut self, place: Place) -> Outcome {
        let Calls { upstream, tools, shutdown, .. } = self.calls;
        let _unmovable = shutdown.hold();
        let mut running = Some(Head::new(upstream.call(self.request.call.clone()), place));
        let mut slow = std::pin::pin!(tokio::time::sleep(tools.task_after));
        let mut may_convert = self.offer != Offer::None;
        let (task, wants_reply) = loop {
            let head = running.as_mut().expect("the loop ends when a task takes the call");
            let event = tokio::select! {
                biased;
                event = head.call.next() => event,
                () = &mut slow, if may_convert => match self.store(Some(&mut running)).await {
                    Ok(task) => return Ok(self.announce(&task)),
                    Err(error) => {
                        tracing::warn!("a call goes on without a task: {error}");
                        may_convert = false;
                        continue;
                    }
                },
            };
            let outcome = match event {
                Event::Reply(Ok(result)) if protocol::is_interim(&result) => {
                    if self.can_pass_on(&result) {
                        return self.seal(result).await;
                    }
                    head.event = Some(Event::Reply(Ok(result)));
                    // The tool has begun, so the store's refusal must not invite a retry.
                    let task = self.store(Some(&mut running)).await.map_err(|error| {
                        RpcError::internal(format!("the call has begun but cannot go on: {error}"))
                    })?;
                    break (task, false);
                }
                // Too much of this owner's is unread, so the result waits in the database.
                Event::Reply(Ok(result)) if self.outlet.try_reserve(result.size()).is_err() => {
                    head.event = Some(Event::Reply(Ok(result.clone())));
                    // The tool has run, so the store's refusal must not invite a retry.
                    let Ok(task) = self.store(Some(&mut running)).await else { return Ok(result) };
                    drop(result);
                    return Box::pin(self.follow(task.id.clone(), Some(task))).await;
                }
                Event::Reply(outcome) => outcome,
                Event::Task(theirs) => {
                    head.upstream_task = Some(theirs);
                    continue;
                }
                event @ (Event::Unsent(_) | Event::Busy { .. }) if may_convert => {
                    head.event = Some(event);
                    break (self.store(Some(&mut running)).await?, false);
                }
                Event::Question(mut question) => {
                    let capabilities = self.request.call.capabilities().text();
                    if let Err(error) = mcp::check_question(question.request.text(), &capabilities)
                    {
                        question.refuse(error);
                        continue;
                    }
                    let wants_reply = !is_for_user(question.request.clone());
                    match self.store_question(&mut running, question).await? {
                        Some(task) => break (task, wants_reply),
                        None => continue,
                    }
                }
                event => {
                    if let Event::Progress(params) = &event {
                        self.progress =
                            params.get("progress").and_then(Json::decode).unwrap_or(0.0);
                        head.progress = Some(params.clone());
                    }
                    match relay::forward(self.request, event, self.outlet).await {
                        Ok(()) => continue,
                        Err(error) => Err(error),
                    }
                }
            };
            tools.measure(&self.request.call, head.began, &outcome);
            return outcome;
        };
        // The call must wait, or has a question that the client cannot take in its reply. A task
        // has taken it over.
        if self.offer == Offer::Extension && !wants_reply {
            return Ok(tasks::created(&task));
        }
        Box::pin(self.follow(task.id.clone(), Some(task))).await
    }

    /// Makes a task of a call that has a question. If the store fails, a call that has been sent goes
    /// on and the question is refused: the tool may still succeed, and the question may be another's.
    async fn store_question(
        &self,
        running: &mut Option<Box<Head>>,
        question: Box<upstream::Question>,
    ) -> Result<Option<Task>, RpcError> {
        if let Some(head) = running {
            head.event = Some(Event::Question(question));
        }
        let error = match self.store(Some(running)).await {
            Ok(task) => return Ok(Some(task)),
            Err(error) => error,
        };
        let head = running.as_mut().expect("only a stored task takes the call");
        // The question for roots comes before the call is sent, and then a retry is safe.
        if head.call.withdraw() {
            return Err(error);
        }
        if let Some(Event::Question(mut question)) = head.event.take() {
            question.refuse(error);
        }
        Ok(None)
    }

    /// Whether an `input_required` result can go to the client as it is.
    fn can_pass_on(&self, interim: &Object) -> bool {
        let needs_model = |declared: &Object| {
            let questions = interim.object("inputRequests").unwrap_or_default();
            questions
                .members()
                .any(|(_, it)| mcp::check_question(it.text(), &declared.text()).is_err())
        };
        self.request.asker.is_none() && !self.declared.as_ref().is_some_and(needs_model)
    }

    /// Replies with the task's end or its questions, or with the task itself if it takes long.
    /// `created` is the task as this request stored it, unless an earlier request did.
    async fn follow(&mut self, id: String, created: Option<Task>) -> Outcome {
        state::drop_large_arguments(self.request);
        let (Calls { store, handles, tools, shutdown, .. }, request) = (self.calls, &*self.request);
        let _unmovable = shutdown.hold();
        // A client with a key can find the task again, so its request does not take the task along.
        let unannounced = (self.key.is_none())
            .then(|| Unannounced::new(store, &shutdown.tracker, &request.owner, id.clone()));
        let keep = || unannounced.into_iter().for_each(Unannounced::keep);

        let mut follower = Follower::new(store, request, &id, self.outlet);
        follower.progress = self.progress;
        if let Some(declared) = &self.declared {
            follower.capabilities = declared.clone();
        }
        let wait = (self.offer != Offer::None).then_some(tools.task_after);
        let task = tokio::select! {
            task = follower.follow(wait) => task,
            () = shutdown.leaving.cancelled(), if wait.is_some() => fetch::get(store, &request.owner, &id, self.outlet).await,
            error = self.unattended(&id), if wait.is_none() => Err(error),
        };
        let task = match (task, created) {
            // The tool may be running, so the client must get its id and not be told to call again.
            (Err(error), Some(task)) if error.is_retryable() && wait.is_some() => {
                keep();
                return Ok(self.announce(&task));
            }
            // The client may send the same `requestState` again, and that names this task.
            (Err(error), None) if error.is_retryable() => {
                keep();
                return Err(error);
            }
            (task, _) => task?,
        };
        if task.status.is_terminal() {
            return follow::outcome(task);
        }
        let is_for_user = |it: &Question| is_for_user(Json::raw(it.request.clone()));
        let wants_reply = self.offer != Offer::Extension || !task.questions.iter().any(is_for_user);
        if task.status == Status::InputRequired && wants_reply {
            if let Some(interim) = follower.interim(&task) {
                let state = State::Task(task.id).seal(handles, request).await?;
                keep();
                return Ok(interim.with("requestState", state));
            } else if self.declared.is_none() {
                task.questions.iter().try_for_each(|it| follower.check(it))?;
            }
        }
        keep();
        Ok(self.announce(&task))
    }

    /// Resolves if this node is leaving and no node takes the task. Without this, a request could
    /// keep the last node from ever stopping.
    async fn unattended(&self, id: &str) -> RpcError {
        self.calls.shutdown.leaving.cancelled().await;
        loop {
            tokio::time::sleep(UNATTENDED).await;
            let Ok(detail) = self.calls.store.operator().show(id).await else { continue };
            if detail.node.is_some() {
                continue;
            }
            let has_begun = detail.continuation.is_some() || detail.reruns > 0;
            let cause = "this node is shutting down, and no other has taken the call";
            return if has_begun { RpcError::internal(cause) } else { RpcError::retryable(cause) };
        }
    }

    fn announce(&self, task: &Task) -> Object {
        if self.offer == Offer::Extension {
            tasks::created(task)
        } else {
            let capabilities = self.declared.as_ref();
            task_tools::unfinished(task, capabilities.is_some_and(task_tools::lacks_forms))
        }
    }

    async fn seal(&self, mut interim: Object) -> Outcome {
        if let Some(state) = interim.get("requestState").cloned() {
            let sealed = State::Upstream(state).seal(&self.calls.handles, self.request).await?;
            interim.set("requestState", sealed);
        }
        Ok(interim)
    }
}

/// Whether a person answers a question. The client itself answers the others, for roots or sampling,
/// at once. Some clients can do that only outside a task, so while they wait these go in the reply.
fn is_for_user(question: Json) -> bool {
    question.object().is_some_and(|it| it.string("method").as_deref() == Some("elicitation/create"))
}
