//! Which tools crash the upstream, and so must run in a process of their own.
//!
//! One crash proves little, since a process can be killed from outside. A tool that was running in
//! two is kept apart. If it was never the only call in the process it may have been a bystander
//! each time, so its first reply clears it.

use std::collections::HashMap;
use std::sync::{RwLock, RwLockWriteGuard};
use std::time::{Duration, Instant};

/// How long a crash counts against a tool.
const MEMORY: Duration = Duration::from_secs(600);
const STRIKES: u32 = 2;

struct Record {
    strikes: u32,
    /// Whether a process died with no other call in it.
    crashed_alone: bool,
    /// Which process died last, since several calls of one tool are lost together.
    process: u64,
    at: Instant,
}

#[derive(Default)]
pub struct Crashes(RwLock<HashMap<String, Record>>);

impl Crashes {
    fn records(&self) -> RwLockWriteGuard<'_, HashMap<String, Record>> {
        self.0.write().expect("no writer panics")
    }

    pub fn is_kept_apart(&self, tool: &str, now: Instant) -> bool {
        let records = self.0.read().expect("no writer panics");
        records.get(tool).is_some_and(|it| it.strikes >= STRIKES && now < it.at + MEMORY)
    }

    /// A call of the tool was lost in a process that had this many calls.
    pub fn record(&self, tool: &str, process: u64, calls: usize, now: Instant) {
        let mut records = self.records();
        records.retain(|_, record| now < record.at + MEMORY);
        let fresh = Record { strikes: 1, crashed_alone: false, process, at: now };
        let record = records.entry(tool.into()).or_insert(fresh);
        let is_new = std::mem::replace(&mut record.process, process) != process;
        record.strikes += u32::from(is_new);
        record.crashed_alone |= calls == 1;
        record.at = now;
        if is_new && record.strikes == STRIKES {
            tracing::warn!("the upstream has died twice during {tool:.100?}, which now runs apart");
        }
    }

    /// A call of the tool had a process to itself, and was answered.
    pub fn acquit(&self, tool: &str) {
        let mut records = self.records();
        if records.get(tool).is_some_and(|record| !record.crashed_alone) {
            records.remove(tool);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_culprit_stays_apart_for_a_while_and_a_bystander_until_its_first_reply() {
        let (crashes, now) = (Crashes::default(), Instant::now());
        for tool in ["culprit", "bystander", "bystander"] {
            crashes.record(tool, 1, 3, now);
            assert!(!crashes.is_kept_apart(tool, now));
        }
        crashes.record("bystander", 2, 2, now);
        crashes.record("culprit", 3, 1, now);
        assert!(crashes.is_kept_apart("bystander", now));
        for (tool, stays) in [("culprit", true), ("bystander", false)] {
            crashes.acquit(tool);
            assert_eq!(crashes.is_kept_apart(tool, now), stays);
        }
        assert!(!crashes.is_kept_apart("culprit", now + MEMORY));
    }
}
