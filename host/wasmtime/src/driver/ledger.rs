//! What outlives an instance: unanswered calls, running claims, and whether the node accepts tasks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::Value;
use tokio::sync::{SetOnce, mpsc};

use super::callers::Delivery;
use super::link::{Command, Link, LinkState, Reply, Responder};
use crate::bindings::Running;
use crate::bindings::calls::{self, Call, Operation, Output, Signal};
use crate::bindings::exports::mcp_durable::toolkit::recovery::Suspect;
use crate::observer::{Event, Observer};
use crate::spares::STATELESS;
use crate::{Claim, Error, Run, StopReason, Worker};

struct Unanswered {
    call: Call,
    responder: Option<Responder>,
    traps: u32,
}

struct Holding {
    owner: String,
    stop: Arc<SetOnce<StopReason>>,
}

pub(super) struct Ledger {
    /// Calls that the instance has yet to be given.
    fresh: Vec<Call>,
    responders: Vec<(Option<Responder>, u32)>,
    unanswered: FxHashMap<u64, Unanswered>,
    running: FxHashMap<(String, u32), Holding>,
    runs: Option<mpsc::UnboundedSender<Run>>,
    /// The operation that last made the node accept tasks, while it does.
    accept: Option<Operation>,
    /// Weak, so that the driver sees its last caller go.
    requests: mpsc::WeakUnboundedSender<Command>,
    state: Arc<LinkState>,
    pub observer: Option<Observer>,
    pub closed: bool,
}

impl Ledger {
    pub fn new(link: &Link, observer: Option<Observer>) -> Self {
        Self {
            fresh: Vec::new(),
            responders: Vec::new(),
            unanswered: FxHashMap::default(),
            running: FxHashMap::default(),
            runs: None,
            accept: None,
            requests: link.requests.downgrade(),
            state: link.state.clone(),
            observer,
            closed: false,
        }
    }

    pub fn request(&mut self, request: Command) {
        match request {
            Command::Call(call, responder) => self.queue(call, responder, 0),
            Command::Subscribe(runs) => self.runs = Some(runs),
            Command::WorkerDropped(claim) => self.release(claim),
        }
    }

    /// Queues a call of the driver's own.
    pub fn push(&mut self, operation: Operation) {
        self.queue(self.state.call(operation), None, 0);
    }

    fn queue(&mut self, call: Call, responder: Option<Responder>, traps: u32) {
        self.fresh.push(call);
        self.responders.push((responder, traps));
    }

    pub fn fresh(&mut self) -> &mut [Call] {
        &mut self.fresh
    }

    pub fn mark_submitted(&mut self) {
        for (call, (responder, traps)) in self.fresh.drain(..).zip(self.responders.drain(..)) {
            self.unanswered.insert(call.id, Unanswered { call, responder, traps });
        }
    }

    pub fn reply(&mut self, reply: calls::Reply, delivery: &mut Delivery) {
        let Some(Unanswered { call, responder, .. }) = self.unanswered.remove(&reply.id) else {
            return;
        };
        let outcome = reply.outcome.map_err(Error::from).map(|mut output| {
            let mut worker = None;
            match (call.operation, &mut output) {
                (Operation::Create(new), Output::Created(created)) if !new.task.detached => {
                    worker = created.claim.take().and_then(|claim| self.hold(claim, new.owner));
                }
                (Operation::Accept(false), _) => (self.accept, self.runs) = (None, None),
                (accept @ (Operation::Accept(true) | Operation::AcceptOnly(_)), _) => {
                    self.accept = Some(accept);
                }
                (Operation::Close, _) => self.closed = true,
                _ => {}
            }
            Reply { output, worker }
        });
        if let Some(responder) = responder {
            delivery.replies.push((responder.reply, outcome));
        }
    }

    pub fn signal(&mut self, signal: Signal, delivery: &mut Delivery) {
        match signal {
            Signal::Run(detail) => {
                let claim = Claim { task: detail.task.id.clone(), attempt: detail.attempt };
                let Some(worker) = self.hold(claim, detail.owner.clone()) else { return };
                if let Some(runs) = &self.runs {
                    let _ = runs.send(Run { detail, worker });
                }
            }
            Signal::Stop((claim, reason)) => {
                if let Some(holding) = self.running.remove(&(claim.task, claim.attempt)) {
                    delivery.stops.push((holding.stop, reason));
                }
            }
            Signal::Hearing(hearing) => {
                self.state.hearing.store(hearing, Relaxed);
                tracing::debug!(hearing, "notifications");
            }
            Signal::Rescued(tasks) => {
                tracing::info!(tasks, "settled the tasks of a dead node");
                self.observe(Event::Rescued(tasks));
            }
            Signal::Ended(ended) => self.observe(Event::Ended(&ended)),
            Signal::Woke(delay) => self.observe(Event::Woke(Duration::from_millis(delay))),
            Signal::Warning(warning) => tracing::warn!("{}", warning.escape_debug()),
        }
    }

