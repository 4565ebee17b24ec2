//! Sends each request to the part that serves its method.

use std::sync::Arc;

use super::call::Calls;
use super::listen::Subscriptions;
use super::task_tools::{self, TaskTools};
use super::{discover, tasks};
use crate::handles::Handles;
use crate::relay::Relay;
use crate::request::{Outlet, Request};
use crate::runner::Runner;
use crate::shutdown::Shutdown;
use crate::tools::Tools;
use crate::upstream::Supervisor;
use crate::wire::{Outcome, RpcError, protocol};
use mcp_durable::Store;

pub struct Dispatcher {
    store: Store,
    upstream: Arc<Supervisor>,
    relay: Relay,
    calls: Calls,
    task_tools: Option<TaskTools>,
    subscriptions: Subscriptions,
}

impl Dispatcher {
    pub fn new(
        store: &Store,
        upstream: &Arc<Supervisor>,
        handles: &Handles,
        tools: Arc<Tools>,
        relay: Relay,
        runner: Arc<Runner>,
        shutdown: &Shutdown,
    ) -> Self {
        let task_tools = tools.has_task_tools.then(|| TaskTools {
            runner: runner.clone(),
            store: store.clone(),
            tools: tools.clone(),
            draining: shutdown.draining.clone(),
        });
        let subscriptions = Subscriptions {
            store: store.clone(),
            upstream: upstream.clone(),
            draining: shutdown.draining.clone(),
        };
        let calls = Calls {
            store: store.clone(),
            upstream: upstream.clone(),
            handles: handles.clone(),
            tools,
            runner,
            shutdown: shutdown.clone(),
        };
        let (store, upstream) = (store.clone(), upstream.clone());
        Self { store, upstream, relay, calls, task_tools, subscriptions }
    }

    /// Answers a request. What comes before its response goes to the outlet.
    ///
    /// The rarer methods are boxed, which keeps every request's future small.
    pub async fn dispatch(&self, mut request: Request, outlet: &Outlet) -> Outcome {
        // An upstream trusts what it finds under these names, so a client must not set them.
        for name in [protocol::OWNER, protocol::TASK_ID, protocol::ATTEMPT] {
            request.call.meta.remove(name);
        }
        match request.call.method.as_str() {
            "tasks/get" => tasks::get(&self.store, &request, outlet).await,
            method if protocol::is_call(method) => self.call(request, outlet).await,
            "tasks/update" => Box::pin(tasks::update(&self.store, &request)).await,
            "tasks/cancel" => Box::pin(tasks::cancel(&self.calls.runner, &request)).await,
            "server/discover" => {
                let mut result = discover::introduction(&self.upstream.identity());
                self.relay.stamp(&request, &mut result, None)?;
                Ok(result)
            }
            "subscriptions/listen" => Box::pin(self.subscriptions.listen(&request, outlet)).await,
            method if acts_on_connection(method) => Err(RpcError::method_not_found(method)),
            _ => Box::pin(self.relay(request, outlet)).await,
        }
    }

    async fn call(&self, mut request: Request, outlet: &Outlet) -> Outcome {
        if let Some(task_tools) = &self.task_tools
            && request.call.tool().is_some_and(|tool| task_tools::is_one(&tool))
        {
            return Box::pin(task_tools.call(&request, outlet)).await;
        }
        let mut result = self.calls.call(&mut request, outlet).await?;
        if request.call.method == "resources/read" {
            self.relay.stamp(&request, &mut result, None)?;
        }
        Ok(result)
    }

    async fn relay(&self, request: Request, outlet: &Outlet) -> Outcome {
        let task_tools = self.task_tools.as_ref().filter(|_| request.call.method == "tools/list");
        let Some(task_tools) = task_tools else { return self.relay.relay(request, outlet).await };
        let amendment = task_tools.amendment(&request);
        // The list now depends on who asks, so no cache may share it.
        let mut page = self.relay.private_page(request, outlet).await?;
        task_tools.amend(&mut page, amendment);
        Ok(page)
    }
}

/// Whether a method would act on the upstream's connection, which all owners share.
fn acts_on_connection(method: &str) -> bool {
    matches!(
        method,
        "initialize"
            | "ping"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe"
    ) || ["tasks/", "subscriptions/", "notifications/"]
        .iter()
        .any(|prefix| method.starts_with(prefix))
}
