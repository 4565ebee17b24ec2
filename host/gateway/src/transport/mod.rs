//! How clients reach the gateway.

mod batch;
mod body;
mod endpoint;
mod health;
pub mod http;
pub mod stdio;

pub use self::health::Health;
