//! Each owner's quotas of unfinished tasks and of stored bytes.
//!
//! A node adds up what it stores for an owner, and asks the table for the true figure only when that
//! sum has grown by a sixteenth of the quota, or would pass it. So a create usually costs no
//! statement, and each further node can let an owner go a sixteenth too far.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use rustc_hash::FxHashMap;

use super::Node;
use crate::database::Sending;
use crate::database::statements::{CountStoredBytes, CountUnfinished};
use crate::error::{Error, Result};
use crate::settings::{MAX_STORED_BYTES_PER_OWNER, MAX_UNFINISHED_PER_OWNER};

/// What a task's row and index entries count for, besides its values.
const ROW_BYTES: u64 = 256;
const COUNTS_PER_QUOTA: u64 = 16;
/// An owner who is over a quota is refused without a new count for this many times as long as the
/// last count took, and at least for the shortest time. That bounds the cost of their retries.
const REST_FACTOR: u64 = 10;
const SHORTEST_REST_MS: u64 = 250;
/// Past this many, the owners who use little are forgotten.
const MAX_OWNERS: usize = 20_000;

#[derive(Clone, Copy)]
enum Quota {
    Unfinished,
    StoredBytes,
}

#[derive(Default)]
pub struct Quotas(RefCell<FxHashMap<Rc<str>, Rc<Account>>>);

/// One owner's meters, in the order of `Quota`.
type Account = [Meter; 2];

#[derive(Default)]
struct Meter {
    counted: Cell<u64>,
    was_counted: Cell<bool>,
    /// What this node has added since it began that count.
    added: Cell<u64>,
    /// What is on its way to the table, so that a count may miss it.
    in_flight: Cell<u64>,
    rests_until: Cell<u64>,
    counting: RefCell<Option<Shared<LocalBoxFuture<'static, ()>>>>,
}

impl Meter {
    fn estimate(&self) -> u64 {
        self.counted.get() + self.added.get() + self.in_flight.get()
    }
}

/// Amounts that are being written for an owner. They count as stored once this is dropped.
pub struct Charge(Rc<Account>, [u64; 2]);

impl Charge {
    fn new(account: Rc<Account>, amounts: [u64; 2]) -> Self {
        for (meter, amount) in account.iter().zip(amounts) {
            meter.in_flight.update(|all| all + amount);
        }
        Self(account, amounts)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for (meter, amount) in self.0.iter().zip(self.1) {
            meter.in_flight.update(|all| all - amount);
            meter.added.update(|all| all + amount);
        }
    }
}

impl Node {
    /// Admits a new task whose call has this size, unless its owner is at a quota.
    pub async fn admit(self: &Rc<Self>, owner: &str, bytes: usize) -> Result<Charge> {
        let (account, amounts) = (self.account(owner), [1, ROW_BYTES + bytes as u64]);
        let (option, limit) = self.limit(Quota::StoredBytes);
        if ROW_BYTES + bytes as u64 > limit {
            return Err(Error::limit("the call", option, limit));
        }
        let quotas = [Quota::Unfinished, Quota::StoredBytes];
        let is_over = |quota: &Quota| {
            account[*quota as usize].estimate() + amounts[*quota as usize] > self.limit(*quota).1
        };
        for quota in quotas {
            let meter = &account[quota as usize];
            let is_unknown = !meter.was_counted.get() && self.counts_first(quota);
            if (is_unknown || is_over(&quota)) && self.runtime.now() >= meter.rests_until.get() {
                // The estimate knows nothing of tasks that have finished or gone.
                let began = self.runtime.now();
                self.count(owner, &account, quota).await;
                if meter.counted.get() + amounts[quota as usize] > self.limit(quota).1 {
                    let rest_ms = (self.runtime.now() - began) * REST_FACTOR;
                    meter.rests_until.set(self.runtime.now() + rest_ms.max(SHORTEST_REST_MS));
                }
            } else if meter.added.get() > self.limit(quota).1 / COUNTS_PER_QUOTA
                && meter.counting.borrow().is_none()
            {
                self.runtime.spawn(self.count(owner, &account, quota));
            }
        }
        if let Some(quota) = quotas.into_iter().find(is_over) {
            let (option, limit) = self.limit(quota);
            return Err(Error::owner_at_limit(option, limit));
        }
        Ok(Charge::new(account, amounts))
    }

    /// Counts a write to an owner's task. It is never refused, since that would lose work.
    pub fn charge(&self, owner: &str, bytes: usize) -> Charge {
        Charge::new(self.account(owner), [0, bytes as u64])
    }

    /// A passive node may last for only one request, and so never add up enough to count. With a
    /// quota that its user chose, it counts before each owner's first task.
    fn counts_first(&self, quota: Quota) -> bool {
        let default = match quota {
            Quota::Unfinished => MAX_UNFINISHED_PER_OWNER.into(),
            Quota::StoredBytes => MAX_STORED_BYTES_PER_OWNER,
        };
        self.settings.passive && self.limit(quota).1 != default
    }

    fn limit(&self, quota: Quota) -> (&'static str, u64) {
        match quota {
            Quota::Unfinished => {
                ("max-unfinished-per-owner", self.settings.max_unfinished_per_owner.into())
            }
            Quota::StoredBytes => {
                ("max-stored-bytes-per-owner", self.settings.max_stored_bytes_per_owner)
            }
        }
    }

    fn account(&self, owner: &str) -> Rc<Account> {
        let mut accounts = self.quotas.0.borrow_mut();
        if let Some(account) = accounts.get(owner) {
            return account.clone();
        }
        if accounts.len() >= MAX_OWNERS {
            let is_heavy = |account: &Account, quota: Quota| {
                account[quota as usize].estimate() > self.limit(quota).1 / COUNTS_PER_QUOTA
            };
            accounts.retain(|_, it| {
                is_heavy(it, Quota::Unfinished) || is_heavy(it, Quota::StoredBytes)
            });
            if accounts.len() >= MAX_OWNERS / 2 {
                accounts.clear();
            }
        }
        accounts.entry(owner.into()).or_default().clone()
    }

    /// Asks the table for an owner's true figure, or joins the count that is under way.
    fn count(
        self: &Rc<Self>,
        owner: &str,
        account: &Rc<Account>,
        quota: Quota,
    ) -> Shared<LocalBoxFuture<'static, ()>> {
        let start = || self.clone().run_count(owner.into(), account.clone(), quota);
        let mut counting = account[quota as usize].counting.borrow_mut();
        counting.get_or_insert_with(|| start().boxed_local().shared()).clone()
    }

    async fn run_count(self: Rc<Self>, owner: String, account: Rc<Account>, quota: Quota) {
        let (meter, how) = (&account[quota as usize], Sending::ONCE.slow());
        let included = meter.added.get();
        let counted = match quota {
            Quota::Unfinished => self.database.one(CountUnfinished { owner }, how).await,
            Quota::StoredBytes => {
                self.database.one(CountStoredBytes { owner, row_bytes: ROW_BYTES }, how).await
            }
        };
        match counted {
            Ok(row) => meter.counted.set(row.used),
            Err(error) => {
                self.warn_unless_outage("count what an owner has stored", &error);
                meter.counted.update(|counted| counted + included);
            }
        }
        meter.added.update(|added| added - included);
        meter.was_counted.set(true);
        meter.counting.take();
    }
}
