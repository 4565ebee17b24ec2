//! When a call is safe to repeat.

use crate::bindings::mcp::{CannotRun, RepeatSetting, Safety};

/// An idempotent call that is repeated later than this could overwrite newer work.
const IDEMPOTENT_WINDOW_MS: u64 = 60_000;

/// Weighs a tool's hints against what its operator or author says.
pub fn safety_of(read_only: bool, idempotent: bool, setting: RepeatSetting) -> Safety {
    match setting {
        RepeatSetting::NotRepeatable => Safety::Never,
        RepeatSetting::Resumable => Safety::Resumable,
        _ if read_only => Safety::ReadOnly,
        RepeatSetting::Repeatable => Safety::Repeatable,
        RepeatSetting::ByHints if idempotent => Safety::Idempotent,
        RepeatSetting::ByHints => Safety::Never,
    }
}

/// Whether an earlier answer still stands when the call starts over. For a tool that changes things
/// it does not: the same words may now approve something else.
pub fn keeps_answers(safety: Safety) -> bool {
    matches!(safety, Safety::ReadOnly | Safety::Resumable)
}

/// Whether a closing node may stop the tool. The next node may be a long time coming.
pub fn can_hand_over(safety: Safety) -> bool {
    check_rerun(safety, u64::MAX).is_ok()
}

/// Refuses to repeat work that was lost this long ago, unless that is safe.
pub fn check_rerun(safety: Safety, lost_ms: u64) -> Result<(), CannotRun> {
    let cause = match safety {
        Safety::Never => "its tool is no longer declared safe to repeat".into(),
        Safety::Idempotent if lost_ms > IDEMPOTENT_WINDOW_MS => format!(
            "it was lost {} s ago, and a tool that is only idempotent is run again within a minute, \
             since later it could overwrite newer work",
            lost_ms / 1000
        ),
        _ => return Ok(()),
    };
    Err(CannotRun::NotSafe(cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_overrules_the_hints_and_only_an_idempotent_tool_runs_out_of_time() {
        use RepeatSetting::*;
        // Whether it is run again after a minute and after a day, and whether it keeps its answers.
        for (read_only, idempotent, setting, expected) in [
            (false, false, ByHints, (false, false, false)),
            (false, true, ByHints, (true, false, false)),
            (true, true, ByHints, (true, true, true)),
            (false, true, Repeatable, (true, true, false)),
            (true, false, Repeatable, (true, true, true)),
            (true, true, NotRepeatable, (false, false, false)),
            (false, false, Resumable, (true, true, true)),
        ] {
            let safety = safety_of(read_only, idempotent, setting);
            let reruns = |lost_ms| check_rerun(safety, lost_ms).is_ok();
            assert_eq!((reruns(60_000), reruns(86_400_000), keeps_answers(safety)), expected);
        }
    }
}
