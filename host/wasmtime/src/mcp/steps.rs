//! A tool's steps, sleeps and questions in straight-line code.
//!
//! A resumable tool that has nothing left to do but wait is suspended: its future is dropped and its
//! task is parked. A later run replays it from the top, with the stored outcomes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::order::{Order, Place};
use super::{RpcError, Safety, persist, rule, wit};
use crate::values::milliseconds;
use crate::{Answer, Question, Task, Ttl, Worker};

tokio::task_local! {
    /// Set while the work of a step is polled, to the order of the steps inside it.
    static IN_STEP: Arc<Order>;
}

/// What [`Steps`] needs to know of a run.
pub struct StepsSetup<'a> {
    /// The task as the run found it.
    pub task: &'a Task,
    /// The steps that earlier runs began or finished: each one's name and stored outcome.
    pub stored: HashMap<String, Option<String>>,
    /// The tool's safety. Only a resumable tool is suspended.
    pub safety: Safety,
    /// Whether the tool has a time to live of its own.
    pub firm_ttl: bool,
    /// Cancelled when this node begins to close.
    pub closing: CancellationToken,
}

/// The steps of one run of a task.
pub struct Steps {
    worker: Worker,
    resumable: bool,
    firm_ttl: bool,
    created_at: u64,
    closing: CancellationToken,
    order: Arc<Order>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    stored: HashMap<String, Option<String>>,
    used: HashSet<String>,
    ttl_ms: Option<u64>,
    running: usize,
    waiting: BTreeMap<u64, Waiting>,
    waits_begun: u64,
    /// Why a replay could not be trusted. No later step may run, even if the tool ignores this.
    broken: Option<RpcError>,
}

enum Waiting {
    Answer(Question),
    Until(u64),
}

/// Why a tool must be dropped before its end.
#[derive(Debug)]
pub enum Interruption {
    /// Park its task on these, with the continuation that the run began from.
    Suspended {
        /// The questions that it waits for.
        questions: Vec<Question>,
        /// How long it sleeps, if there are none.
        delay: Duration,
    },
    /// Fail its task: a step was not stored, or the replay went another way.
    Failed(RpcError),
}

/// Undoes a change to the state when the future that made it ends or is dropped.
struct Undo<'a, F: Fn(&mut State)>(&'a Steps, F);

impl<F: Fn(&mut State)> Drop for Undo<'_, F> {
    fn drop(&mut self) {
        self.0.change(&self.1);
    }
}

impl Steps {
    /// For the run that this worker does.
    pub fn new(worker: Worker, setup: StepsSetup) -> Self {
        let StepsSetup { task, stored, safety, firm_ttl, closing } = setup;
        Self {
            worker,
            resumable: safety == Safety::Resumable,
            firm_ttl,
            created_at: task.created_at,
            closing,
            order: Arc::default(),
            state: Mutex::new(State { stored, ttl_ms: task.ttl_ms, ..State::default() }),
            changed: Notify::new(),
        }
    }

    /// Gives the stored outcome of the step, first running `work` and storing its JSON or its error
    /// if there is none. With `once`, losing the task inside the step fails it.
    pub async fn step(
        &self,
        name: &str,
        once: bool,
        work: impl Future<Output = Result<String, RpcError>>,
    ) -> Result<String, RpcError> {
        let earlier = self.earlier(name)?;
        let place = self.begin(name);
        let Some(outcome) = earlier else {
            return self.perform(name, once, Some(&place), work).await;
        };
        self.replay(&place, &outcome).await?;
        read_outcome(&outcome)
    }

    /// Waits for this long, counted from the first run that came here.
    pub async fn sleep(&self, name: &str, length: Duration) -> Result<(), RpcError> {
        let length = milliseconds(length);
        let begin = async {
            self.allow_for(wit::Wait::Sleep(length)).await?;
            Ok(now().saturating_add(length).to_string())
        };
        let ending = format!("mcp-durable/slept/{name}");
        let place = self.begin(&ending);
        let until = match self.earlier(name)? {
            Some(outcome) => read_outcome(&outcome)?,
            None => self.perform(name, false, None, begin).await?,
        };
        let until: u64 = until.parse().map_err(|_| {
            RpcError::internal(format!("the step {name:?} was not a sleep when it first ran"))
        })?;
        let has_ended = self.state().stored.contains_key(&ending);
        if let Some(left) = until.checked_sub(now()).filter(|left| *left > 0 && !has_ended) {
            self.wait(Waiting::Until(until), tokio::time::sleep(Duration::from_millis(left))).await;
        }
        self.end_wait(&place, &ending, until).await
    }

