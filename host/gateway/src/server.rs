//! One node: builds the gateway's parts, and stops them in order.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::auth::Guard;
use crate::budget::Budget;
use crate::client::{Edge, Limits};
use crate::dispatch::Dispatcher;
use crate::handles::Handles;
use crate::options::Options;
use crate::probe::Probe;
use crate::relay::Relay;
use crate::runner::Runner;
use crate::shutdown::Shutdown;
use crate::tools::Tools;
use crate::transport::{self, Health};
use crate::upstream::Supervisor;
use mcp_durable::{Builder, Store};

/// How long a shutdown waits for the database. After that the node's lease settles its tasks.
const HANDOVER: Duration = Duration::from_secs(5);

/// How long a shutdown waits for tasks that another node could run, in case they are nearly done.
const LINGER: Duration = Duration::from_secs(10);

/// Why a gateway could not start or serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The upstream could not be started or reached, or does not speak MCP.
    #[error("{0}")]
    Upstream(String),
    /// The store could not be opened.
    #[error(transparent)]
    Store(#[from] mcp_durable::Error),
    /// The listener or the standard streams failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Starts the upstream, asks what it is and stops it again.
pub async fn probe(options: &Options) -> Result<Probe, Error> {
    let budget = Arc::new(Budget::new(&mut options.clone()));
    let upstream = Supervisor::start(options.clone(), budget)
        .await
        .map_err(|cause| Error::Upstream(cause.to_string()))?;
    let probe = Probe::new(&upstream, options);
    upstream.stop().await;
    Ok(probe)
}

/// One node of a gateway. Clones share it, and it runs until it is [shut down](Self::shutdown).
#[derive(Clone)]
pub struct Server {
    edge: Arc<Edge>,
    runner: Arc<Runner>,
    store: Store,
    upstream: Arc<Supervisor>,
    probe: Arc<Probe>,
    shutdown: Shutdown,
    grace: Duration,
}

impl Server {
    /// Starts the upstream, opens the store and begins to take the service's waiting tasks.
    pub async fn start(mut options: Options, store: Builder) -> Result<Self, Error> {
        let budget = Arc::new(Budget::new(&mut options));
        let upstream = Supervisor::start(options.clone(), budget.clone())
            .await
            .map_err(|cause| Error::Upstream(cause.to_string()))?;
        let probe = Probe::new(&upstream, &options);
        let named = options.tool_modes.keys().chain(options.tools.keys());
        for tool in
            named.chain(&options.repeatable).chain(&options.not_repeatable).collect::<BTreeSet<_>>()
        {
            if !probe.tools.contains(tool) {
                tracing::warn!(
                    "an option names the tool {tool:?}, which the upstream does not list"
                );
            }
        }
        let store = store.service(&probe.service).configure(|config| {
            config.realm = Some(probe.realm.clone());
            config.former_service = Some(probe.former_service.clone());
            config.concurrency = options.concurrency;
            // A task that waits for a process should do so in the queue, where any node can take it.
            let processes = if options.isolate { options.max_processes } else { usize::MAX };
            config.max_running = Some(processes.min(options.max_running as usize) as u32);
            let limits =
                options.tools.iter().filter_map(|(name, it)| Some((name.clone(), it.concurrency?)));
            config.tool_concurrency = Some(limits.collect());
            config.max_request_bytes = Some(options.max_request_bytes as u64);
            config.max_result_bytes = Some(options.max_result_bytes as u64);
            config.max_queued_bytes = Some(options.max_queued_bytes as u64);
            config.max_running_per_owner = Some(options.max_running_per_owner);
            config.max_json_depth = Some(options.max_json_depth);
        });
        match store.open().await {
            Ok(store) => Ok(Self::assemble(&options, store, upstream, probe, budget)),
            Err(error) => {
                upstream.stop().await;
                Err(error.into())
            }
        }
    }

    /// Builds the parts from the upstream's end to the client's, each over those before it.
    fn assemble(
        options: &Options,
        store: Store,
        upstream: Arc<Supervisor>,
        probe: Probe,
        budget: Arc<Budget>,
    ) -> Self {
        let shutdown = Shutdown::default();
        let handles = Handles::new(&store, &probe);
        let tools = Arc::new(Tools::new(options, upstream.clone()));
        let runner = Runner::start(
            options,
            &probe.service,
            store.clone(),
            upstream.clone(),
            tools.clone(),
            budget.clone(),
            &shutdown,
        );
        let relay = Relay::new(upstream.clone(), handles.clone(), options.cache.clone());
        let dispatcher =
            Dispatcher::new(&store, &upstream, &handles, tools, relay, runner.clone(), &shutdown);
        let limits =
            Limits { request_bytes: options.max_request_bytes, json_depth: options.max_json_depth };
        let edge =
            Arc::new(Edge::new(dispatcher, &store, &upstream, handles, limits, budget, &shutdown));
        Self {
            edge,
            runner,
            store,
            upstream,
            probe: Arc::new(probe),
            shutdown,
            grace: options.grace,
        }
    }

    /// The node's store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// What the upstream said when the gateway started.
    pub fn upstream(&self) -> &Probe {
        &self.probe
    }

    /// Serves one client on standard input and output, until that input ends or a shutdown begins,
    /// and the replies still due have been written.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        Ok(transport::stdio::serve(&self.edge, &self.shutdown).await?)
    }

    /// Serves HTTP until a shutdown begins. The shutdown waits for the open connections.
    pub async fn serve_http(&self, listener: TcpListener, guard: Guard) -> Result<(), Error> {
        let health = Health::new(self.store.clone(), self.upstream.clone(), &self.shutdown);
        transport::http::serve(listener, guard, self.edge.clone(), health, &self.shutdown).await;
        Ok(())
    }

    /// Resolves when this node runs no task, and none is waiting for it. It hands nothing over.
    pub async fn finish_work(&self) {
        self.runner.finish_queue().await;
    }

    /// Turns unready and starts no more tasks, but keeps answering until the tools that cannot be
    /// repeated have ended. Then it hands the rest over, closes the store and stops the upstream.
    /// The grace period, or the end of `hurry`, cuts the wait short.
    pub async fn shutdown(&self, hurry: impl Future<Output = ()>) {
        let Shutdown { leaving, draining, stopping, unmovable, tracker } = &self.shutdown;
        leaving.cancel();
        unmovable.close();
        tracker.close();
        if !unmovable.is_empty() {
            tracing::info!(calls = unmovable.len(), "waiting for calls that cannot be repeated");
        }
        let finishing = async {
            _ = timeout(LINGER, self.runner.idle()).await;
            unmovable.wait().await;
            draining.cancel();
            tracker.wait().await;
            // One of the last requests may have become a task.
            unmovable.wait().await;
        };
        tokio::select! {
            _ = timeout(self.grace, finishing) => {}
            () = hurry => {}
        }
        if !unmovable.is_empty() {
            tracing::warn!(
                calls = unmovable.len(),
                "the wait was cut short, so running calls fail"
            );
        }
        draining.cancel();
        stopping.cancel();
        match timeout(HANDOVER, self.store.close()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("could not hand over this node's tasks: {error}"),
            Err(_) => tracing::warn!(
                "the database is not answering; other nodes will settle this node's tasks"
            ),
        }
        self.upstream.stop().await;
        // The last errors are on their way to clients.
        _ = timeout(Duration::from_millis(500), tracker.wait()).await;
    }
}
