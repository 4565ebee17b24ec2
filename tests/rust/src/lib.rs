//! What the test programs share.

pub mod bare_host;
pub mod schema;
