//! Strays are statements that the host gave up on, and that Postgres may still be running.
//!
//! Closing a connection does not stop its backend. So a stray keeps its slot until the server says
//! that it has ended, and the node asks the server to end it. Strays are found by the comment that
//! starts each statement, since behind a pooler a node does not know its backends.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::retry::{Backoff, Failure};
use super::slots::Slot;
use super::statements::{EndStrays, EndStraysRow};
use super::{Database, LONGEST_PAUSE_MS, Label, Sending};
use crate::bindings::sql::DatabaseError;

const MARK_START: &str = "/* mcp-durable ";
const MARK_END: &str = " */ ";

const STANDBY_IS_ABSENT: &str =
    "commits are waiting for a synchronous standby that does not answer";
const STILL_RUNNING: &str = "earlier statements have not ended";

#[derive(Default)]
pub(super) struct Strays {
    list: RefCell<Vec<Stray>>,
    await_standby: Cell<bool>,
}

struct Stray {
    label: Label,
    given_up_at: u64,
    slot: Slot,
}

/// A statement's text without the comment that names its node.
#[cfg(all(target_arch = "wasm32", feature = "direct"))]
pub fn unmarked(sql: &str) -> &str {
    sql.split_once(MARK_END).map_or(sql, |(_, rest)| rest)
}

impl Strays {
    /// Set while the server holds a stray's commit back for a standby.
    pub fn absent_standby(&self) -> Option<DatabaseError> {
        self.await_standby.get().then(|| without_code(STANDBY_IS_ABSENT))
    }
}

impl Database {
    /// The comment that starts this node's statements of one name.
    pub(super) fn mark(&self, name: &str) -> String {
        format!("{MARK_START}{} {} {name}{MARK_END}", self.names.schema, self.node_values.id)
    }

    pub(super) fn add_stray(self: &Rc<Self>, label: Label, slot: Slot) {
        let mut list = self.strays.list.borrow_mut();
        list.push(Stray { label, given_up_at: self.runtime.now(), slot });
        if list.len() == 1 {
            self.runtime.spawn(self.clone().end_strays());
        }
    }

    async fn end_strays(self: Rc<Self>) {
        let mut backoff = Backoff::default();
        loop {
            let statement = self.describe_strays();
            let asked = statement.marks.len();
            let how = Sending::urgent(self.timeout_ms.clamp(1000, 2000));
            let cause = match self.try_run(statement, how).await {
                Ok(running) => self.forget_ended(asked, &running),
                // A role that may not look will never know better.
                Err(error) if Failure::of(&error) == Failure::Refusal => {
                    self.forget_ended(asked, &[])
                }
                Err(error) => error,
            };
            for slots in &self.slots {
                slots.set_stuck(self.strays.list.borrow().iter().map(|it| &it.slot), &cause);
            }
            if self.strays.list.borrow().is_empty() {
                return;
            }
            self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
        }
    }

    fn describe_strays(&self) -> EndStrays {
        let (list, now) = (self.strays.list.borrow(), self.runtime.now());
        EndStrays {
            marks: list.iter().map(|stray| self.mark(stray.label.name)).collect(),
            ages_ms: list.iter().map(|stray| now - stray.given_up_at).collect(),
            writes: list.iter().map(|stray| stray.label.writes.into()).collect(),
        }
    }

    /// Frees the slots of the first `asked` strays, but for those `running`. Says why the rest stay.
    fn forget_ended(&self, asked: usize, running: &[EndStraysRow]) -> DatabaseError {
        let mut place = 0;
        self.strays.list.borrow_mut().retain(|_| {
            place += 1;
            place > asked || running.iter().any(|row| row.place as usize == place)
        });
        self.strays.await_standby.set(running.iter().any(|row| row.awaits_standby));
        self.strays.absent_standby().unwrap_or_else(|| without_code(STILL_RUNNING))
    }
}

fn without_code(message: &str) -> DatabaseError {
    DatabaseError { sqlstate: None, message: message.into() }
}
