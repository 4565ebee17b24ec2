//! Hints: notifications that tell other nodes to look at the table.
//!
//! A payload is the sender's id and then words, all separated by spaces. Hints go out after the
//! write has committed, in a statement of their own. Inside the write, NOTIFY's global lock would be
//! held across the disk flush, and every node's commits would queue behind it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Node;
use crate::database::Sending;
use crate::database::statements::Notify;
use crate::error::Result;
use crate::id::TaskId;

/// Postgres refuses a payload of 8,000 bytes.
const MAX_PAYLOAD: usize = 7900;

/// One word of a notification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// This task has changed.
    Changed(TaskId),
    /// Some task waits for a node.
    Ready,
    /// The sender is testing its own listener.
    Probe,
}

impl Hint {
    /// The sender and its hints. Anyone may notify the channel, so unknown words are skipped.
    pub fn parse(payload: &str) -> (&str, impl Iterator<Item = Self>) {
        let mut words = payload.split(' ');
        let sender = words.next().unwrap_or_default();
        let hints = words.filter_map(|word| match word {
            "ready" => Some(Self::Ready),
            "probe" => Some(Self::Probe),
            id => TaskId::parse(id).ok().map(Self::Changed),
        });
        (sender, hints)
    }

    fn word(&self) -> &str {
        match self {
            Self::Changed(task) => task.as_str(),
            Self::Ready => "ready",
            Self::Probe => "probe",
        }
    }
}

fn payloads(sender: &str, hints: impl IntoIterator<Item = Hint>) -> Vec<String> {
    let mut payloads: Vec<String> = Vec::new();
    for hint in hints {
        match payloads.last_mut() {
            Some(last) if last.len() + hint.word().len() < MAX_PAYLOAD => {
                last.extend([" ", hint.word()]);
            }
            _ => payloads.push([sender, " ", hint.word()].concat()),
        }
    }
    payloads
}

#[derive(Default)]
pub struct Outbox {
    hints: BTreeSet<Hint>,
    pub(super) sending: bool,
}

impl Node {
    pub fn hint(self: &Rc<Self>, hint: Hint) {
        let mut outbox = self.hints.borrow_mut();
        outbox.hints.insert(hint);
        if !std::mem::replace(&mut outbox.sending, true) {
            self.runtime.spawn(self.clone().send_hints());
        }
    }

    pub fn hear(self: &Rc<Self>, payload: &str) {
        let (sender, hints) = Hint::parse(payload);
        for hint in hints {
            match (hint, sender == self.id) {
                (Hint::Probe, true) => self.listener.probe_returned(),
                (Hint::Probe, false) | (_, true) => {}
                (Hint::Changed(task), false) => self.wake(task),
                (Hint::Ready, false) => self.take_soon(),
            }
        }
    }

    pub(super) async fn notify(&self, hints: impl IntoIterator<Item = Hint>) -> Result<()> {
        let (channel, payloads) = (self.settings.channel.clone(), payloads(&self.id, hints));
        self.database.run(Notify { channel, payloads }, Sending::USUAL).await.map(drop)
    }

    async fn send_hints(self: Rc<Self>) {
        while !self.hints.borrow().hints.is_empty() {
            let _flight = self.database.keep_pace(|| self.hints.borrow().hints.len()).await;
            let hints = std::mem::take(&mut self.hints.borrow_mut().hints);
            // A hint that is lost only delays its readers until they reconcile.
            let _ = self.notify(hints).await;
        }
        self.hints.borrow_mut().sending = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_hints_arrive_whole_in_payloads_that_postgres_accepts() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut id = || (0..37).map(|_| random.digit(32)).collect::<String>();
        let sender = id();
        for count in [0, 1, 206, 207, 208, 5000] {
            let changed = (0..count).map(|_| Hint::Changed(TaskId::parse(&id()).unwrap()));
            let sent: Vec<Hint> = changed.chain([Hint::Ready]).collect();
            let mut heard = Vec::new();
            for payload in payloads(&sender, sent.clone()) {
                assert!(payload.len() < 8000);
                let (from, hints) = Hint::parse(&payload);
                assert_eq!(from, sender);
                heard.extend(hints);
            }
            assert_eq!(heard, sent);
        }
    }
}
