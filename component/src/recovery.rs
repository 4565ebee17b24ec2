//! What a host does after a trap or a database error. `wit/tasks.wit` describes each function.

/// A call that has been blamed for this many traps is not replayed again.
const MAX_TRAPS: u32 = 3;

/// A read is small going in, but may bring back anything, so it counts as this many bytes.
const READ_WEIGHT: u64 = 1 << 16;

/// A call's operation, its size in bytes and the traps that it has been blamed for.
pub type Suspect<'a> = (&'a str, u64, u32);

/// The place of the call to blame, and whether to replay it. Most traps come from running out of
/// memory, so the call that needs the most is the likeliest cause.
pub fn blame<'a>(calls: impl IntoIterator<Item = Suspect<'a>>) -> Option<(usize, bool)> {
    let weight = |(operation, bytes, _): &Suspect| {
        let is_read =
            ["get", "fetch", "show"].iter().any(|read| operation.eq_ignore_ascii_case(read));
        if is_read { READ_WEIGHT } else { *bytes }
    };
    let (place, (_, _, traps)) = calls.into_iter().enumerate().max_by_key(|(_, it)| weight(it))?;
    Some((place, traps + 1 < MAX_TRAPS))
}

/// Whether the connection has gone silent, has been ended by the server (classes 08 and 57P), or
/// leads to a server that has turned read-only (25006).
pub fn ends_connection(sqlstate: Option<&str>) -> bool {
    sqlstate.is_none_or(|code| code == "25006" || code.starts_with("08") || code.starts_with("57P"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heaviest_call_is_blamed_and_dropped_at_its_third_trap() {
        assert_eq!(blame([]), None);
        assert_eq!(blame([("create", 900, 0), ("Get", 40, 1), ("cancel", 40, 2)]), Some((1, true)));
        assert_eq!(blame([("complete", 1 << 20, 2), ("get", 40, 0)]), Some((0, false)));
    }

    #[test]
    fn a_refused_or_cancelled_statement_leaves_its_connection_usable() {
        for code in [None, Some("08006"), Some("57P01"), Some("25006")] {
            assert!(ends_connection(code), "{code:?}");
        }
        for code in ["57014", "55P03", "42501", "40001"] {
            assert!(!ends_connection(Some(code)), "{code}");
        }
    }
}
