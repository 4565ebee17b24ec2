//! Durable tasks for a server written on [`rmcp`].
//!
//! ```
//! use mcp_durable::Store;
//! use mcp_durable::rmcp::{Durable, TaskContext, TaskTool};
//! use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
//!
//! # struct MyServer;
//! # impl rmcp::ServerHandler for MyServer {}
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let url = std::env::var("TEST_DATABASE_URL")?;
//! let report = TaskTool::new("report", "Builds a report", |_: JsonObject, task: TaskContext| async move {
//!     task.set_message("counting").await?;
//!     Ok(CallToolResult::success(vec![ContentBlock::text("42")]))
//! });
//! let durable = Durable::builder(Store::connect(&url).await?, |_request| Ok("local".into()))
//!     .tool(report.repeatable())
//!     .start()
//!     .await?;
//! let server = durable.wrap(MyServer); // An `rmcp::ServerHandler`, for any transport.
//! # Ok(()) }
//! ```

mod context;
mod handler;
mod tasks;
mod tool;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::service::{RequestContext, RoleServer};

pub use self::context::{Outcome, TaskContext};
pub use self::handler::DurableServer;
pub use self::tool::TaskTool;
use crate::cache::{self, Policy};
use crate::handles::Handles;
use crate::{Error, ErrorKind, Result, Store};

type OwnerFn = dyn Fn(&RequestContext<RoleServer>) -> Result<String, ErrorData> + Send + Sync;

/// One node's task tools and cache policies. Clones share the node.
#[derive(Clone)]
pub struct Durable(Arc<DurableBuilder>);

/// Collects what a [`Durable`] serves. Every node of a service needs the same tools.
#[must_use]
pub struct DurableBuilder {
    store: Store,
    owner: Box<OwnerFn>,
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

    /// Begins to resume the service's parked tasks, and to rerun those of lost nodes.
    pub async fn start(self) -> Result<Durable> {
        if let Some(method) = self.policies.keys().find(|method| cache::preset(method).is_none()) {
            return Err(Error::new(ErrorKind::Invalid, format!("{method:?} is not cacheable")));
        }
        let mut runs = self.store.accept().await?;
        let durable = Durable(Arc::new(self));
        // Weak, so that the node closes when its last user has gone.
        let node = Arc::downgrade(&durable.0);
        tokio::spawn(async move {
            while let Some((run, node)) = runs.next().await.zip(node.upgrade()) {
                Durable(node).resume(run);
            }
        });
        Ok(durable)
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
        DurableBuilder { store, owner: Box::new(owner), tools, policies }
    }

    /// Adds the task tools, the `tasks/*` methods and the cache policies to a server. It is cheap,
    /// so call it for each server that a transport makes.
    pub fn wrap<S>(&self, server: S) -> DurableServer<S> {
        DurableServer { durable: self.clone(), server }
    }

    /// The caller of a request.
    pub fn owner(&self, request: &RequestContext<RoleServer>) -> Result<String, ErrorData> {
        (self.0.owner)(request)
    }

    /// The node. [`Store::close`] hands its running tasks over at once.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Handles that every node can read. Their errors convert to [`ErrorData`] with `?`.
    pub fn handles(&self) -> &Handles {
        self.0.store.handles()
    }
}
