//! Using up a single-use handle, and giving it back.

use std::time::Duration;

use tokio::sync::Semaphore;

use super::HandleError;
use crate::bindings::calls::{Operation, Output};
use crate::bindings::handle_types::Ticket;
use crate::driver::{Link, output};
use crate::{Error, ErrorKind};

/// While the database is away, a handle is restored in the background: so often, and so many times.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const RETRIES: u32 = 600;

/// Every request that fails in an outage could leave one behind, so their number is bounded.
static RESTORING: Semaphore = Semaphore::const_new(256);

/// One use of a handle, from [`Handles::redeem`](super::Handles::redeem).
pub struct Redemption(Option<(Link, Ticket)>);

impl Redemption {
    /// Only a single-use handle has a ticket.
    pub(super) async fn new(
        link: Option<&Link>,
        ticket: Option<Ticket>,
    ) -> Result<Self, HandleError> {
        let Some(ticket) = ticket else { return Ok(Self(None)) };
        let no_store = || Error::new(ErrorKind::Invalid, "a single-use handle needs a store");
        let link = link.ok_or_else(no_store)?.clone();
        // Boxed, so that the futures of reads that never wait stay small.
        match Box::pin(link.call(Operation::Redeem(ticket.clone()))).await {
            Ok(reply) => output!(reply, Redeemed)?
                .then_some(Self(Some((link, ticket))))
                .ok_or(HandleError::Used),
            Err(error) => {
                // The write may have happened, and yet the caller gets no payload.
                if error.kind() == ErrorKind::Unavailable {
                    restore_later(link, ticket);
                }
                Err(error.into())
            }
        }
    }

    /// Makes the handle good again, for when the request that brought it did nothing.
    pub async fn restore(self) {
        let Some((link, ticket)) = self.0 else { return };
        if link.run(Operation::Restore(ticket.clone())).await.is_err_and(|it| it.is_retryable()) {
            restore_later(link, ticket);
        }
    }
}

fn restore_later(link: Link, ticket: Ticket) {
    let Ok(permit) = RESTORING.try_acquire() else { return };
    tokio::spawn(async move {
        let _permit = permit;
        for _ in 0..RETRIES {
            match link.run(Operation::Restore(ticket.clone())).await {
                Err(error) if error.is_retryable() => tokio::time::sleep(RETRY_PAUSE).await,
                _ => break,
            }
        }
    });
}
