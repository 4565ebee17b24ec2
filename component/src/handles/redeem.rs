//! Uses up a single-use handle.

use crate::bindings::handle_types::Ticket;
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Redeem, Restore};
use crate::error::{Error, Result};
use crate::id::TaskId;

impl Call {
    /// Whether this ticket was the first for its handle.
    pub async fn redeem(&self, Ticket { handle, reader, expires_at }: Ticket) -> Result<bool> {
        let id = as_id(handle)?;
        let _turn = self.turn(id).await?;
        Ok(self.batch(id, 0, Redeem { id, reader, expires_at_ms: expires_at }).await?.row.is_some())
    }

    pub async fn restore(&self, Ticket { handle, reader, .. }: Ticket) -> Result<()> {
        let id = as_id(handle)?;
        let _turn = self.turn(id).await?;
        let how = Sending::USUAL.serving(self.id);
        self.node.database.run(Restore { id, reader }, how).await.map(drop)
    }
}

/// In the form of a task's id, a handle's nonce gets the same turns and lock order in a batch.
fn as_id(nonce: Vec<u8>) -> Result<TaskId> {
    let nonce = nonce.try_into().map_err(|_| Error::invalid("the ticket must come from read"))?;
    TaskId::parse(&format!("{:037x}", u128::from_be_bytes(nonce)))
}
