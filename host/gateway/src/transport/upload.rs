//! Reads a request's body, within the limit on its size and its owner's share of memory.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use crate::budget::{Account, Charge, NoRoom, SMALL, request_cost};

/// How long a refused body is read and dropped, so that its sender gets to read the refusal.
const DISCARD: Duration = Duration::from_secs(2);

pub enum Unread {
    TooLarge,
    NoRoom(NoRoom),
    /// The client left, or paused for too long.
    BrokeOff,
}

/// While there is no room for a large body it is not read, which makes its sender wait.
pub async fn read(
    mut body: Incoming,
    limit: usize,
    pause: Duration,
    account: &Account,
) -> Result<(Vec<u8>, Option<Charge>), Unread> {
    let (mut bytes, mut charge) = (Vec::new(), None::<Charge>);
    let unread = loop {
        let left = body.size_hint();
        let least = (left.lower() as usize).saturating_add(bytes.len());
        if least > limit {
            break Unread::TooLarge;
        } else if least > SMALL && charge.is_none() {
            // Room for all of it is taken at once, or half-read bodies could wait for each other.
            let most = if left.exact().is_some() { least } else { limit };
            match account.ask_for(request_cost(most)).await {
                Ok(room) => charge = room,
                Err(no_room) => break Unread::NoRoom(no_room),
            }
        }
        let frame = match body.is_end_stream() {
            true => None,
            false => timeout(pause, body.frame()).await.map_err(|_| Unread::BrokeOff)?,
        };
        let Some(frame) = frame.transpose().map_err(|_| Unread::BrokeOff)? else {
            charge.iter_mut().for_each(|charge| charge.shrink_to(request_cost(bytes.len())));
            return Ok((bytes, charge));
        };
        bytes.reserve(least - bytes.len());
        if let Some(data) = frame.data_ref() {
            bytes.extend_from_slice(data);
        }
    };
    drop((bytes, charge));
    Box::pin(discard(body)).await;
    Err(unread)
}

pub async fn discard(mut body: Incoming) {
    _ = timeout(DISCARD, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
