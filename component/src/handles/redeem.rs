//! Redeems a single-use handle.

use crate::bindings::handle_types::Ticket;
use crate::call::Call;
use crate::database::{Columns, Lane};
use crate::error::{Error, Result};
use crate::id::TaskId;

impl Call {
    /// Whether this ticket was the first for its handle.
    pub async fn redeem(&self, Ticket { handle, reader, expires_at }: Ticket) -> Result<bool> {
        let nonce = handle.try_into().map_err(|_| Error::invalid("the ticket must come from read"));
        // In the form of a task's id, a nonce gets the same turns and lock order in a batch.
        let id = TaskId::parse(&format!("{:037x}", u128::from_be_bytes(nonce?)))?;
        let _turn = self.turn(id).await?;
        let write =
            move |columns: &mut Columns| _ = columns.text(id).bytes(&reader).number(expires_at);
        Ok(self.batch(Lane::Redeem, id, 0, write).await?.row.is_some())
    }
}
