//! Durable, owner-isolated MCP tasks on Postgres.
//!
//! A [`Store`] is one node. It runs the mcp-durable WebAssembly component, which holds every task
//! rule, and gives it a connection pool and a `LISTEN` connection.
//!
//! ```
//! use mcp_durable::{Answer, NewTask, Question, Status, Store};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let url = std::env::var("TEST_DATABASE_URL")?;
//! let store = Store::connect(&url).await?;
//!
//! // The task is committed before `create` returns.
//! let created = store.create("ada", NewTask::new("greet", r#"{"name":"greet"}"#)).await?;
//! let (id, worker) = (created.task.id, created.worker.expect("a new task has a worker"));
//! let tool = tokio::spawn(async move {
//!     let question = Question::new("name", r#"{"method":"elicitation/create"}"#);
//!     let answers = worker.ask(vec![question]).await?;
//!     worker.complete(format!(r#"{{"greeted":{}}}"#, answers[0].response)).await
//! });
//!
//! // The owner's side may run on any node.
//! let mut changes = store.watch("ada", &id);
//! while let Some(task) = changes.next().await? {
//!     if task.status == Status::InputRequired {
//!         store.answer("ada", &id, vec![Answer::new("name", r#""Ada""#)]).await?;
//!     }
//! }
//! tool.await??;
//! assert_eq!(store.get("ada", &id).await?.outcome.as_deref(), Some(r#"{"greeted":"Ada"}"#));
//! assert!(store.get("someone else", &id).await.is_err());
//! store.close().await?;
//! # Ok(()) }
//! ```
//!
//! The feature `rmcp` adds durable tasks for servers written on that SDK. The gateway is the crate
//! `mcp-durable-gateway`.

#![warn(missing_docs)]

mod bindings;
mod bounds;
mod builder;
pub mod cache;
mod driver;
mod error;
pub mod handles;
mod instance;
pub mod mcp;
pub mod observer;
mod operator;
pub mod postgres;
#[cfg(feature = "rmcp")]
pub mod rmcp;
mod spares;
mod store;
pub mod trace;
mod values;
mod worker;

pub use bindings::calls::StopReason;
pub use bindings::settings::Config;
pub use bindings::types::{
    Answer, Backlog, Cause, Claim, Counts, Detail, Ended, Erased, ErrorKind, Exchange, Filter,
    NewTask, NodeInfo, Page, Question, Start, Status, Summary, Task, TaskStep, Ttl,
};
pub use builder::Builder;
pub use error::{Error, Result};
pub use operator::Operator;
pub use store::{Changes, Created, Fetched, Store};
pub use worker::{Run, Runs, Worker};

/// Runs the manual's examples as tests.
#[cfg(all(doctest, feature = "rmcp"))]
#[doc = include_str!("../../../docs/caching-and-tracing.md")]
#[doc = include_str!("../../../docs/embedding.md")]
#[doc = include_str!("../../../docs/handles.md")]
mod manual {}
