//! What a handle is good for.

use std::time::Duration;

use crate::bindings::handle_types::Protection;
use crate::values::milliseconds;

/// How long a handle lasts, who may read it and how it is protected.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Terms<'a> {
    lifetime: Duration,
    pub(super) owner: Option<&'a str>,
    sealed: bool,
    single_use: bool,
}

impl<'a> Terms<'a> {
    /// A signed handle that anyone may read, any number of times, for at least a millisecond.
    /// Whoever holds it can see its purpose, owner and payload.
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, owner: None, sealed: false, single_use: false }
    }

    /// Binds it to one caller.
    pub fn owner(self, owner: impl Into<Option<&'a str>>) -> Self {
        Self { owner: owner.into(), ..self }
    }

    /// Encrypts its purpose, owner and payload.
    pub fn sealed(self) -> Self {
        Self { sealed: true, ..self }
    }

    /// Lets it be read once, across all nodes.
    pub fn single_use(self) -> Self {
        Self { single_use: true, ..self }
    }

    pub(super) fn protection(self) -> Protection {
        let Self { lifetime, sealed, single_use, .. } = self;
        Protection { lifetime_ms: milliseconds(lifetime), sealed, single_use }
    }
}
