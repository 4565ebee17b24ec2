//! Writes to one task take turns. One statement can update a row only once, and callers expect
//! their writes to apply in the order given.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::call::Call;
use crate::database::Retry;
use crate::error::Result;
use crate::id::TaskId;
use crate::runtime::Bell;

/// For each task being written, those who wait behind the writer.
#[derive(Default)]
pub struct Turns(RefCell<FxHashMap<TaskId, VecDeque<Rc<Bell>>>>);

/// A place in a task's line, given up on drop.
pub struct Turn<'a> {
    turns: &'a Turns,
    task: TaskId,
    /// Rings when the turn comes. None if the line was empty.
    bell: Option<Rc<Bell>>,
}

/// Long enough for an ordinary commit.
const READ_WAIT_MS: u64 = 50;

impl Call {
    /// Waits briefly for this node's writes to a task. A read that overtook them would only send its
    /// client away to poll again.
    pub async fn after_writes(&self, task: TaskId) {
        if self.node.turns.0.borrow().contains_key(&task) {
            Box::pin(self.node.runtime.timeout(READ_WAIT_MS, self.turn(task))).await;
        }
    }

    pub async fn turn(&self, task: TaskId) -> Result<Turn<'_>> {
        let node = &*self.node;
        let turn = node.turns.join(task);
        let Some(bell) = turn.bell.clone() else { return Ok(turn) };
        // The writer ahead may wait out an outage or a lock, which this caller must hear about.
        let patience_ms = node.settings.patience_ms.max(100);
        while Box::pin(node.runtime.timeout(patience_ms, bell.wait())).await.is_none() {
            if self.retry != Retry::Forever {
                node.database.check_writable(task)?;
            }
        }
        Ok(turn)
    }
}

impl Turns {
    fn join(&self, task: TaskId) -> Turn<'_> {
        let bell = match self.0.borrow_mut().entry(task) {
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                None
            }
            Entry::Occupied(mut line) => {
                let bell = Rc::<Bell>::default();
                line.get_mut().push_back(bell.clone());
                Some(bell)
            }
        };
        Turn { turns: self, task, bell }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turns = self.turns.0.borrow_mut();
        let Entry::Occupied(mut entry) = turns.entry(self.task) else { return };
        let line = entry.get_mut();
        // Whoever has the turn has left the line, so nothing else refers to their bell. That saves
        // searching a long line in the usual case.
        if let Some(bell) = self.bell.as_ref().filter(|bell| Rc::strong_count(bell) > 1)
            && let Some(place) = line.iter().position(|other| Rc::ptr_eq(other, bell))
        {
            line.remove(place);
        } else if let Some(next) = line.pop_front() {
            next.ring();
        } else {
            entry.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn task(number: usize) -> TaskId {
        TaskId::parse(&format!("{number:037}")).unwrap()
    }

    fn has_come(turn: &Turn) -> bool {
        let Some(bell) = &turn.bell else { return true };
        // Waiting uses the ring up, so it is put back.
        bell.wait().now_or_never().map(|()| bell.ring()).is_some()
    }

    #[test]
    fn one_who_leaves_the_line_gives_nobody_the_turn() {
        let turns = Turns::default();
        let [first, second, third] = [1, 1, 1].map(|number| turns.join(task(number)));
        drop(second);
        assert!(!has_come(&third));
        drop(first);
        assert!(has_come(&third));
    }

    #[test]
    fn only_the_oldest_writer_of_each_task_has_the_turn_whoever_leaves() {
        let (turns, mut random) = (Turns::default(), fastrand::Rng::with_seed(7));
        let mut lines: [Vec<Turn>; 3] = Default::default();
        for _ in 0..5000 {
            let number = random.usize(..lines.len());
            let line = &mut lines[number];
            match random.usize(..line.len() + 4) {
                place if place < line.len() => drop(line.remove(place)),
                _ => line.push(turns.join(task(number))),
            }
            for line in &lines {
                assert!(line.iter().enumerate().all(|(place, it)| has_come(it) == (place == 0)));
            }
        }
        drop(lines);
        assert!(turns.0.borrow().is_empty());
    }
}
