//! The way back to a request's large arguments, once they have been dropped from memory.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::request::Request;
use crate::budget::Charge;
use crate::wire::{Json, RpcError};

type Reading = BoxFuture<'static, Result<(Json, Option<Charge>), RpcError>>;

#[derive(Clone)]
pub struct StoredArguments(Arc<dyn Fn() -> Reading + Send + Sync>);

impl StoredArguments {
    /// `read` gives the arguments, and a charge that covers the whole request.
    pub fn new(read: impl Fn() -> Reading + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    /// Puts them back into a request that lacks them.
    pub async fn restore(&self, request: &mut Request) -> Result<(), RpcError> {
        if request.params.has("arguments") {
            return Ok(());
        }
        // Waiting for room while holding some could be waiting for ever.
        request.charge = None;
        let (arguments, charge) = (self.0)().await?;
        request.params.set("arguments", arguments);
        request.charge = charge.map(Arc::new);
        Ok(())
    }
}
