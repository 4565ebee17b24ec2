//! A gateway that gives any MCP server durable tasks.
//!
//! ```no_run
//! use mcp_durable::Builder;
//! use mcp_durable_gateway::{Options, Server, Upstream};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let upstream = Upstream::Command { program: "my-server".into(), args: Vec::new() };
//! let server = Server::start(Options::new(upstream), Builder::url("postgres:///tasks")?).await?;
//! server.serve_stdio().await?;
//! server.shutdown(std::future::pending()).await;
//! # Ok(()) }
//! ```
//!
//! A message comes in through `transport`, is read as a request of the current revision by
//! `client`, and is answered by one of `methods`: from the store, or from `upstream`. A call that
//! has become a task goes on in `work`.

#![warn(missing_docs)]

pub mod auth;
mod client;
mod demo;
mod gateway;
mod methods;
mod options;
pub mod telemetry;
mod transport;
mod upstream;
mod wire;
mod work;

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use self::gateway::Gateway;
pub use self::options::{Options, TaskMode, Upstream};
use self::upstream::Supervisor;
use mcp_durable::{Builder, Store};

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

/// What an upstream says about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probe {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The revision of MCP that the gateway speaks to it.
    pub revision: String,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// The service that a gateway with these options belongs to.
    pub service: String,
}

impl Probe {
    fn new(upstream: &Supervisor, options: &Options) -> Self {
        let identity = upstream.identity();
        let text = |name| identity.info.string(name).unwrap_or_default().into_owned();
        let name = text("name");
        let service = options.service.clone().unwrap_or_else(|| service(&name, &options.upstream));
        let (revision, tools) = (identity.revision.into(), upstream.catalog().names());
        Self { name, version: text("version"), revision, tools, service }
    }
}

/// The default service, which tells apart servers that report the same name.
fn service(name: &str, upstream: &Upstream) -> String {
    let digest = match upstream {
        Upstream::Command { program, args } => {
            let words = [program].into_iter().chain(args).map(|word| word.as_encoded_bytes());
            Sha256::digest(words.collect::<Vec<_>>().join(&0))
        }
        Upstream::Http { url, .. } => Sha256::digest(url.as_str()),
        Upstream::Demo => Sha256::digest(""),
    };
    let name: String = name.chars().filter(char::is_ascii_graphic).take(48).collect();
    digest[..6].iter().fold(name + "-", |service, byte| format!("{service}{byte:02x}"))
}

/// Starts the upstream, asks what it is and stops it again.
pub async fn probe(options: &Options) -> Result<Probe, Error> {
    let upstream = Supervisor::start(options.clone()).await.map_err(Error::Upstream)?;
    let probe = Probe::new(&upstream, options);
    upstream.stop().await;
    Ok(probe)
}

/// One node of a gateway. Clones share it, and it runs until it is [shut down](Self::shutdown).
#[derive(Clone)]
pub struct Server(Arc<Gateway>);

impl Server {
    /// Starts the upstream, opens the store and begins to take the service's waiting tasks.
    pub async fn start(options: Options, store: Builder) -> Result<Self, Error> {
        let upstream = Supervisor::start(options.clone()).await.map_err(Error::Upstream)?;
        let probe = Probe::new(&upstream, &options);
        for tool in options.tool_modes.keys().chain(&options.repeatable) {
            if !probe.tools.contains(tool) {
                tracing::warn!(
                    "an option names the tool {tool:?}, which the upstream does not list"
                );
            }
        }
        let store = store.service(&probe.service).configure(|config| {
            config.max_request_bytes = Some(options.max_request_bytes as u64);
            config.max_result_bytes = Some(options.max_result_bytes as u64);
            config.max_json_depth = Some(options.max_json_depth);
        });
        match store.open().await {
            Ok(store) => Ok(Self(Gateway::start(options, store, upstream, probe))),
            Err(error) => {
                upstream.stop().await;
                Err(error.into())
            }
        }
    }

    /// The node's store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// What the upstream said when the gateway started.
    pub fn upstream(&self) -> &Probe {
        &self.0.probe
    }

    /// Serves one client on standard input and output, until that input ends or a shutdown begins.
    /// The shutdown waits for the replies still to come.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        Ok(transport::stdio::serve(&self.0).await?)
    }

    /// Serves HTTP until a shutdown begins. The shutdown waits for the open connections.
    pub async fn serve_http(&self, listener: TcpListener, guard: auth::Guard) -> Result<(), Error> {
        transport::http::serve(self.0.clone(), listener, guard).await;
        Ok(())
    }

    /// Stops taking work, lets running tools finish for the grace period or until `hurry` ends,
    /// hands the rest over, closes the store and stops the upstream.
    pub async fn shutdown(&self, hurry: impl Future<Output = ()>) {
        self.0.shutdown(hurry).await;
    }
}
