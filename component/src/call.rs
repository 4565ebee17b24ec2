//! Admits a call, and runs its operation.

use std::cell::Cell;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, Abortable, LocalBoxFuture};

use crate::bindings::calls::{self, Operation, Output, Reply};
use crate::bindings::types::{Claim, Question};
use crate::database::statements::{FromRow, Statement};
use crate::database::{Entry, Retry, SMALL, Served};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::node::Node;
use crate::tasks::Outcome;

/// One piece of work on a node: a host's call, or something the node does by itself.
pub struct Call {
    pub node: Rc<Node>,
    pub id: Option<u64>,
    /// Whether a trapped instance may already have done it.
    pub replay: bool,
    pub retry: Retry,
    /// The bytes it counts for in the node's queue, until it ends or starts to wait.
    queued: Cell<Option<u64>>,
}

impl Call {
    pub fn background(node: &Rc<Node>, retry: Retry) -> Self {
        Self { node: node.clone(), id: None, replay: false, retry, queued: Cell::new(None) }
    }

    /// The same call, outlasting any outage.
    pub fn outlasting_outages(&self) -> Self {
        let mut call = Self::background(&self.node, Retry::Forever);
        call.id = self.id;
        call
    }

    /// Adds one task's parameters to the statement's next batch. `bytes` is the payload that they
    /// send, or are known to bring back.
    pub fn batch<S: Statement>(
        &self,
        task: TaskId,
        bytes: usize,
        statement: S,
    ) -> impl Future<Output = Result<Served<S::Row>>> + use<S> {
        self.batch_with(self.retry, task, bytes, statement)
    }

    pub fn batch_with<S: Statement>(
        &self,
        retry: Retry,
        task: TaskId,
        bytes: usize,
        statement: S,
    ) -> impl Future<Output = Result<Served<S::Row>>> + use<S> {
        let entry = Entry { task, call: self.id, retry, bytes, parameters: Box::new(statement) };
        self.node.database.batch(entry).map(|served| {
            let Served { row, maybe_committed } = served?;
            let row = row.map(|mut row| S::Row::from_row(&mut row)).transpose()?;
            Ok(Served { row, maybe_committed })
        })
    }

    pub fn leave_queue(&self) {
        if let Some(bytes) = self.queued.take() {
            let (calls, total) = self.node.queued.get();
            self.node.queued.set((calls - 1, total - bytes));
            if is_small(bytes) {
                self.node.small_queued_bytes.update(|small| small - bytes);
            }
        }
    }

    fn join_queue(&self, operation: &Operation) -> Result<()> {
        let (settings, bytes) = (&self.node.settings, size(operation) as u64);
        let (calls, total) = self.node.queued.get();
        // Refusing a claim's last write would lose work, and the running tasks bound their number.
        let last_write = self.retry == Retry::Forever
            && !matches!(operation, Operation::SetMessage(_) | Operation::Extend(_));
        if !last_write && !self.replay {
            let full = |option, limit: u64| {
                let message = format!("the node's queue is at the limit {option} ({limit})");
                Err(Error::new(ErrorKind::Overloaded, message))
            };
            if calls >= settings.max_queued_calls {
                return full("max-queued-calls", settings.max_queued_calls.into());
            }
            // One owner's large payloads must not shut out everyone's small calls.
            let used = if is_small(bytes) { self.node.small_queued_bytes.get() } else { total };
            if calls > 0 && used + bytes > settings.max_queued_bytes && bytes > 0 {
                return full("max-queued-bytes", settings.max_queued_bytes);
            }
        }
        self.node.queued.set((calls + 1, total + bytes));
        if is_small(bytes) {
            self.node.small_queued_bytes.update(|small| small + bytes);
        }
        self.queued.set(Some(bytes));
        Ok(())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.leave_queue();
    }
}

