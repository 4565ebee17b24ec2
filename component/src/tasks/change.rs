//! Sends a write, and tells whoever needs to know of it.

use std::rc::Rc;

use crate::call::Call;
use crate::database::{Columns, Lane, Served};
use crate::error::Result;
use crate::id::TaskId;
use crate::node::Node;
use crate::node::hint::Hint;

pub enum Write {
    /// The task now has this version.
    Applied(u64),
    /// With `doubt`, the cause may be an earlier try that committed unseen.
    Refused { doubt: bool },
}

impl Call {
    pub async fn write(
        &self,
        lane: Lane,
        task: TaskId,
        bytes: usize,
        write: impl Fn(&mut Columns) + 'static,
    ) -> Result<Write> {
        let served = self.batch(lane, task, bytes, write).await;
        self.spread(lane, task, served)
    }

    fn spread(&self, lane: Lane, task: TaskId, served: Result<Served>) -> Result<Write> {
        let node = &self.node;
        let Ok(Served { row: Some(mut row), .. }) = served else {
            let doubt = self.replay || served.as_ref().map_or(true, |served| served.doubt);
            if doubt {
                // What the write did is unknown, so tell everyone.
                node.wake(task);
                node.hint(Hint::Changed(task));
                node.hint(Hint::Ready);
                node.take_soon();
            }
            return served.map(|_| Write::Refused { doubt });
        };
        let (version, holder): (u64, Option<String>) = (row.next()?, row.next()?);
        let (watcher, ready_for): (Option<String>, Option<String>) = (row.next()?, row.next()?);

        let held_here = node.held_attempt(task).is_some();
        let holder_must_know = match (holder, lane) {
            (Some(holder), _) => holder != node.id,
            (None, Lane::Answer | Lane::Delete | Lane::Extend | Lane::SetMessage) => false,
            // The write cleared the column, so the holder is unknown unless it was this node.
            (None, _) => !held_here,
        };
        if holder_must_know {
            node.hint(Hint::Changed(task));
        }
        node.tell_watchers(task, version, watcher.as_deref());
        if held_here && matches!(lane, Lane::Cancel | Lane::Delete | Lane::Expire) {
            node.wake(task);
        }
        match ready_for {
            Some(service) if node.is_accepting() && service == node.settings.service => {
                node.take_soon();
            }
            Some(_) => node.hint(Hint::Ready),
            None => {}
        }
        Ok(Write::Applied(version))
    }
}

impl Node {
    /// `watcher` is the task's column of that name.
    pub fn tell_watchers(self: &Rc<Self>, task: TaskId, version: u64, watcher: Option<&str>) {
        self.wake_stale(task, version);
        if watcher.is_some_and(|watcher| watcher != self.id) {
            self.hint(Hint::Changed(task));
        }
    }
}
