//! One node's task tools: setting them up, and closing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::service::{RequestContext, RoleServer};

use super::runner::Runner;
use super::tool::TaskTool;
use crate::cache::{self, Policy};
use crate::handles::Handles;
use crate::{Error, ErrorKind, Result, Store};

type OwnerFn = dyn Fn(&RequestContext<RoleServer>) -> Result<String, ErrorData> + Send + Sync;

/// One node's task tools and cache policies. Clones share the node.
#[derive(Clone)]
pub struct Durable {
    pub(super) runner: Arc<Runner>,
    pub(super) policies: Arc<BTreeMap<String, Policy>>,
    owner: Arc<OwnerFn>,
}

/// Collects what a [`Durable`] serves. A node takes only the tasks of tools that it has.
#[must_use]
pub struct DurableBuilder {
    store: Store,
    owner: Arc<OwnerFn>,
    tools: BTreeMap<String, TaskTool>,
    policies: BTreeMap<String, Policy>,
}

impl DurableBuilder {
    /// Adds a tool that runs as a task. It takes the place of any other of that name.
    pub fn tool(mut self, tool: TaskTool) -> Self {
        self.tools.insert(tool.definition.name.to_string(), tool);
        self
    }

    /// Picks the cache policy of a method, such as its [`cache::preset`]. A hint that the wrapped
    /// server sets is never widened.
    pub fn cache(mut self, method: impl Into<String>, policy: Policy) -> Self {
        self.policies.insert(method.into(), policy);
        self
    }

    /// Begins to take the service's tasks that wait for a node. On a passive store it only stores
    /// and serves tasks, which other nodes run.
    pub async fn start(self) -> Result<Durable> {
        if let Some(method) = self.policies.keys().find(|method| cache::preset(method).is_none()) {
            return Err(Error::new(ErrorKind::Invalid, format!("{method:?} is not cacheable")));
        }
        let runner = Runner::start(self.store, self.tools).await?;
        Ok(Durable { runner, policies: Arc::new(self.policies), owner: self.owner })
    }
}

impl Durable {
    /// `owner` names the caller of a request, from something that your authentication has checked.
    /// Use a name that outlasts a token, such as issuer and subject.
    pub fn builder(
        store: Store,
        owner: impl Fn(&RequestContext<RoleServer>) -> Result<String, ErrorData> + Send + Sync + 'static,
    ) -> DurableBuilder {
        let (tools, policies) = Default::default();
        DurableBuilder { store, owner: Arc::new(owner), tools, policies }
    }

    /// The caller of a request.
    pub fn owner(&self, request: &RequestContext<RoleServer>) -> Result<String, ErrorData> {
        (self.owner)(request)
    }

    /// Stops taking tasks, lets running tools finish or move to another node, then closes the store.
    /// With a `grace`, whatever still runs after that long is treated as if this node had died.
    pub async fn close(&self, grace: Option<Duration>) -> Result<()> {
        self.runner.close(grace).await
    }

    /// The node.
    pub fn store(&self) -> &Store {
        &self.runner.store
    }

    /// Handles that every node can read. Their errors convert to [`ErrorData`] with `?`.
    pub fn handles(&self) -> &Handles {
        self.runner.store.handles()
    }
}
