//! The memory and the processor time that an instance may use.

use std::time::Duration;

use wasmtime::{ResourceLimiter, Trap, UpdateDeadline};

/// An instance gets its step limit once more for each of these in its memory, since the work of a
/// step grows with the payloads in it.
const MEMORY_PER_STEP_LIMIT: usize = 128 << 20;

/// Past these bounds an instance traps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub memory: usize,
    pub step: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { memory: usize::MAX, step: Duration::from_secs(3) }
    }
}

/// Holds one instance to its bounds.
pub(crate) struct Meter {
    bounds: Bounds,
    memory: usize,
    /// The thread's processor time at this step's first check. Most steps end before any.
    first_check: Option<Duration>,
}

impl Meter {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, memory: 0, first_check: None }
    }

    pub fn begin_step(&mut self) {
        self.first_check = None;
    }

    /// Time that the thread spends waiting for a processor does not count, so a starved instance is
    /// only slow.
    pub fn check_step(&mut self) -> wasmtime::Result<UpdateDeadline> {
        let now = processor_time();
        let limit =
            self.bounds.step.saturating_mul(1 + (self.memory / MEMORY_PER_STEP_LIMIT) as u32);
        if now - *self.first_check.get_or_insert(now) >= limit {
            return Err(Trap::Interrupt.into());
        }
        Ok(UpdateDeadline::Continue(1))
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let is_allowed = to <= self.bounds.memory;
        if is_allowed {
            self.memory = self.memory.max(to);
        }
        Ok(is_allowed)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}

#[cfg(unix)]
fn processor_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Elsewhere, the time that has passed stands in for it.
#[cfg(not(unix))]
fn processor_time() -> Duration {
    static START: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}

/// By default each instance reserves over 4 GiB of addresses, which spares it bounds checks. Under
/// `ulimit -v` it reserves little, and its memory moves as it grows.
pub(crate) fn fit_address_space(config: &mut wasmtime::Config) {
    #[cfg(unix)]
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        config.memory_reservation(0).memory_guard_size(64 << 10);
        config.memory_reservation_for_growth(32 << 20);
    }
}

#[cfg(all(test, unix))]
#[test]
fn a_step_may_wait_for_any_time_but_not_work_past_its_limit() {
    let step = Duration::from_millis(20);
    let mut meter = Meter::new(Bounds { step, ..Bounds::default() });
    meter.check_step().unwrap();
    std::thread::sleep(3 * step);
    meter.check_step().unwrap();

    meter.memory_growing(0, 2 * MEMORY_PER_STEP_LIMIT, None).unwrap();
    meter.begin_step();
    let began = processor_time();
    while meter.check_step().is_ok() {}
    assert!((3 * step..4 * step).contains(&(processor_time() - began)));
}
