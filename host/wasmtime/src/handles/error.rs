//! Why there is no handle, or no payload.

use crate::bindings::handle_types::Refusal;
use crate::{Error, ErrorKind};

/// Why a handle could not be minted or read. Every case but [`Store`](Self::Store) is about the
/// handle that a client sent, and its text is fit to send back with error -32602.
#[derive(Debug, thiserror::Error)]
pub enum HandleError {
    /// The text is not a handle.
    #[error("the handle is malformed")]
    Malformed,
    /// It was edited, or minted with a key that this node does not have.
    #[error("the handle is not authentic")]
    NotAuthentic,
    /// It was minted for another purpose.
    #[error("the handle was made for another purpose")]
    WrongPurpose,
    /// It is bound to another owner.
    #[error("the handle belongs to another owner")]
    WrongOwner,
    /// Its lifetime has passed.
    #[error("the handle has expired")]
    Expired,
    /// It is single-use, and has been read before.
    #[error("the handle has already been used")]
    Used,
    /// The value could not be written as JSON, or its type has changed since it was minted.
    #[error("the handle's payload does not fit its type")]
    Payload(#[from] serde_json::Error),
    /// The terms are invalid, the handle would pass the size limit, or the database failed.
    #[error(transparent)]
    Store(#[from] Error),
}

impl From<Refusal> for HandleError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Malformed => Self::Malformed,
            Refusal::NotAuthentic => Self::NotAuthentic,
            Refusal::WrongPurpose => Self::WrongPurpose,
            Refusal::WrongOwner => Self::WrongOwner,
            Refusal::Expired => Self::Expired,
            Refusal::Used => Self::Used,
            Refusal::Invalid(cause) => Error::new(ErrorKind::Invalid, cause).into(),
            Refusal::TooLong(limit) => {
                let message = format!("the handle would pass max-handle-bytes ({limit})");
                Error::new(ErrorKind::Limit, message).into()
            }
            Refusal::NeedsKeys(_) => Error::new(ErrorKind::Internal, "no keys were loaded").into(),
        }
    }
}
