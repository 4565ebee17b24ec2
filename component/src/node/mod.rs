//! What one node keeps in memory, and the work it does by itself. None of it decides a transition:
//! if it were all lost, the table would still be right.

mod held;
pub mod hint;
mod lease;
mod lifecycle;
mod listener;
mod quota;
mod reconcile;
mod take;
mod turns;
mod waiters;
mod window;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::future::AbortHandle;
use rustc_hash::FxHashMap;

use crate::Platform;
use crate::bindings::calls::{Reply, Signal};
use crate::database::Database;
use crate::error::{Error, Result};
use crate::handles::StoredKeys;
use crate::runtime::Runtime;
use crate::settings::Settings;

pub struct Node {
    pub id: String,
    pub settings: Settings,
    pub platform: Rc<dyn Platform>,
    pub runtime: Rc<Runtime>,
    pub database: Rc<Database>,

    pub replies: RefCell<Vec<Reply>>,
    pub signals: RefCell<Vec<Signal>>,
    /// The calls that wait for the database, and their bytes.
    pub queued: Cell<(u32, u64)>,
    /// How many of those bytes are in small calls.
    pub small_queued_bytes: Cell<u64>,
    /// The calls that wait for a task to change.
    pub waiting_calls: RefCell<FxHashMap<u64, AbortHandle>>,

    pub keys: StoredKeys,
    pub listener: listener::Listener,
    held: RefCell<held::Claims>,
    hints: RefCell<hint::Outbox>,
    lease: lease::Lease,
    lifecycle: lifecycle::Lifecycle,
    quotas: quota::Quotas,
    reconciler: reconcile::Reconciler,
    taker: take::Taker,
    turns: turns::Turns,
    waiters: waiters::Waiters,
}

impl Node {
    pub fn new(
        id: String,
        settings: Settings,
        platform: Rc<dyn Platform>,
        runtime: Rc<Runtime>,
    ) -> Self {
        Self {
            database: Rc::new(Database::new(platform.clone(), runtime.clone(), &id, &settings)),
            id,
            settings,
            platform,
            runtime,
            replies: RefCell::default(),
            signals: RefCell::default(),
            queued: Cell::default(),
            small_queued_bytes: Cell::default(),
            waiting_calls: RefCell::default(),
            keys: StoredKeys::default(),
            listener: Default::default(),
            held: RefCell::default(),
            hints: RefCell::default(),
            lease: Default::default(),
            lifecycle: Default::default(),
            quotas: Default::default(),
            reconciler: Default::default(),
            taker: Default::default(),
            turns: Default::default(),
            waiters: Default::default(),
        }
    }

    pub fn signal(&self, signal: Signal) {
        self.signals.borrow_mut().push(signal);
    }

    /// Reports how long the news of a write took to get here.
    pub fn woke(&self, written_at: u64) {
        self.signal(Signal::Woke((self.platform.wall_micros() / 1000).saturating_sub(written_at)));
    }

    /// `doing` completes "could not …".
    pub fn warn(&self, doing: &str, error: &Error) {
        self.signal(Signal::Warning(format!("could not {doing}: {}", error.message)));
    }

    /// `doing` completes "a passive node cannot …".
    pub fn check_active(&self, doing: &str) -> Result<()> {
        if self.settings.passive {
            return Err(Error::invalid(format!("a passive node cannot {doing}")));
        }
        Ok(())
    }
}