    /// Refuses a question inside a step. A replay would skip it, and a later one might get its answer.
    pub fn check_may_ask(&self) -> Result<(), RpcError> {
        let refusal = "a step cannot ask: ask before it, and use the answer inside";
        if in_step() { Err(RpcError::internal(refusal)) } else { Ok(()) }
    }

    /// Asks the owner and waits for the answer, unless an earlier run has left its `response`.
    pub async fn ask(
        &self,
        question: Question,
        response: Option<String>,
    ) -> Result<Answer, RpcError> {
        let ending = answered(&question.key);
        // Any other tool may ask anew when it starts over, so its answers have no order to keep.
        let place = self.resumable.then(|| self.begin(&ending));
        let answer = match response {
            Some(response) => Answer { key: question.key, response },
            None => {
                if self.resumable {
                    self.busy(self.allow_for(wit::Wait::Answer)).await?;
                }
                let asking = persist(|| self.worker.ask(vec![question.clone()]));
                self.wait(Waiting::Answer(question.clone()), asking).await?.remove(0)
            }
        };
        if let Some(place) = &place {
            // An answer goes before a sleep that ran out while the task was parked on the question.
            self.end_wait(place, &ending, 0).await?;
        }
        Ok(answer)
    }

    /// Whether the tool has yet to be given the answer to a question that it asked in this run.
    pub fn is_asking(&self, key: &str) -> bool {
        self.order.is_open(&answered(key))
    }

    /// Raises the time to live, counted from the task's creation.
    pub async fn extend(&self, ttl: Ttl) -> Result<(), RpcError> {
        persist(|| self.worker.extend(ttl)).await?;
        let mut state = self.state();
        state.ttl_ms = match ttl {
            Ttl::Limited(ms) => state.ttl_ms.map(|before| before.max(ms)),
            Ttl::Unlimited => None,
        };
        Ok(())
    }

    /// Resolves when the tool must be dropped. Poll the tool first, so that it has begun whatever
    /// it can.
    pub async fn interrupted(&self) -> Interruption {
        self.until(|state| {
            if let Some(error) = &state.broken {
                return Some(Interruption::Failed(error.clone()));
            }
            if state.running > 0 || state.waiting.is_empty() {
                return None;
            }
            let (mut questions, mut wake) = (Vec::new(), u64::MAX);
            for waiting in state.waiting.values() {
                match waiting {
                    Waiting::Answer(question) => questions.push(question.clone()),
                    Waiting::Until(until) => wake = wake.min(*until),
                }
            }
            let delay = if questions.is_empty() { wake.saturating_sub(now()) } else { 0 };
            Some(Interruption::Suspended { questions, delay: Duration::from_millis(delay) })
        })
        .await
    }

    /// Why a replay could not be trusted, if so. The task must then fail, whatever the tool returns.
    pub fn failure(&self) -> Option<RpcError> {
        self.state().broken.clone()
    }

    /// Resolves at a moment when no step is running.
    pub async fn idle(&self) {
        self.until(|state| (state.running == 0).then_some(())).await;
    }

    /// Takes a name for this run, and gives the outcome that is stored under it.
    fn earlier(&self, name: &str) -> Result<Option<String>, RpcError> {
        if !self.state().used.insert(name.into()) {
            return Err(RpcError::internal(format!("two steps are named {name:?}")));
        }
        let earlier = self.state().stored.remove(name);
        let interrupted = || {
            let message = format!("the step {name:?} was interrupted, and is not safe to repeat");
            self.fail(RpcError::internal(message))
        };
        earlier.map(|outcome| outcome.ok_or_else(interrupted)).transpose()
    }

    fn begin(&self, name: &str) -> Place {
        IN_STEP.try_with(|order| order.begin(name)).unwrap_or_else(|_| self.order.begin(name))
    }

    async fn replay(&self, place: &Place, outcome: &str) -> Result<(), RpcError> {
        let after = Outcome::read(outcome)?.after;
        self.busy(place.replay(after)).await.map_err(|error| self.fail(error))
    }

