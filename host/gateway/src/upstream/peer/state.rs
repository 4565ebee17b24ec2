//! What a transport and the users of its process or session both see.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use tokio::sync::{SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::outbox::{Outbox, Queue};
use super::outstanding::{Kind, Open, Outstanding, Served};
use super::profile::Profile;
use crate::upstream::call::{Asked, Caller, Cause, Ending, Mailbox, Request};
use crate::upstream::context::Context;
use crate::wire::protocol;

/// The most URL elicitations whose callers are remembered until they complete.
const MAX_ELICITATIONS: usize = 4096;

/// What the upstream has asked.
#[derive(Default)]
pub struct Asking {
    /// By the text of their ids, which are the upstream's own and unrelated to the gateway's.
    pub open: HashMap<String, Weak<Asked>>,
    /// The latest `roots/list` that belonged to no call.
    pub roots: Option<Arc<Asked>>,
    /// Whether such a question may be on its way.
    pub expects_roots: bool,
    /// The id of each URL elicitation, and who was sent it.
    pub elicitations: VecDeque<(String, Caller)>,
}

pub struct Peer {
    pub context: Arc<Context>,
    /// Tells processes and sessions apart.
    pub number: u64,
    pub profile: Profile,
    pub outbox: Outbox,
    requests: Mutex<Outstanding>,
    asking: Mutex<Asking>,
    /// Held while one call finds out whether the upstream wants roots, so that no other slips past.
    pub checking_roots: tokio::sync::Mutex<()>,
    /// Set from the moment the upstream is taken for an older one.
    pub older: AtomicBool,
    /// How many messages have come from the upstream.
    pub heard: AtomicU64,
    /// How many tasks of the upstream depend on the session staying open.
    pub tasks: AtomicUsize,
    /// Why no more requests should be sent. Those in flight may still finish.
    pub ended: SetOnce<Cause>,
    /// Cancelling it stops the process, or ends the session.
    pub unwanted: CancellationToken,
    /// Cancelled once that is done.
    pub gone: CancellationToken,
}

impl Peer {
    pub fn new(context: &Arc<Context>, profile: &Profile) -> (Arc<Self>, Queue) {
        let (outbox, queue) = Outbox::new();
        let mut requests = Outstanding::default();
        if let Some(caller) = &profile.caller {
            requests.admit(&caller.owner, false);
        }
        let peer = Self {
            context: context.clone(),
            number: context.next_id(),
            profile: profile.clone(),
            outbox,
            requests: Mutex::new(requests),
            asking: Mutex::new(Asking { expects_roots: true, ..Asking::default() }),
            checking_roots: tokio::sync::Mutex::default(),
            older: AtomicBool::new(false),
            heard: AtomicU64::new(0),
            tasks: AtomicUsize::new(0),
            ended: SetOnce::new(),
            unwanted: context.stop.child_token(),
            gone: CancellationToken::new(),
        };
        (Arc::new(peer), queue)
    }

    pub fn requests(&self) -> MutexGuard<'_, Outstanding> {
        self.requests.lock().expect("nothing panics while it holds the requests")
    }

    pub fn asking(&self) -> MutexGuard<'_, Asking> {
        self.asking.lock().expect("nothing panics while it holds the questions")
    }

    pub fn is_older(&self) -> bool {
        self.older.load(Ordering::Relaxed)
    }

    /// Registers a request, unless the process or session has closed.
    pub fn open(
        &self,
        id: u64,
        request: &Request,
        mailbox: &Arc<Mailbox>,
    ) -> Result<oneshot::Receiver<Ending>, Cause> {
        let kind = match &*request.method {
            _ if request.owner.is_none() => Kind::Own,
            method if protocol::is_call(method) || method == "tasks/result" => Kind::Call,
            _ => Kind::Other,
        };
        let (reply, ending) = oneshot::channel();
        let mut requests = self.requests();
        if let Some(cause) = &requests.closed {
            return Err(cause.clone());
        }
        requests.insert(id, Open { kind, mailbox: mailbox.clone(), reply, task: None });
        Ok(ending)
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.requests().get_mut(id).is_some()
    }

    /// Ends a request, and says whether it was still open.
    pub fn finish(&self, id: u64, ending: Ending) -> bool {
        let open = self.requests().remove(id);
        open.map(|open| open.reply.send(ending)).is_some()
    }

    /// Forgets a request, and says whether the upstream may be working on it.
    pub fn abandon(&self, id: u64) -> bool {
        let mut requests = self.requests();
        let Some(open) = requests.remove(id) else { return false };
        let is_running = !open.mailbox.withdraw();
        if is_running && open.kind != Kind::Own {
            requests.abandoned = Some(requests.abandoned.map_or(id, |earliest| earliest.min(id)));
        }
        is_running
    }

    /// How many clients' calls are in flight.
    pub fn calls(&self) -> usize {
        self.requests().ids(Kind::Call).count()
    }

    /// Whether a client's request that is older than `id` may still be running.
    pub fn runs_request_before(&self, id: u64) -> bool {
        let requests = self.requests();
        requests.ids(Kind::Other).chain(requests.abandoned).any(|other| other < id)
    }

    /// Whether a client waits for a request that is newer than `id`.
    pub fn has_request_after(&self, id: u64) -> bool {
        self.requests().ids(Kind::Other).any(|other| other > id)
    }

    pub fn has_served_several(&self) -> bool {
        self.requests().served == Served::Several
    }

    /// Remembers who must hear that a URL elicitation is complete.
    pub fn expect_completion(&self, elicitation: String, caller: Caller) {
        let elicitations = &mut self.asking().elicitations;
        if elicitations.len() == MAX_ELICITATIONS {
            elicitations.pop_front();
        }
        elicitations.push_back((elicitation, caller));
    }

    pub fn end(&self, cause: Cause) {
        _ = self.ended.set(cause);
    }

    /// Why the transport is being shut down on purpose.
    pub async fn stopped(&self) -> Cause {
        self.unwanted.cancelled().await;
        self.ended.get().cloned().unwrap_or(Cause::Stopped)
    }

    /// Ends every request in flight, and every question.
    pub fn close(&self, cause: Cause) {
        self.end(cause.clone());
        self.requests().close(&cause);
        let asked = std::mem::take(&mut self.asking().open);
        asked.values().filter_map(Weak::upgrade).for_each(|asked| asked.withdraw());
    }
}
