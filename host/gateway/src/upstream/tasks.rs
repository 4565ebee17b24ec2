//! Tasks that the upstream runs itself, of 2025-11-25 or of the tasks extension.
//!
//! The gateway follows such a task to its end, so the rest of it sees an ordinary call.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::call::{Asked, Cause, Ending, Event, Failure, Mailbox, Question, Request};
use super::health;
use super::link::Link;
use crate::wire::{Json, Object, Outcome, RpcError, protocol};

/// Polls start at this interval, so that a quick tool is not slowed, and double up to the task's own.
const FIRST_POLL: Duration = Duration::from_millis(50);
const DEFAULT_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Lets the upstream answer a call with a task.
pub fn offer(request: &mut Request, older: bool) {
    if older {
        return request.params.set("task", protocol::EMPTY);
    }
    let mut capabilities = request.capabilities();
    let mut extensions = capabilities.object("extensions").unwrap_or_default();
    extensions.set(protocol::TASKS, protocol::EMPTY);
    capabilities.set("extensions", extensions);
    request.meta.set(protocol::CAPABILITIES, capabilities);
}

/// Whether an error says that the tool only runs as a task.
pub fn is_required(error: &RpcError) -> bool {
    let extensions =
        || error.object().object("data")?.object("requiredCapabilities")?.object("extensions");
    error.code() == RpcError::MISSING_CAPABILITY
        && extensions().is_some_and(|it| it.has(protocol::TASKS))
}

/// The id of the task that a result announces.
pub fn announced(result: &Object, older: bool) -> Option<String> {
    if older {
        return Some(result.object("task")?.string("taskId")?.into());
    }
    result.string("resultType").filter(|kind| kind == "task")?;
    Some(result.string("taskId")?.into())
}

/// A task that is being followed. Dropping it cancels the task, unless its call was detached.
pub struct Following {
    link: Link,
    /// What keeps the process or session open. The cancellation needs it too.
    keep_open: Option<Box<dyn Send + Sync>>,
    id: String,
    /// The caller's request, without its method and parameters.
    base: Request,
    mailbox: Arc<Mailbox>,
    is_over: bool,
}

impl Following {
    pub fn new(
        link: Link,
        keep_open: impl Send + Sync + 'static,
        id: String,
        mut request: Request,
        mailbox: Arc<Mailbox>,
    ) -> Self {
        request.drop_large_arguments();
        let mut base = Request {
            params: Object::new(),
            headers: Vec::new(),
            wants_progress: false,
            ..request
        };
        if !link.peer.is_older() {
            offer(&mut base, false);
        }
        link.peer.tasks.fetch_add(1, Ordering::Relaxed);
        Self { link, keep_open: Some(Box::new(keep_open)), id, base, mailbox, is_over: false }
    }

    /// Waits for the task's end. `made_by` is the id of the request that made it, on this link.
    pub async fn run(mut self, made_by: Option<u64>) -> Ending {
        let ending = if self.link.peer.is_older() {
            self.await_result(made_by).await
        } else {
            self.poll().await
        };
        self.is_over = ending.is_ok();
        // The upstream is out of reach for now, and its task may still be followed later.
        self.mailbox.detached.fetch_or(ending.is_err(), Ordering::Relaxed);
        ending
    }

    fn request(&self, method: &str) -> Request {
        let params = Object::new().with("taskId", self.id.as_str());
        Request { method: method.into(), params, ..self.base.clone() }
    }

    /// Sends a request about the task. Over HTTP it tries again through a short outage, which is
    /// safe for all such requests. The work has begun, so every failure counts as a loss.
    async fn send(&self, request: &Request, made_by: Option<u64>) -> Ending {
        let peer = &self.link.peer;
        let mut failing_since = None;
        loop {
            let (pending, sent) = (self.link.send(request, &self.mailbox), Instant::now());
            if let Some(open) = peer.requests().get_mut(pending.id) {
                open.task = Some(Box::new((self.id.clone(), made_by)));
            }
            let (cause, pause) = match pending.await {
                Ok(outcome) => return Ok(outcome),
                Err(Failure::Rejected(it)) if it.is_reply || health::is_suspicious(&it) => {
                    return Ok(Err(it.into_error()));
                }
                Err(Failure::Busy { cause, retry_after }) => {
                    (cause, retry_after.unwrap_or_default())
                }
                Err(failure) => (failure.into_cause(), Duration::ZERO),
            };
            // A request that was held for long and then cut, as proxies do, is no sign of an outage.
            failing_since.take_if(|_| {
                sent.elapsed() > DEFAULT_POLL && !matches!(cause, Cause::Unreachable(_))
            });
            let outage = failing_since.get_or_insert_with(Instant::now).elapsed();
            let is_hopeless = self.link.endpoint.is_none() || peer.unwanted.is_cancelled();
            if is_hopeless || outage > peer.context.options.start_timeout {
                return Err(Failure::Lost(cause));
            }
            sleep(pause.max(RETRY)).await;
        }
    }

