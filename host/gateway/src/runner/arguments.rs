//! A running task's large arguments, which stay in memory only while they are being sent.

use futures_util::FutureExt;

use super::assignment::Assignment;
use super::stored_call;
use crate::budget::{Account, Charge, request_cost};
use crate::store_errors::persist;
use crate::upstream::{Call, StoredArguments};
use crate::wire::{Json, RpcError};
use mcp_durable::Store;

/// Call this once the task's request has been handed to the upstream as `call`.
pub fn drop_if_large(task: &mut Assignment, call: &Call) {
    let Some(bytes) = task.call.drop_large_arguments() else { return };
    let (store, account) = (task.surroundings.store.clone(), task.account());
    let id = task.worker.claim().task.clone();
    let stored = StoredArguments::new(move || {
        read(store.clone(), id.clone(), account.clone(), bytes).boxed()
    });
    call.drop_arguments(stored.clone());
    task.stored_arguments = Some(stored);
}

async fn read(
    store: Store,
    id: String,
    account: Account,
    bytes: usize,
) -> Result<(Json, Option<Charge>), RpcError> {
    let charge = account.wait_for(request_cost(bytes)).await;
    let operator = store.operator();
    let detail = persist(|| operator.show(&id)).await?;
    let stored = stored_call::read(&detail).ok();
    let arguments = stored.and_then(|(mut call, _)| call.params.remove("arguments"));
    Ok((arguments.ok_or_else(|| RpcError::internal("the stored call cannot be read"))?, charge))
}
