//! The requests in flight in one process or session, and whose an unnamed message can be.
//!
//! On a shared stream a question or a log line does not name its call, and a tool may send one long
//! after its reply. So such a message is only ever given out while the process has served a single
//! owner in its whole life.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

use crate::upstream::call::{Cause, Ending, Failure, Mailbox};

/// Whose requests a process or session has been given.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Served {
    #[default]
    Nobody,
    One(Arc<str>),
    Several,
}

/// What a request is, as far as messages for it go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// One of the gateway's own.
    Own,
    /// A client's list, completion or the like.
    Other,
    /// A client's request that can ask questions.
    Call,
}

pub struct Open {
    pub kind: Kind,
    pub mailbox: Arc<Mailbox>,
    pub reply: oneshot::Sender<Ending>,
    /// The task of 2025-11-25 whose result it waits for, and the id of the request that made it.
    pub task: Option<Box<(String, Option<u64>)>>,
}

#[derive(Default)]
pub struct Outstanding {
    open: FxHashMap<u64, Open>,
    pub served: Served,
    /// The earliest request that was cancelled after it was sent, and so may still be running.
    pub abandoned: Option<u64>,
    /// Why no request can be sent any more.
    pub closed: Option<Cause>,
}

impl Outstanding {
    /// Records that an owner's request is coming, unless `may_share` is false and another owner
    /// has been here.
    pub fn admit(&mut self, owner: &Arc<str>, may_share: bool) -> bool {
        match &self.served {
            Served::Nobody => self.served = Served::One(owner.clone()),
            Served::One(only) if only == owner => {}
            _ if may_share => self.served = Served::Several,
            _ => return false,
        }
        true
    }

    pub fn insert(&mut self, id: u64, open: Open) {
        self.open.insert(id, open);
    }

    pub fn remove(&mut self, id: u64) -> Option<Open> {
        self.open.remove(&id)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut Open> {
        self.open.get_mut(&id)
    }

    /// The mailbox of a request. A task keeps the progress token of the request that made it.
    pub fn mailbox(&self, id: u64) -> Option<Arc<Mailbox>> {
        let made_by = |open: &&Open| open.task.as_ref().is_some_and(|task| task.1 == Some(id));
        let open = self.open.get(&id).or_else(|| self.open.values().find(made_by))?;
        Some(open.mailbox.clone())
    }

    pub fn mailbox_of_task(&self, id: &str) -> Option<Arc<Mailbox>> {
        let waits = |open: &&Open| open.task.as_ref().is_some_and(|task| task.0 == id);
        Some(self.open.values().find(waits)?.mailbox.clone())
    }

    /// The ids of the requests of at least this kind.
    pub fn ids(&self, least: Kind) -> impl Iterator<Item = u64> {
        self.open.iter().filter(move |(_, open)| open.kind >= least).map(|(id, _)| *id)
    }

    /// The requests of at least this kind that an unnamed message may be given to, likeliest first:
    /// calls before the rest, and newer before older. There are none if owners could be confused.
    pub fn candidates(&self, least: Kind) -> Vec<Arc<Mailbox>> {
        if !matches!(self.served, Served::One(_)) {
            return Vec::new();
        }
        let mut found: Vec<_> = self.open.iter().filter(|(_, open)| open.kind >= least).collect();
        found.sort_unstable_by_key(|(id, open)| Reverse((open.kind, **id)));
        found.into_iter().map(|(_, open)| open.mailbox.clone()).collect()
    }

    /// Ends every request. Those that were never written are unsent, and the rest are lost.
    pub fn close(&mut self, cause: &Cause) {
        self.closed = Some(cause.clone());
        for (_, open) in self.open.drain() {
            let failure = if open.mailbox.withdraw() { Failure::Unsent } else { Failure::Lost };
            _ = open.reply.send(Err(failure(cause.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(
        calls: &mut Outstanding,
        id: u64,
        kind: Kind,
    ) -> (Arc<Mailbox>, oneshot::Receiver<Ending>) {
        let (mailbox, (reply, ending)) = (Arc::<Mailbox>::default(), oneshot::channel());
        calls.insert(id, Open { kind, mailbox: mailbox.clone(), reply, task: None });
        (mailbox, ending)
    }

    #[test]
    fn an_unnamed_message_is_for_the_newest_call_until_a_second_owner_has_been_served() {
        let mut calls = Outstanding::default();
        assert!(calls.admit(&"ada".into(), true));
        let kinds = [Kind::Call, Kind::Call, Kind::Other, Kind::Own];
        let opened: Vec<_> =
            (0..).zip(kinds).map(|(id, kind)| open(&mut calls, id, kind).0).collect();
        let place =
            |it: &Arc<Mailbox>| opened.iter().position(|other| Arc::ptr_eq(it, other)).unwrap();
        assert_eq!(calls.candidates(Kind::Other).iter().map(place).collect::<Vec<_>>(), [1, 0, 2]);

        assert!(!calls.admit(&"bob".into(), false));
        assert_eq!(calls.candidates(Kind::Call).len(), 2);
        assert!(calls.admit(&"bob".into(), true));
        assert!(calls.candidates(Kind::Other).is_empty());
        assert!(!calls.admit(&"ada".into(), false));
    }

    #[test]
    fn only_a_request_that_was_written_is_lost_with_its_process() {
        let mut calls = Outstanding::default();
        let (written, mut lost) = open(&mut calls, 1, Kind::Call);
        let (_, mut unsent) = open(&mut calls, 2, Kind::Call);
        assert!(written.begin_sending());
        calls.close(&Cause::Stopped);
        assert!(matches!(lost.try_recv(), Ok(Err(Failure::Lost(_)))));
        assert!(matches!(unsent.try_recv(), Ok(Err(Failure::Unsent(_)))));
    }
}
