//! How the process's file descriptors are divided, so that clients cannot use up those that the
//! database and the upstream need.

use rustix::process::{Resource, getrlimit};

use crate::options::{Options, Upstream};

/// For the database's connections, the log, name lookups and the runtime.
const RESERVE: usize = 128;
/// An upstream process has two pipes and a handle, and its warden a pipe and a handle.
const PER_PROCESS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Descriptors {
    /// The most connections from clients.
    pub connections: usize,
    /// The most running calls, if each needs a connection to the upstream.
    calls: Option<usize>,
    /// Whether they allow one owner fewer running calls than the operator does.
    pub limits_owners: bool,
}

impl Descriptors {
    /// Divides the process's soft limit, and lowers the options' limits on running calls to fit it.
    pub fn fit(options: &mut Options) -> Self {
        let limit = getrlimit(Resource::Nofile).current.and_then(|it| it.try_into().ok());
        let processes = match options.upstream {
            Upstream::Http { .. } => None,
            Upstream::Command { .. } => Some(options.max_processes),
            Upstream::InProcess(_) => Some(0),
        };
        let mut descriptors = Self::divide(limit.unwrap_or(usize::MAX), processes);
        let calls = descriptors.calls.and_then(|calls| u32::try_from(calls.max(1)).ok());
        if let Some(calls) = calls.filter(|calls| *calls < options.max_running) {
            tracing::info!("the limit on open files (ulimit -n) lets {calls} calls run at once");
            options.max_running = calls;
            // One owner must not take every place.
            let share = calls - calls / 8;
            descriptors.limits_owners = share < options.max_running_per_owner;
            options.max_running_per_owner = options.max_running_per_owner.min(share);
        }
        descriptors
    }

    /// `processes` is the most that the upstream may have, or `None` if it is reached over HTTP.
    fn divide(limit: usize, processes: Option<usize>) -> Self {
        let reserve = RESERVE + PER_PROCESS * processes.unwrap_or(0);
        let rest = limit - reserve.min(limit / 2);
        if processes.is_some() {
            return Self { connections: rest, calls: None, limits_owners: false };
        }
        // The last third is for requests that are not tool calls, which need a connection too.
        Self { connections: rest / 3, calls: Some(rest / 3), limits_owners: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_leaves_a_reserve_and_room_for_clients() {
        for limit in (64..70_000).step_by(61).chain([usize::MAX]) {
            for processes in [None, Some(0), Some(64), Some(65_535)] {
                let Descriptors { connections, calls, .. } = Descriptors::divide(limit, processes);
                let most = connections + calls.map_or(0, |calls| calls + connections);
                assert!(limit - most >= RESERVE.min(limit / 2), "{limit} {processes:?}");
                assert!(connections >= limit / 7, "{limit} {processes:?}");
            }
        }
    }
}