pub fn start(node: &Rc<Node>, calls::Call { id, operation, replay }: calls::Call) {
    let held = claim(&operation).is_some_and(|claim| node.holds(claim));
    let mut call = Call::background(node, if held { Retry::Forever } else { Retry::UntilDeadline });
    (call.id, call.replay) = (Some(id), replay);

    let admitted = match operation {
        Operation::Abandon(_) | Operation::Accept(false) | Operation::Close => Ok(()),
        _ if node.is_closing() => Err(Error::closed()),
        _ => call.join_queue(&operation),
    };
    if let Err(error) = admitted {
        return node.replies.borrow_mut().push(Reply { id, outcome: Err(error) });
    }

    let charge = stored_for(node, &operation).map(|owner| node.charge(&owner, size(&operation)));
    let waits = matches!(
        operation,
        Operation::Watch(_)
            | Operation::Ask(_)
            | Operation::Fetch(calls::FetchArgs { after: Some(_), .. })
    );
    let mut work = dispatch(call, operation);
    if waits {
        let (handle, registration) = AbortHandle::new_pair();
        node.waiting_calls.borrow_mut().insert(id, handle);
        let ended =
            |_| Err(Error::new(ErrorKind::Closed, "the wait was abandoned or its store closed"));
        work = Abortable::new(work, registration)
            .map(move |it| it.unwrap_or_else(ended))
            .boxed_local();
    }
    let replier = node.clone();
    node.runtime.spawn(async move {
        let outcome = work.await;
        drop(charge);
        if waits {
            replier.waiting_calls.borrow_mut().remove(&id);
        }
        replier.replies.borrow_mut().push(Reply { id, outcome });
    });
}

/// Each operation is boxed by itself, so that a quick one does not pay for the largest's state.
fn dispatch(call: Call, operation: Operation) -> LocalBoxFuture<'static, Result<Output>> {
    macro_rules! run {
        ($output:expr, $method:ident($($argument:expr),*)) => {
            Box::pin(async move {
                call.join().await?;
                call.$method($($argument),*).await.map($output)
            })
        };
    }
    let done = |()| Output::Done;
    let read = |output: Output| output;
    let at_once = |outcome: Result<()>| std::future::ready(outcome.map(done)).boxed_local();
    match operation {
        Operation::Ready => run!(done, ready()),
        Operation::Create(new) => run!(Output::Created, create(new)),
        Operation::Get(task) => run!(read, get(&task, u64::MAX)),
        Operation::Watch((task, seen)) => run!(read, watch(&task, seen, u64::MAX)),
        Operation::Fetch(calls::FetchArgs { task, after, max_bytes }) => match after {
            None => run!(read, get(&task, max_bytes)),
            Some(seen) => run!(read, watch(&task, seen, max_bytes)),
        },
        Operation::Answer((task, answers)) => run!(done, answer(task, answers)),
        Operation::Cancel(task) => run!(done, cancel(task.id()?, Some(task.owner))),
        Operation::Delete(task) => run!(done, delete(task.id()?, Some(task.owner))),
        Operation::ListOwn(arguments) => run!(Output::Page, list_own(arguments)),

        Operation::SetMessage((claim, message)) => run!(done, set_message(&claim, message)),
        Operation::Ask((claim, questions)) => run!(Output::Answers, ask(&claim, questions)),
        Operation::Park(park) => run!(done, park(park)),
        Operation::Extend((claim, ttl)) => run!(done, extend(&claim, ttl)),
        Operation::Complete((claim, json)) => run!(done, finish(&claim, Outcome::Result(json))),
        Operation::Fail((claim, json)) => run!(done, finish(&claim, Outcome::Error(json))),
        Operation::Release((claim, cause)) => run!(done, release(&claim, &cause)),
        Operation::HandOver((claim, cause)) => run!(done, hand_over(&claim, &cause)),
        Operation::GiveUp((claim, message)) => run!(done, give_up(&claim, &message)),
        Operation::Defer(arguments) => run!(done, defer(arguments)),
        Operation::Checkpoint((claim, json)) => run!(done, checkpoint(&claim, json)),
        Operation::SaveStep(arguments) => run!(done, save_step(arguments)),
        Operation::Resume(task) => run!(Output::Detail, resume(task)),

        Operation::List(arguments) => run!(Output::Page, list(arguments)),
        Operation::Count(filter) => run!(Output::Counts, count(filter)),
        Operation::Show(id) => run!(|detail| Output::Detail(vec![detail]), show(&id)),
        Operation::Preview((id, max_bytes)) => {
            run!(|detail| Output::Detail(vec![detail]), preview(&id, max_bytes))
        }
        Operation::Sweep => run!(Output::Swept, sweep()),
        Operation::CancelAny(id) => run!(done, cancel(TaskId::parse(&id)?, None)),
        Operation::DeleteAny(id) => run!(done, delete(TaskId::parse(&id)?, None)),
        Operation::Retry(id) => run!(Output::Task, retry(&id)),
        Operation::Move((from, to)) => run!(Output::Moved, move_tasks(&from, &to)),
        Operation::Erase(owner) => run!(Output::Erased, erase(&owner)),
        Operation::Nodes => run!(Output::Nodes, nodes()),
        Operation::Backlog => run!(Output::Backlog, backlog()),
        Operation::Upgrade => run!(done, upgrade()),

        Operation::LoadKeys(need) => run!(Output::Keys, load_keys(need)),
        Operation::Redeem(ticket) => run!(Output::Redeemed, redeem(ticket)),
        Operation::Restore(ticket) => run!(done, restore(ticket)),
        Operation::ListKeys => run!(Output::KeyInfos, list_keys(false)),
        Operation::RotateKeys => run!(Output::KeyInfos, list_keys(true)),

        Operation::Accept(true) => at_once(call.node.start_accepting(None)),
        Operation::AcceptOnly(tools) => at_once(call.node.start_accepting(Some(tools))),
        Operation::Accept(false) => {
            call.node.stop_accepting();
            at_once(Ok(()))
        }
        Operation::Abandon(id) => {
            if let Some(waiting) = call.node.waiting_calls.borrow().get(&id) {
                waiting.abort();
            }
            at_once(Ok(()))
        }
        Operation::Close => Box::pin(call.node.clone().close().map(done).map(Ok)),
    }
}

