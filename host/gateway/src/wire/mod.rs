//! MCP as it travels, for both sides of the gateway.

mod error;
pub mod headers;
mod json;
pub mod lines;
pub mod message;
pub mod protocol;

pub use error::RpcError;
pub use json::{Json, Object, nests_deeper};
pub use message::Message;

/// How a request ended.
pub type Outcome = Result<Object, RpcError>;
