//! The way to a client for whatever comes before a response.

use tokio::sync::mpsc;

use crate::wire::{Object, message};

/// Sending waits while the client is not reading, so nothing piles up behind a slow one.
#[derive(Clone)]
pub struct Outlet(mpsc::Sender<String>);

impl Outlet {
    /// One with room for this many unread messages.
    pub fn new(room: usize) -> (Self, mpsc::Receiver<String>) {
        let (sender, receiver) = mpsc::channel(room);
        (Self(sender), receiver)
    }

    pub async fn send(&self, message: String) {
        _ = self.0.send(message).await;
    }

    /// For a message that can be lost, where waiting is not possible.
    pub fn send_if_room(&self, message: String) {
        _ = self.0.try_send(message);
    }

    pub async fn notify(&self, method: &str, params: &Object) {
        self.send(message::notification(method, params)).await;
    }
}