fn claim(operation: &Operation) -> Option<&Claim> {
    match operation {
        Operation::SetMessage((claim, _))
        | Operation::Ask((claim, _))
        | Operation::Extend((claim, _))
        | Operation::Complete((claim, _))
        | Operation::Fail((claim, _))
        | Operation::Release((claim, _))
        | Operation::HandOver((claim, _))
        | Operation::GiveUp((claim, _))
        | Operation::Checkpoint((claim, _)) => Some(claim),
        Operation::Defer(defer) => Some(&defer.claim),
        Operation::SaveStep(step) => Some(&step.claim),
        Operation::Park(park) => Some(&park.claim),
        _ => None,
    }
}

/// The owner for whom an operation on an existing task stores something, if this node knows them.
fn stored_for(node: &Node, operation: &Operation) -> Option<Rc<str>> {
    match operation {
        Operation::Answer((task, _)) => task.id().ok().map(|_| task.owner.as_str().into()),
        _ => node.held_owner(TaskId::parse(&claim(operation)?.task).ok()?),
    }
}

fn is_small(bytes: u64) -> bool {
    bytes <= SMALL as u64
}

fn size(operation: &Operation) -> usize {
    let asked = |questions: &[Question]| questions.iter().map(|it| it.request.len()).sum();
    match operation {
        Operation::Create(new) => new.task.call.len(),
        Operation::Answer((_, answers)) => answers.iter().map(|it| it.response.len()).sum(),
        Operation::Ask((_, questions)) => asked(questions),
        Operation::Park(park) => park.continuation.len() + asked(&park.questions),
        Operation::SaveStep(step) => step.result.as_ref().map_or(0, String::len),
        Operation::SetMessage((_, text))
        | Operation::Checkpoint((_, text))
        | Operation::Complete((_, text))
        | Operation::Fail((_, text)) => text.len(),
        _ => 0,
    }
}
