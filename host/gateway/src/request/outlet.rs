//! The way to a client for whatever comes before a response, and the memory that a request's large
//! messages take until they are written.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::mpsc;

use crate::budget::{Account, Charge, Charged, NoRoom, SMALL, Usage};
use crate::wire::{Object, RpcError, message};

/// Sending waits while the client is not reading, so nothing piles up behind a slow one.
#[derive(Clone)]
pub struct Outlet {
    messages: mpsc::Sender<Charged<String>>,
    /// The one client on standard output has none: it can crowd out nobody but itself.
    room: Option<Arc<Room>>,
}

struct Room {
    account: Account,
    /// For the next large message, which may be the response.
    reserved: Mutex<Option<Charge>>,
}

impl Room {
    fn reserved(&self) -> MutexGuard<'_, Option<Charge>> {
        self.reserved.lock().expect("nothing panics while it holds the reservation")
    }
}

impl Outlet {
    /// One with room for this many unread messages.
    pub fn new(unread: usize) -> (Self, mpsc::Receiver<Charged<String>>) {
        let (messages, receiver) = mpsc::channel(unread);
        (Self { messages, room: None }, receiver)
    }

    /// Makes its large messages count in an owner's share of memory.
    pub fn charged_to(self, account: Account) -> Self {
        Self { room: Some(Arc::new(Room { account, reserved: Mutex::default() })), ..self }
    }

    pub async fn send(&self, message: String) {
        let charge =
            self.room.as_ref().filter(|_| message.len() > SMALL).and_then(|room| {
                room.reserved().take().or_else(|| room.account.keep(message.len()))
            });
        _ = self.messages.send(Charged::new(message, charge)).await;
    }

    /// For a small message that can be lost, where waiting is not possible.
    pub fn send_if_room(&self, message: String) {
        _ = self.messages.try_send(message.into());
    }

    pub async fn notify(&self, method: &str, params: &Object) {
        self.send(message::notification(method, params)).await;
    }

    /// Waits for room for a message whose contents are still in the database.
    pub async fn reserve(&self, bytes: usize) {
        let Some(room) = &self.room else { return };
        self.release();
        let charge = room.account.wait_for(bytes).await;
        *room.reserved() = charge;
    }

    /// The same, for a request that can be refused and sent again.
    pub async fn ask_to_reserve(&self, bytes: usize) -> Result<(), NoRoom> {
        let Some(room) = &self.room else { return Ok(()) };
        self.release();
        let charge = room.account.ask_for(bytes).await?;
        *room.reserved() = charge;
        Ok(())
    }

    /// Reserves room for a response that is in memory already, unless that has been done.
    pub fn try_reserve(&self, bytes: usize) -> Result<(), NoRoom> {
        let Some(room) = self.room.as_ref().filter(|_| bytes > SMALL) else { return Ok(()) };
        let mut reserved = room.reserved();
        if reserved.is_none() {
            *reserved = room.account.try_keep(bytes)?;
        }
        Ok(())
    }

    /// Counts a subscription in its owner's quota.
    pub fn subscribe<'a>(
        &self,
        tasks: usize,
        uris: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<Usage>, RpcError> {
        self.room.as_ref().map(|room| room.account.subscribe(tasks, uris)).transpose()
    }

    /// Takes out the reservation, for the caller to keep or drop.
    pub fn release(&self) -> Option<Charge> {
        self.room.as_ref()?.reserved().take()
    }
}
