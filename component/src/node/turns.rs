//! Writes to one task take turns. One statement can update a row only once, and callers expect
//! their writes to apply in the order given.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Node;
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
    node: &'a Node,
    task: TaskId,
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
        let bell = match node.turns.0.borrow_mut().entry(task) {
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                return Ok(Turn { node, task, bell: None });
            }
            Entry::Occupied(mut line) => {
                let bell = Rc::<Bell>::default();
                line.get_mut().push_back(bell.clone());
                bell
            }
        };
        let turn = Turn { node, task, bell: Some(bell.clone()) };
        // The writer ahead may wait out an outage, which this caller must hear about.
        let patience_ms = node.settings.patience_ms.max(100);
        while Box::pin(node.runtime.timeout(patience_ms, bell.wait())).await.is_none() {
            if self.retry != Retry::Forever {
                node.database.check_reachable()?;
            }
        }
        Ok(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turns = self.node.turns.0.borrow_mut();
        let Entry::Occupied(mut entry) = turns.entry(self.task) else { return };
        let line = entry.get_mut();
        // Whoever has the turn is no longer in the line, which then holds no count of their bell.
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
