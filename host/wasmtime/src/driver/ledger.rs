//! What outlives an instance: unanswered calls, running claims, and whether the node accepts tasks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::{SetOnce, mpsc};

use super::callers::Delivery;
use super::link::{Link, Reply, Request, Responder, Shared};
use crate::bindings::Running;
use crate::bindings::calls::{self, Call, Operation, Output, Signal};
use crate::observer::{Event, Observer};
use crate::{Claim, Error, Run, StopReason, Worker};

/// A call that has seen this many traps may be their cause, so it is not replayed again.
const MAX_TRAPS: u8 = 3;

struct Unanswered {
    call: Call,
    responder: Option<Responder>,
    traps: u8,
}

struct Holding {
    owner: String,
    stop: Arc<SetOnce<StopReason>>,
}

pub(super) struct Ledger {
    /// Calls that the instance has yet to be given.
    fresh: Vec<Call>,
    responders: Vec<(Option<Responder>, u8)>,
    unanswered: FxHashMap<u64, Unanswered>,
    running: FxHashMap<(String, u32), Holding>,
    runs: Option<mpsc::UnboundedSender<Run>>,
    accepting: bool,
    /// Weak, so that the driver sees its last caller go.
    requests: mpsc::WeakUnboundedSender<Request>,
    shared: Arc<Shared>,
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
            accepting: false,
            requests: link.requests.downgrade(),
            shared: link.shared.clone(),
            observer,
            closed: false,
        }
    }

    pub fn request(&mut self, request: Request) {
        match request {
            Request::Call(call, responder) => self.queue(call, responder, 0),
            Request::Subscribe(runs) => self.runs = Some(runs),
            Request::WorkerDropped(claim) => self.release(claim),
        }
    }

    /// Queues a call of the driver's own.
    pub fn push(&mut self, operation: Operation) {
        self.queue(self.shared.call(operation), None, 0);
    }

    fn queue(&mut self, call: Call, responder: Option<Responder>, traps: u8) {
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
                (Operation::Accept(accepting), _) => {
                    self.accepting = accepting;
                    self.runs.take_if(|_| !accepting);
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
                self.shared.hearing.store(hearing, Relaxed);
                tracing::debug!(hearing, "notifications");
            }
            Signal::Rescued(tasks) => {
                tracing::info!(tasks, "settled the tasks of a dead node");
                self.observe(Event::Rescued(tasks));
            }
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
        let link = Link { requests: self.requests.upgrade()?, shared: self.shared.clone() };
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
        if self.accepting {
            self.push(Operation::Accept(true));
        }
        // The largest call is the likeliest cause, so it alone is blamed.
        let suspect = calls.iter().map(|it| (weight(&it.call.operation), it.call.id)).max();
        for Unanswered { call, responder, mut traps } in calls {
            traps += u8::from(suspect.is_some_and(|(_, id)| id == call.id));
            if traps < MAX_TRAPS {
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

/// Roughly how much of the component's memory an operation needs.
fn weight(operation: &Operation) -> usize {
    let asked = |questions: &[crate::Question]| questions.iter().map(|it| it.request.len()).sum();
    match operation {
        Operation::Create(new) => new.task.call.len(),
        Operation::Complete((_, text))
        | Operation::Fail((_, text))
        | Operation::SetMessage((_, text)) => text.len(),
        Operation::Answer((_, answers)) => answers.iter().map(|it| it.response.len()).sum(),
        Operation::Ask((_, questions)) => asked(questions),
        Operation::Park(park) => park.continuation.len() + asked(&park.questions),
        // A read is small going in, but may bring back anything.
        Operation::Get(_) | Operation::Show(_) => 1 << 16,
        _ => 0,
    }
}
