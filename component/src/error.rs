//! Errors as WIT values.

pub use crate::bindings::types::{Error, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The same words for a missing task and a stranger's, so that neither can be told apart.
    pub(crate) fn not_found() -> Self {
        Self::new(ErrorKind::NotFound, "task not found")
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the store is closed")
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// It passes as the owner's tasks finish or are deleted, so the call is worth trying again.
    pub(crate) fn owner_at_limit(option: &str, limit: u64) -> Self {
        let message = format!("another task would put its owner past the limit {option} ({limit})");
        Self::new(ErrorKind::Overloaded, message)
    }

    /// `option` is the name to raise in the configuration.
    pub(crate) fn limit(what: &str, option: &str, limit: u64) -> Self {
        Self::new(ErrorKind::Limit, format!("{what} would pass the limit {option} ({limit})"))
    }
}
