//! Everything the core needs from outside.

use crate::bindings::postgres::Statement;

/// A database, two clocks and randomness. No method blocks.
pub trait Platform {
    /// Starts a statement, whose end comes back through [`Instance::rows`](crate::Instance::rows).
    fn query(&self, statement: &Statement);

    /// Starts listening on a channel afresh.
    fn listen(&self, channel: &str);

    /// Milliseconds on a clock that never goes back.
    fn monotonic_ms(&self) -> u64;

    /// Microseconds since the Unix epoch. It orders ids and decides nothing.
    fn wall_micros(&self) -> u64;

    /// Bytes that are fit for cryptography.
    fn random(&self, length: usize) -> Vec<u8>;
}
