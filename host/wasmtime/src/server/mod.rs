//! A gateway that gives any MCP server durable tasks.

pub mod auth;
mod options;
pub mod telemetry;

pub use options::{Options, TaskMode, Upstream};

use tokio::net::TcpListener;

use crate::{Builder, Store};

/// Why a gateway could not start or serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The upstream could not be started or reached, or does not speak MCP.
    #[error("{0}")]
    Upstream(String),
    /// The store could not be opened.
    #[error(transparent)]
    Store(#[from] crate::Error),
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

/// Starts the upstream, asks what it is and stops it again.
pub async fn probe(_options: &Options) -> Result<Probe, Error> {
    Err(Error::Upstream("the gateway is not written yet".into()))
}

/// One node of a gateway. Clones share it.
#[derive(Clone)]
pub struct Server {
    store: Store,
    probe: Probe,
}

impl Server {
    /// Starts the upstream, opens the store and begins to take the service's waiting tasks.
    pub async fn start(_options: Options, _store: Builder) -> Result<Self, Error> {
        Err(Error::Upstream("the gateway is not written yet".into()))
    }

    /// The node's store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// What the upstream said when the gateway started.
    pub fn upstream(&self) -> &Probe {
        &self.probe
    }

    /// Serves one client on standard input and output, until that input ends or a shutdown does.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Serves HTTP until a shutdown ends.
    pub async fn serve_http<Guard>(
        &self,
        _listener: TcpListener,
        _guard: Guard,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Stops taking work, lets running tools finish for the grace period or until `hurry` ends,
    /// hands the rest over, closes the store and stops the upstream.
    pub async fn shutdown(&self, _hurry: impl Future<Output = ()>) {}
}
