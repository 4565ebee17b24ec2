//! What the gateway does for each method.

mod call;
mod discover;
mod follow;
mod listen;
pub mod older;
mod relay;
mod state;
mod task_tools;
mod tasks;

use std::sync::Arc;

pub use self::discover::initialize;
pub use self::follow::Unannounced;
use super::client::{Outlet, Request};
use super::gateway::Gateway;
use super::wire::{Outcome, RpcError, protocol};

/// The rarer methods are boxed, which keeps every request's future small.
pub async fn dispatch(gateway: &Arc<Gateway>, request: Request, outlet: &Outlet) -> Outcome {
    match (request.call.method.as_str(), request.is_older()) {
        ("tasks/get", false) => tasks::get(gateway, &request).await,
        (method, _) if protocol::is_call(method) => call::call(gateway, request, outlet).await,
        ("tasks/update", false) => Box::pin(tasks::update(gateway, &request)).await,
        ("tasks/cancel", false) => Box::pin(tasks::cancel(gateway, &request)).await,
        ("server/discover", false) => discover::discover(gateway, &request),
        ("subscriptions/listen", false) => {
            Box::pin(listen::listen(gateway, &request, outlet)).await
        }

        ("ping", true) => Ok(protocol::complete()),
        ("logging/setLevel", true) => older::set_level(gateway, &request),
        ("resources/subscribe", true) => Box::pin(older::subscribe(gateway, &request)).await,
        ("resources/unsubscribe", true) => older::unsubscribe(gateway, &request),

        // From another revision, these would act on the connection that all owners share.
        (method, _) if is_own(method) => Err(RpcError::method_not_found(method)),
        _ => Box::pin(relay::relay(gateway, request, outlet)).await,
    }
}

fn is_own(method: &str) -> bool {
    matches!(
        method,
        "initialize"
            | "ping"
            | "server/discover"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe"
    ) || ["tasks/", "subscriptions/", "notifications/"]
        .iter()
        .any(|prefix| method.starts_with(prefix))
}
