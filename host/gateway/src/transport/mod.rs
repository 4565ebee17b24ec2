//! How clients reach the gateway.

mod batch;
mod body;
mod connections;
mod endpoint;
mod health;
pub mod http;
mod socket;
pub mod stdio;
mod upload;

pub use self::health::Health;
