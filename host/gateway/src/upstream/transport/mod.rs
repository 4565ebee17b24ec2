//! The ways that messages travel. Each writes a peer's queue, and feeds its inbox.

mod cookies;
pub mod endpoint;
mod events;
pub mod http_client;
pub mod http_sse;
pub mod in_process;
pub mod process;
pub mod session;
pub mod streamable;