    fn observe(&self, event: Event) {
        self.observer.iter().for_each(|observer| observer(event));
    }

    pub fn span(&self, call: u64) -> Option<&tracing::Span> {
        Some(&self.unanswered.get(&call)?.responder.as_ref()?.span)
    }

    /// Resolves when nobody receives the tasks that this node takes.
    pub async fn runs_dropped(&mut self) {
        match &self.runs {
            Some(runs) => runs.closed().await,
            None => std::future::pending().await,
        }
        self.runs = None;
    }

    fn hold(&mut self, claim: Claim, owner: String) -> Option<Worker> {
        let link = Link { requests: self.requests.upgrade()?, state: self.state.clone() };
        let stop = Arc::new(SetOnce::new());
        let holding = Holding { owner, stop: stop.clone() };
        self.running.insert((claim.task.clone(), claim.attempt), holding);
        Some(Worker::held(link, claim, stop))
    }

    fn release(&mut self, claim: Claim) {
        if self.running.contains_key(&(claim.task.clone(), claim.attempt)) {
            self.push(Operation::Release((claim, "its worker ended without a result".into())));
        }
    }

    pub fn running(&self) -> Vec<Running> {
        let entry = |((task, attempt), holding): (&(String, u32), &Holding)| Running {
            claim: Claim { task: task.clone(), attempt: *attempt },
            owner: holding.owner.clone(),
        };
        self.running.iter().map(entry).collect()
    }

    /// Queues for a new instance every call that the trapped one left unanswered.
    pub fn replay(&mut self, trap: &Error) {
        self.mark_submitted();
        let mut calls: Vec<Unanswered> = self.unanswered.drain().map(|(_, call)| call).collect();
        calls.sort_by_key(|unanswered| unanswered.call.id);
        if let Some(accept) = self.accept.clone() {
            self.push(accept);
        }
        let suspects: Vec<Suspect> = calls.iter().map(Unanswered::as_suspect).collect();
        let verdict =
            STATELESS.call(|c, s| c.mcp_durable_toolkit_recovery().call_blame(s, &suspects));
        let verdict = verdict.unwrap_or_default();
        for (Unanswered { call, responder, mut traps }, place) in calls.into_iter().zip(0..) {
            let blamed = verdict.filter(|verdict| verdict.place == place);
            traps += u32::from(blamed.is_some());
            if blamed.is_none_or(|verdict| verdict.replay) {
                self.queue(Call { replay: true, ..call }, responder, traps);
            } else if let Some(responder) = responder {
                let _ = responder.reply.send(Err(trap.clone()));
            }
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        for holding in self.running.values() {
            let _ = holding.stop.set(StopReason::Superseded);
        }
    }
}

impl Unanswered {
    fn as_suspect(&self) -> Suspect {
        // Serde writes a case as its name, or as an object with its name as the only key.
        let operation = serde_json::to_value(&self.call.operation).unwrap_or_default();
        let name = operation.as_object().and_then(|case| case.keys().next().map(String::as_str));
        let name = name.or(operation.as_str()).unwrap_or_default().into();
        Suspect { operation: name, bytes: text_length(&operation), traps: self.traps }
    }
}

fn text_length(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(text_length).sum(),
        Value::Object(members) => members.values().map(text_length).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn traps_replay_every_call_in_order_until_the_largest_has_caused_three() {
        let (requests, _receiver) = mpsc::unbounded_channel();
        let link = Link { requests, state: Arc::new(LinkState::new()) };
        let mut ledger = Ledger::new(&link, None);
        let accept = Operation::AcceptOnly(vec!["report".into()]);
        ledger.push(accept.clone());
        ledger.mark_submitted();
        ledger.reply(calls::Reply { id: 1, outcome: Ok(Output::Done) }, &mut Delivery::default());

        let claim = Claim { task: "t".into(), attempt: 1 };
        let large = Operation::Complete((claim, "x".repeat(100_000)));
        let (reply, mut outcome) = oneshot::channel();
        let responder = Responder { reply, span: tracing::Span::none() };
        ledger.request(Command::Call(link.state.call(large.clone()), Some(responder)));
        ledger.push(Operation::Sweep);

        let trap = Error::new(ErrorKind::Internal, "trapped");
        let mut after_trap = || {
            ledger.replay(&trap);
            assert_eq!(ledger.fresh()[0].operation, accept);
            let replayed = ledger.fresh().iter().filter(|call| call.operation != accept);
            replayed.map(|it| (it.operation.clone(), it.replay)).collect::<Vec<_>>()
        };
        for _ in 0..2 {
            assert_eq!(after_trap(), [(large.clone(), true), (Operation::Sweep, true)]);
        }
        assert_eq!(after_trap(), [(Operation::Sweep, true)]);
        assert_eq!(outcome.try_recv().unwrap().err(), Some(trap));
    }
}
