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
//! A request flows one way. It comes in through `transport`, `auth` names its owner, and `client`
//! puts it in the current revision's form. `dispatch` answers it from the store, or passes it to
//! the `relay` or the task `runner`, which speak to `upstream`. `server` builds these parts and
//! gives each what it needs.

#![warn(missing_docs)]

pub mod auth;
mod budget;
mod client;
pub mod demo;
mod dispatch;
mod handles;
mod options;
mod probe;
mod relay;
mod request;
mod runner;
mod server;
mod setup;
mod shutdown;
mod store_errors;
pub mod telemetry;
mod tls;
mod tools;
mod transport;
mod upstream;
mod wire;

pub use self::options::{InProcess, Options, TaskMode, ToolOptions, Upstream};
pub use self::probe::Probe;
pub use self::server::{Error, Server, probe};
pub use setup::server_of;
