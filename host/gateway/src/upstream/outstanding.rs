//! The requests in flight on a shared stream, and whose an unlabelled message is.
//!
//! A question or a log line on such a stream does not name its call. It is given to one only when
//! it can be no other's, because one owner must never see what was meant for another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::backlog::Backlog;
use super::call::{Event, Request};
use super::older_task;
use crate::wire::protocol;

/// How long a cancelled call casts doubt on its own owner's calls. For others it always does.
const WINDING_DOWN: Duration = Duration::from_secs(5);
const MAX_CANCELLED: usize = 4096;

struct Live {
    owner: Option<Arc<str>>,
    is_call: bool,
    events: Arc<Backlog>,
}

#[derive(Default)]
pub struct Outstanding {
    live: FxHashMap<u64, Live>,
    /// Cancelled, and never answered: the upstream may be working on them still.
    cancelled: FxHashMap<u64, (Arc<str>, Instant)>,
    /// Whether there were too many of those to remember.
    forgot: bool,
}

/// Why a message cannot be given to a request.
#[derive(Debug, PartialEq)]
pub enum Doubt {
    NoCall,
    Several,
    Cancelled,
}

impl Outstanding {
    pub fn open(&mut self, id: u64, request: &Request) -> Arc<Backlog> {
        let events = Arc::<Backlog>::default();
        let is_call = protocol::is_call(&request.method) || request.method == older_task::RESULT;
        let owner = request.owner.clone();
        self.live.insert(id, Live { owner, is_call, events: events.clone() });
        events
    }

    pub fn tell(&self, id: u64, event: Event) {
        if let Some(live) = self.live.get(&id) {
            live.events.push(event);
        }
    }

    pub fn finish(&mut self, id: u64, event: Event) {
        match self.live.remove(&id) {
            Some(live) => live.events.push(event),
            None => _ = self.cancelled.remove(&id),
        }
    }

    /// Whether the request was still in flight.
    pub fn cancel(&mut self, id: u64) -> bool {
        let Some(live) = self.live.remove(&id) else { return false };
        if self.cancelled.len() == MAX_CANCELLED {
            self.forgot = true;
        } else if let Some(owner) = live.owner {
            self.cancelled.insert(id, (owner, Instant::now()));
        }
        true
    }

    pub fn lose(self, cause: &str) {
        for live in self.live.into_values() {
            live.events.push(Event::Lost(cause.into()));
        }
    }

    /// The only request that an unlabelled message can belong to. An owner's lists and
    /// completions cast no doubt on that owner's call.
    pub fn only(&self) -> Result<u64, Doubt> {
        let clients = || self.live.iter().filter(|(_, live)| live.owner.is_some());
        let call = clients().find(|(_, live)| live.is_call);
        let (id, only) = call.or_else(|| clients().next()).ok_or(Doubt::NoCall)?;
        let rivals = |live: &Live| live.owner != only.owner || live.is_call == only.is_call;
        if clients().any(|(other, live)| other != id && rivals(live)) {
            return Err(Doubt::Several);
        }
        let lingers = |(owner, at): &(Arc<str>, Instant)| {
            Some(owner) != only.owner.as_ref() || at.elapsed() < WINDING_DOWN
        };
        if self.forgot || self.cancelled.values().any(lingers) {
            return Err(Doubt::Cancelled);
        }
        Ok(*id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outstanding(requests: &[(&str, &str)]) -> Outstanding {
        let mut outstanding = Outstanding::default();
        for (id, (owner, method)) in (1..).zip(requests) {
            let (owner, method) = (Some((*owner).into()), (*method).into());
            outstanding.open(id, &Request { owner, method, ..Request::default() });
        }
        outstanding
    }

    #[test]
    fn any_request_of_another_owner_casts_doubt() {
        assert_eq!(outstanding(&[("a", "tools/list"), ("a", "tools/call")]).only(), Ok(2));
        assert_eq!(
            outstanding(&[("b", "tools/list"), ("a", "tools/call")]).only(),
            Err(Doubt::Several)
        );
        assert_eq!(
            outstanding(&[("a", "tools/call"), ("a", "tools/call")]).only(),
            Err(Doubt::Several)
        );
    }

    #[test]
    fn a_strangers_cancelled_call_casts_doubt_until_it_is_answered() {
        for (owner, later) in [("a", Ok(2)), ("b", Err(Doubt::Cancelled))] {
            let mut calls = outstanding(&[(owner, "tools/call"), ("a", "tools/call")]);
            assert!(calls.cancel(1));
            assert_eq!(calls.only(), Err(Doubt::Cancelled));
            calls.cancelled.get_mut(&1).unwrap().1 -= WINDING_DOWN;
            assert_eq!(calls.only(), later);
            calls.finish(1, Event::Acknowledged);
            assert_eq!(calls.only(), Ok(2));
        }
    }
}
