//! The key ring in the database.

use std::cell::{Cell, RefCell};

use async_lock::Mutex;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use mcp_durable_format::{DerivedKey, LAST_EXPIRY, SECRET_BYTES};

use crate::bindings::handle_types::{Key, KeyInfo, KeyNeed};
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Ring, RingRow};
use crate::error::Result;

/// How long a call waits for newer keys when those in hand would do.
const REFRESH_WAIT_MS: u64 = 250;

type Load = Shared<LocalBoxFuture<'static, Result<Vec<Key>>>>;

/// One load is in flight at a time, and all who ask meanwhile share the next. So a flood of handles
/// with made-up key ids takes one connection.
#[derive(Default)]
pub struct StoredKeys {
    in_flight: Mutex<()>,
    next: RefCell<Option<Load>>,
    next_until: Cell<u64>,
    latest: RefCell<Vec<Key>>,
}

impl Call {
    pub async fn load_keys(&self, need: KeyNeed) -> Result<Vec<Key>> {
        let (node, stored) = (&self.node, &self.node.keys);
        stored.next_until.set(stored.next_until.get().max(need.until.min(LAST_EXPIRY)));
        let load = stored.next.borrow_mut().get_or_insert_with(|| self.start_load()).clone();

        let in_hand = stored.latest.borrow().clone();
        let would_do = match need.id {
            Some(id) => in_hand.iter().any(|key| DerivedKey::new(&key.secret).id == id),
            None => in_hand.first().is_some_and(|key| key.keep_until >= need.until),
        };
        if !would_do {
            return load.await;
        }
        Ok(node
            .runtime
            .timeout(REFRESH_WAIT_MS, load)
            .await
            .and_then(Result::ok)
            .unwrap_or(in_hand))
    }

    fn start_load(&self) -> Load {
        let mut call = Call::background(&self.node, self.retry);
        call.id = self.id;
        let load = async move {
            let stored = &call.node.keys;
            let _in_flight = stored.in_flight.lock().await;
            stored.next.take();
            let rows = call.ring(true, false, stored.next_until.take()).await?;
            let key = |row: RingRow| Key { secret: row.secret, keep_until: row.keep_until };
            let keys: Vec<Key> = rows.into_iter().map(key).collect();
            stored.latest.replace(keys.clone());
            Ok(keys)
        };
        let load = load.boxed_local().shared();
        // It goes on when its callers have stopped waiting.
        self.node.runtime.spawn(load.clone().map(drop));
        load
    }

    pub async fn list_keys(&self, rotate: bool) -> Result<Vec<KeyInfo>> {
        let rows = self.ring(rotate, rotate, 0).await?.into_iter().enumerate();
        let info = |(place, row): (usize, RingRow)| KeyInfo {
            id: format!("{:08x}", DerivedKey::new(&row.secret).id),
            current: place == 0,
            keep_until: row.keep_until,
            created_at: row.created_at,
        };
        Ok(rows.map(info).collect())
    }

    async fn ring(&self, offer_secret: bool, rotate: bool, until_ms: u64) -> Result<Vec<RingRow>> {
        let offered = offer_secret.then(|| self.node.platform.random(SECRET_BYTES));
        let how = Sending::USUAL.serving(self.id);
        self.node.database.run(Ring { offered, rotate, until_ms }, how).await
    }
}
