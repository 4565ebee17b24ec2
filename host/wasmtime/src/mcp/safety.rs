//! When a call is safe to repeat.

use std::sync::OnceLock;

use super::{RepeatSetting, Safety, rule};

impl Safety {
    /// Weighs a tool's `readOnlyHint` and `idempotentHint` against what its operator or author says.
    ///
    /// # Panics
    ///
    /// If the component cannot run on this machine at all.
    pub fn of(read_only: bool, idempotent: bool, setting: RepeatSetting) -> Self {
        // Every new task needs this, so the component is asked once for each combination.
        static KNOWN: [OnceLock<Safety>; 16] = [const { OnceLock::new() }; 16];
        let index = (setting as usize) << 2 | usize::from(read_only) << 1 | usize::from(idempotent);
        *KNOWN[index].get_or_init(|| {
            rule(|mcp, store| mcp.call_safety_of(store, read_only, idempotent, setting))
                .expect("weighing hints cannot trap")
        })
    }

    /// Whether a node that is closing may stop such a tool, and leave it to the next node.
    pub fn can_hand_over(self) -> bool {
        rule(|mcp, store| mcp.call_can_hand_over(store, self)).unwrap_or(false)
    }

    /// The value for [`NewTask::repeatable`](crate::NewTask::repeatable).
    pub fn is_repeatable(self) -> bool {
        self != Self::Never
    }
}
