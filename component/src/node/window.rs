//! Keeps taking quick while Postgres cannot clean the queue's indexes.
//!
//! As long as any transaction holds an old snapshot, as `pg_dump` does, every task that has left the
//! queue since stays in its indexes, and a look at the whole queue must visit them all. So when such a
//! look is slow, the next ones start at the oldest task that was still waiting. They can miss a task
//! whose write took long to commit, so another look at the whole queue always follows them.

/// A quicker look at the whole queue is not worth saving.
const SLOW_MS: u64 = 10;
/// After a slow look, the next waits this many times as long, within a limit.
const REST_FACTOR: u64 = 10;
const LONGEST_REST_MS: u64 = 5000;
/// A task is ready from the start of its write, and is seen only from the end.
const COMMIT_MS: u64 = 100;

#[derive(Clone, Copy, Default)]
pub struct Window {
    /// By the database's clock.
    oldest_ready_at: u64,
    /// By the node's.
    whole_look_at: u64,
}

impl Window {
    /// Where a look that starts now should begin. None is the whole queue.
    pub fn since(&self, now: u64) -> Option<u64> {
        (now < self.whole_look_at).then(|| self.oldest_ready_at.saturating_sub(COMMIT_MS))
    }

    /// Notes a look and what it found. If it was partial, gives the time for a whole one.
    pub fn looked(&mut self, began: u64, ended: u64, oldest_ready_at: u64) -> Option<u64> {
        self.oldest_ready_at = oldest_ready_at;
        if self.since(began).is_some() {
            return Some(self.whole_look_at);
        }
        if ended - began >= SLOW_MS {
            self.whole_look_at = ended + ((ended - began) * REST_FACTOR).min(LONGEST_REST_MS);
        }
        None
    }
}

#[test]
fn only_a_slow_look_narrows_the_next_ones_and_a_whole_one_follows_them() {
    let mut window = Window::default();
    assert_eq!((window.looked(0, 2, 7000), window.since(3)), (None, None));
    assert_eq!((window.looked(10, 60, 7100), window.since(61)), (None, Some(7000)));
    assert_eq!((window.looked(61, 63, 7300), window.since(64)), (Some(560), Some(7200)));
    assert_eq!(window.since(560), None);
}
