//! What to do when a statement fails.

use crate::bindings::sql::DatabaseError;
use crate::error::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    /// It lost a race and was rolled back.
    Contention,
    /// It gave up waiting for a lock, and was rolled back.
    Lock,
    /// The database is out of reach. The statement may have committed.
    Outage,
    /// Something in the parameters is at fault.
    Data,
    /// Anything else, such as missing rights.
    Refusal,
}

impl Failure {
    pub fn of(error: &DatabaseError) -> Self {
        let Some(code) = error.sqlstate.as_deref() else { return Self::Outage };
        match (code, code.get(..2).unwrap_or_default()) {
            ("40001" | "40P01", _) => Self::Contention,
            ("55P03", _) => Self::Lock,
            // 25006 is a primary that has turned read-only.
            ("25006" | "40003", _) | (_, "08" | "53" | "57" | "58") => Self::Outage,
            (_, "22" | "23" | "54") => Self::Data,
            _ => Self::Refusal,
        }
    }

    pub fn error(self, error: &DatabaseError) -> Error {
        let code =
            error.sqlstate.as_ref().map_or(String::new(), |code| format!(" (SQLSTATE {code})"));
        let (kind, lead) = match self {
            Self::Contention | Self::Lock | Self::Outage => {
                (ErrorKind::Unavailable, "the database is unavailable")
            }
            // Clients see this kind of error, so it leaves out the database's own words.
            Self::Data => return Error::invalid(format!("the database cannot store this{code}")),
            Self::Refusal => (ErrorKind::Database, "the database refused"),
        };
        Error::new(kind, format!("{lead}: {}{code}", error.message))
    }
}

/// How long to keep trying.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// One try, for work that its caller repeats in its own way.
    Never,
    /// The configured time, from the first failure.
    UntilDeadline,
    /// Until it works, for what would otherwise be lost.
    Forever,
}

/// The failures that one piece of work has met.
pub struct Tries {
    retry: Retry,
    first_failure: Option<u64>,
}

impl Tries {
    pub fn new(retry: Retry) -> Self {
        Self { retry, first_failure: None }
    }

    /// Records a failure, and says whether to try again.
    pub fn should_retry(&mut self, failure: Failure, now: u64, patience_ms: u64) -> bool {
        match (self.retry, failure) {
            (Retry::Never, _) | (_, Failure::Data) | (Retry::UntilDeadline, Failure::Refusal) => {
                false
            }
            (Retry::Forever, _) | (_, Failure::Contention) => true,
            (Retry::UntilDeadline, Failure::Lock | Failure::Outage) => {
                now - *self.first_failure.get_or_insert(now) < patience_ms
            }
        }
    }
}

/// Pauses that start at nothing, since a lost connection is usually mended by the next one.
#[derive(Default)]
pub struct Backoff(u64);

impl Backoff {
    pub fn next_ms(&mut self, longest: u64) -> u64 {
        let pause = self.0;
        self.0 = (pause * 2).clamp(10, longest);
        pause.min(longest)
    }
}
