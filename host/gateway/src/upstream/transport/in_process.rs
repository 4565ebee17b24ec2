//! An upstream that runs in the gateway's own process.

use std::sync::Arc;

use futures_util::StreamExt;

use crate::options::InProcess;
use crate::upstream::call::Cause;
use crate::upstream::peer::{Peer, Queue, inbox};

pub fn start(peer: Arc<Peer>, queue: Queue, server: &InProcess) {
    let mut incoming = server(queue.map(|message| message.text.value).boxed());
    peer.context.tracker.clone().spawn(async move {
        let reading = async {
            while let Some(message) = incoming.next().await {
                inbox::receive(&peer, message, None);
            }
        };
        let cause = tokio::select! {
            () = reading => Cause::Closed("output"),
            cause = peer.stopped() => cause,
        };
        peer.close(cause);
        peer.gone.cancel();
    });
}
