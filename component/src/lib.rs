//! The logic of mcp-durable. It builds as a WebAssembly component, and natively for simulation.
//!
//! An [`Instance`] turns each call into a future on a local executor. The futures reach the outside
//! only through a [`Platform`], and make progress only when the host delivers rows, a notification
//! or a tick.

#![warn(missing_docs)]

pub mod bindings;
pub mod cache;
mod call;
mod database;
mod error;
mod handles;
mod id;
mod instance;
mod json;
pub mod mcp;
mod node;
mod object;
mod platform;
pub mod recovery;
mod runtime;
mod schema;
mod settings;
mod tasks;
pub mod trace;
#[cfg(target_family = "wasm")]
mod worlds;

pub use handles::Codec;
pub use id::Ids;
pub use instance::Instance;
pub use node::hint::Hint;
pub use platform::Platform;
pub use schema::{index_sql, schema_sql, session_sql};