    /// Gives the end of a sleep or a question its turn.
    async fn end_wait(&self, place: &Place, name: &str, rank: u64) -> Result<(), RpcError> {
        let earlier = self.state().stored.remove(name).flatten();
        if let Some(outcome) = earlier {
            return self.replay(place, &outcome).await;
        }
        let write = |after| self.write(name, r#""value":null"#, after);
        self.busy(place.record(rank, true, write)).await.map_err(|it| self.not_stored(name, it))
    }

    /// The step that begins a sleep has no `place`, since the tool does not see it end.
    async fn perform(
        &self,
        name: &str,
        once: bool,
        place: Option<&Place>,
        work: impl Future<Output = Result<String, RpcError>>,
    ) -> Result<String, RpcError> {
        // Between two steps is the cheapest moment for the task to move to another node.
        if self.resumable && self.closing.is_cancelled() && !in_step() {
            self.wait(Waiting::Until(0), std::future::pending::<()>()).await;
        }
        if let Some(place) = place {
            self.busy(place.caught_up()).await.map_err(|error| self.fail(error))?;
        }
        self.failure().map_or(Ok(()), Err)?;
        let run_and_store = async {
            if once {
                persist(|| self.worker.begin_step(name)).await?;
            }
            let outcome = IN_STEP.scope(Arc::default(), work).await;
            let member = match &outcome {
                Ok(value) => format!(r#""value":{value}"#),
                Err(error) => format!(r#""error":{}"#, error.to_json()),
            };
            let write = |after| self.write(name, &member, after);
            match place {
                Some(place) => place.record(now(), false, write).await?,
                None => write(None).await?,
            }
            Ok(outcome)
        };
        self.busy(run_and_store).await.unwrap_or_else(|cause| Err(self.not_stored(name, cause)))
    }

    /// Stores an outcome, given as the member of a JSON object.
    fn write(
        &self,
        name: &str,
        member: &str,
        after: Option<String>,
    ) -> impl Future<Output = Result<(), RpcError>> + Send + use<> {
        let json = match after {
            Some(after) => format!(r#"{{{member},"after":{}}}"#, serde_json::Value::from(after)),
            None => format!("{{{member}}}"),
        };
        let (worker, name) = (self.worker.clone(), name.to_owned());
        async move {
            tokio::select! {
                biased;
                written = persist(|| worker.finish_step(name.as_str(), json.as_str())) => Ok(written?),
                _ = worker.stopped() => Err(RpcError::internal("its task was stopped")),
            }
        }
    }

    fn not_stored(&self, name: &str, cause: RpcError) -> RpcError {
        self.fail(RpcError::internal(format!("the step {name:?} was not stored: {cause}")))
    }

    fn fail(&self, error: RpcError) -> RpcError {
        self.change(|state| state.broken.get_or_insert(error).clone())
    }

    async fn allow_for(&self, wait: wit::Wait) -> Result<(), RpcError> {
        let Some(ttl_ms) = self.state().ttl_ms else { return Ok(()) };
        let age_ms = now().saturating_sub(self.created_at);
        let deadline = wit::Deadline { ttl_ms, age_ms, firm: self.firm_ttl };
        match rule(|mcp, store| mcp.call_plan_wait(store, wait, deadline))?? {
            Some(needed) => self.extend(Ttl::Limited(needed)).await,
            None => Ok(()),
        }
    }

    /// Keeps the tool from being suspended while `work` runs.
    async fn busy<T>(&self, work: impl Future<Output = T>) -> T {
        self.state().running += 1;
        let _undo = Undo(self, |state| state.running -= 1);
        work.await
    }

    /// Waits on this node, which for a resumable tool lasts only while one of its steps is running.
    async fn wait<T>(&self, waiting: Waiting, here: impl Future<Output = T>) -> T {
        if !self.resumable {
            return here.await;
        }
        let id = self.change(|state| {
            state.waits_begun += 1;
            state.waiting.insert(state.waits_begun, waiting);
            state.waits_begun
        });
        let _undo = Undo(self, |state| _ = state.waiting.remove(&id));
        here.await
    }

    async fn until<T>(&self, found: impl Fn(&State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = found(&self.state()) {
                return found;
            }
            changed.await;
        }
    }

    fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let value = edit(&mut self.state());
        self.changed.notify_waiters();
        value
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn in_step() -> bool {
    IN_STEP.try_with(|_| ()).is_ok()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, milliseconds)
}

/// The name under which the end of a question is stored.
fn answered(key: &str) -> String {
    format!("mcp-durable/answered/{key}")
}

#[derive(Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    after: Option<String>,
}

impl<'a> Outcome<'a> {
    fn read(json: &'a str) -> Result<Self, RpcError> {
        serde_json::from_str(json).map_err(RpcError::internal)
    }
}

fn read_outcome(json: &str) -> Result<String, RpcError> {
    let outcome = Outcome::read(json)?;
    match outcome.error {
        Some(error) => Err(RpcError::from_json(error.get())),
        None => Ok(outcome.value.map_or("null", RawValue::get).into()),
    }
}
