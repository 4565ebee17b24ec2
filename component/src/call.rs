//! Admits a call, and runs its operation.

use std::cell::Cell;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, Abortable, LocalBoxFuture};

use crate::bindings::calls::{self, Operation, Output, Reply};
use crate::bindings::types::{Claim, Question};
use crate::database::{Columns, Entry, Lane, Patience, Served};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::node::Node;
use crate::tasks::Ending;

/// One piece of work on a node: a host's call, or something the node does by itself.
pub struct Call {
    pub node: Rc<Node>,
    pub id: Option<u64>,
    /// Whether a trapped instance may already have done it.
    pub replay: bool,
    pub patience: Patience,
    /// The bytes it counts for in the node's queue, until it ends or starts to wait.
    queued: Cell<Option<u64>>,
}

impl Call {
    pub fn background(node: &Rc<Node>, patience: Patience) -> Self {
        Self { node: node.clone(), id: None, replay: false, patience, queued: Cell::new(None) }
    }

    /// The same call, outlasting any outage.
    pub fn endless(&self) -> Self {
        let mut call = Self::background(&self.node, Patience::Endless);
        call.id = self.id;
        call
    }

    /// Adds one task's arguments to the next batch of a lane.
    pub fn batch<F: Fn(&mut Columns) + 'static>(
        &self,
        lane: Lane,
        task: TaskId,
        bytes: usize,
        write: F,
    ) -> impl Future<Output = Result<Served>> + use<F> {
        let (call, patience, write) = (self.id, self.patience, Box::new(write));
        self.node.database.batch(lane, Entry { task, call, patience, bytes, write })
    }

    pub fn leave_queue(&self) {
        if let Some(bytes) = self.queued.take() {
            let (calls, total) = self.node.queued.get();
            self.node.queued.set((calls - 1, total - bytes));
        }
    }

    fn join_queue(&self, operation: &Operation) -> Result<()> {
        let (settings, bytes) = (&self.node.settings, size(operation) as u64);
        let (calls, total) = self.node.queued.get();
        // Refusing a claim's last write would lose work, and the running tasks bound their number.
        let last_write = self.patience == Patience::Endless
            && !matches!(operation, Operation::SetMessage(_) | Operation::Extend(_));
        if !last_write && !self.replay {
            let full = |option, limit: u64| {
                let message = format!("the node's queue is at the limit {option} ({limit})");
                Err(Error::new(ErrorKind::Overloaded, message))
            };
            if calls >= settings.max_queued_calls {
                return full("max-queued-calls", settings.max_queued_calls.into());
            }
            if calls > 0 && total + bytes > settings.max_queued_bytes && bytes > 0 {
                return full("max-queued-bytes", settings.max_queued_bytes);
            }
        }
        self.node.queued.set((calls + 1, total + bytes));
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
    let mut call = Call::background(node, if held { Patience::Endless } else { Patience::Brief });
    (call.id, call.replay) = (Some(id), replay);

    let admitted = match operation {
        Operation::Abandon(_) | Operation::Accept(false) | Operation::Close => Ok(()),
        _ if node.is_closing() => Err(Error::closed()),
        _ => call.join_queue(&operation),
    };
    if let Err(error) = admitted {
        return node.replies.borrow_mut().push(Reply { id, outcome: Err(error) });
    }

    let waits = matches!(operation, Operation::Watch(_) | Operation::Ask(_));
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
    match operation {
        Operation::Ready => run!(done, ready()),
        Operation::Create(new) => run!(Output::Created, create(new)),
        Operation::Get(task) => run!(Output::Task, get(&task)),
        Operation::Watch((task, seen)) => run!(Output::Task, watch(&task, seen)),
        Operation::Answer((task, answers)) => run!(done, answer(task, answers)),
        Operation::Cancel(task) => run!(done, cancel(&task)),
        Operation::Delete(task) => run!(done, delete(&task)),

        Operation::SetMessage((claim, message)) => run!(done, set_message(&claim, message)),
        Operation::Ask((claim, questions)) => run!(Output::Answers, ask(&claim, questions)),
        Operation::Park(park) => run!(done, park(park)),
        Operation::Extend((claim, ttl)) => run!(done, extend(&claim, ttl)),
        Operation::Complete((claim, json)) => run!(done, finish(&claim, Ending::Result, json)),
        Operation::Fail((claim, json)) => run!(done, finish(&claim, Ending::Error, json)),
        Operation::Release((claim, cause)) => run!(done, release(&claim, &cause)),
        Operation::Resume(task) => run!(Output::Detail, resume(task)),

        Operation::List(arguments) => run!(Output::Page, list(arguments)),
        Operation::Count(filter) => run!(Output::Counts, count(filter)),
        Operation::Show(id) => run!(|detail| Output::Detail(vec![detail]), show(&id)),
        Operation::Sweep => run!(Output::Swept, sweep()),

        Operation::LoadKeys(need) => run!(Output::Keys, load_keys(need)),
        Operation::Redeem(ticket) => run!(Output::Redeemed, redeem(ticket)),
        Operation::ListKeys => run!(Output::KeyInfos, list_keys(false)),
        Operation::RotateKeys => run!(Output::KeyInfos, list_keys(true)),

        Operation::Accept(accepting) => {
            Box::pin(std::future::ready(call.node.accept(accepting).map(done)))
        }
        Operation::Abandon(id) => {
            if let Some(waiting) = call.node.waiting_calls.borrow().get(&id) {
                waiting.abort();
            }
            Box::pin(std::future::ready(Ok(Output::Done)))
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
        | Operation::Release((claim, _)) => Some(claim),
        Operation::Park(park) => Some(&park.claim),
        _ => None,
    }
}

fn size(operation: &Operation) -> usize {
    let asked = |questions: &[Question]| questions.iter().map(|it| it.request.len()).sum();
    match operation {
        Operation::Create(new) => new.task.call.len(),
        Operation::Answer((_, answers)) => answers.iter().map(|it| it.response.len()).sum(),
        Operation::Ask((_, questions)) => asked(questions),
        Operation::Park(park) => park.continuation.len() + asked(&park.questions),
        Operation::SetMessage((_, text))
        | Operation::Complete((_, text))
        | Operation::Fail((_, text)) => text.len(),
        _ => 0,
    }
}
