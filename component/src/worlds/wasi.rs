//! The clocks and randomness of both worlds.

use crate::bindings::wasi::clocks::{monotonic_clock, wall_clock};
pub use crate::bindings::wasi::random::random::get_random_bytes as random;

pub fn monotonic_ms() -> u64 {
    monotonic_clock::now() / 1_000_000
}

pub fn wall_micros() -> u64 {
    let now = wall_clock::now();
    now.seconds * 1_000_000 + u64::from(now.nanoseconds / 1000)
}