    /// In 2025-11-25 one request waits for the result, and carries the task's questions meanwhile.
    async fn await_result(&self, made_by: Option<u64>) -> Ending {
        let mut outcome = self.send(&self.request("tasks/result"), made_by).await?;
        outcome.iter_mut().for_each(|result| result.remove_meta(protocol::RELATED_TASK));
        Ok(outcome)
    }

    async fn poll(&self) -> Ending {
        let (answer, mut answers) = mpsc::unbounded_channel();
        let mut questions = HashMap::new();
        let (mut pause, mut message, mut messages) = (FIRST_POLL, None, 0);
        loop {
            let mut task = match self.send(&self.request("tasks/get"), None).await? {
                Ok(task) => task,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(outcome) = outcome(&mut task) {
                return Ok(outcome);
            }
            let latest = task.string("statusMessage").map(String::from);
            if let Some(text) = latest.as_deref().filter(|_| latest != message) {
                messages += 1;
                self.mailbox.push(Event::Progress(
                    Object::new().with("progress", messages).with("message", text),
                ));
            }
            message = latest;
            self.ask(task.object("inputRequests").unwrap_or_default(), &mut questions, &answer);

            let interval = task.get("pollIntervalMs").and_then(Json::decode::<f64>);
            let interval = interval.map_or(DEFAULT_POLL, |ms| Duration::from_millis(ms as u64));
            pause = pause.min(interval.max(FIRST_POLL));
            let Ok(Some((key, answer))) = timeout(pause, answers.recv()).await else {
                pause = pause.saturating_mul(2);
                continue;
            };
            // The extension has no way to pass on an error in place of an answer.
            let updated = match answer {
                Ok(answer) => {
                    let mut update = self.request("tasks/update");
                    update
                        .params
                        .set("inputResponses", Object::from_iter([(key, Json::from(answer))]));
                    self.send(&update, None).await?
                }
                Err(error) => Err(error),
            };
            if let Err(error) = updated {
                _ = timeout(CANCEL_TIMEOUT, self.send(&self.request("tasks/cancel"), None)).await;
                return Ok(Err(error));
            }
            pause = FIRST_POLL;
        }
    }

    /// Passes on the questions that are new, and closes those that the task no longer has.
    fn ask(
        &self,
        open: Object,
        known: &mut HashMap<String, Arc<Asked>>,
        answers: &mpsc::UnboundedSender<(Json, Outcome)>,
    ) {
        for (key, asked) in known.iter() {
            if !open.members().any(|(other, _)| other.text() == key) {
                asked.withdraw();
            }
        }
        for (key, request) in open.members() {
            known.entry(key.text().into()).or_insert_with(|| {
                let (answers, name) = (answers.clone(), key.clone());
                let asked =
                    Asked::new(request.clone(), move |answer| _ = answers.send((name, answer)));
                let mut question = Question::last_chance(asked.clone());
                question.key = Some(key);
                self.mailbox.push(Event::Question(question));
                asked
            });
        }
    }
}

/// What the call of a task that has ended would have returned.
fn outcome(task: &mut Object) -> Option<Outcome> {
    let lacks = |member| RpcError::internal(format!("the upstream's task has no {member}"));
    Some(match task.string("status").unwrap_or_default().into_owned().as_str() {
        "completed" => task.object("result").ok_or_else(|| lacks("result")).map(|mut result| {
            result.set("resultType", protocol::COMPLETE);
            result
        }),
        "failed" => {
            Err(task.remove("error").map_or_else(|| lacks("error"), |it| RpcError::relayed(&it)))
        }
        "cancelled" => Err(RpcError::internal("the upstream cancelled its task")),
        "" => Err(lacks("status")),
        _ => return None,
    })
}

impl Drop for Following {
    fn drop(&mut self) {
        let peer = self.link.peer.clone();
        if self.is_over {
            peer.tasks.fetch_sub(1, Ordering::Relaxed);
        } else if !self.mailbox.detached.load(Ordering::Relaxed) {
            let cancel = self.link.send(&self.request("tasks/cancel"), &Arc::default());
            let keep_open = self.keep_open.take();
            self.link.peer.context.tracker.spawn(async move {
                if let Ok(Err(cause)) = timeout(CANCEL_TIMEOUT, cancel).await.map(Failure::flatten)
                {
                    tracing::info!("a task of the upstream was not cancelled: {cause}");
                }
                peer.tasks.fetch_sub(1, Ordering::Relaxed);
                drop(keep_open);
            });
        }
    }
}
