//! How clients reach the gateway.

mod body;
mod endpoint;
pub mod http;
pub mod stdio;
