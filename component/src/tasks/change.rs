//! Sends a write, and tells whoever needs to know of it.

use std::rc::Rc;

use crate::bindings::calls::Signal;
use crate::bindings::types::{Cause, Ended, Status};
use crate::call::Call;
use crate::database::Served;
use crate::database::statements::{Change, Ending, Statement};
use crate::error::Result;
use crate::id::TaskId;
use crate::node::Node;
use crate::node::hint::Hint;

pub enum Write {
    /// The task now has this version.
    Applied(u64),
    /// No row changed. If an earlier try may have committed unseen, that may be why.
    Refused { maybe_committed: bool },
}

impl Call {
    /// Runs a write that does not finish its task, and notifies the task's holder and watchers.
    pub async fn write(
        &self,
        task: TaskId,
        bytes: usize,
        statement: impl Statement<Row = Change>,
    ) -> Result<Write> {
        let served = self.batch(task, bytes, statement).await;
        let Ok(Served { row: Some(change), .. }) = served else {
            return self.refused(task, served);
        };
        let node = &self.node;
        if change.node.is_some_and(|holder| holder != node.id) {
            node.hint(Hint::Changed(task));
        }
        node.tell_watchers(task, change.version, change.watcher.as_deref());
        if let Some(service) = change.ready_for {
            node.task_is_ready(&service);
        }
        Ok(Write::Applied(change.version))
    }

    /// Runs a write that finishes its task, and reports the end.
    pub async fn write_ending(
        &self,
        task: TaskId,
        bytes: usize,
        statement: impl Statement<Row = Ending>,
        (status, cause): (Status, Option<Cause>),
    ) -> Result<Write> {
        let served = self.batch(task, bytes, statement).await;
        let Ok(Served { row: Some(ending), .. }) = served else {
            return self.refused(task, served);
        };
        let node = &self.node;
        node.tell_former_holder(task);
        node.tell_watchers(task, ending.version, ending.watcher.as_deref());
        node.count_ending(status);
        if let (Ok([owner, service, tool]), &[created_at, ended_at, reruns]) =
            (<[String; 3]>::try_from(ending.names), ending.numbers.as_slice())
        {
            let (id, attempts) = (task.into(), reruns as u32 + 1);
            let ended =
                Ended { id, owner, service, tool, status, cause, created_at, ended_at, attempts };
            node.signal(Signal::Ended(ended));
        }
        Ok(Write::Applied(ending.version))
    }

    fn refused<R>(&self, task: TaskId, served: Result<Served<R>>) -> Result<Write> {
        let maybe_committed = self.replay || served.as_ref().map_or(true, |it| it.maybe_committed);
        if maybe_committed {
            // What the write did is unknown, so everyone is told.
            let node = &self.node;
            node.wake(task);
            node.hint(Hint::Changed(task));
            node.hint(Hint::Ready);
            node.take_soon();
        }
        served.map(|_| Write::Refused { maybe_committed })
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

    /// For a write that has cleared the task's `node`. Unless it was this one, it is unknown which
    /// node held the task, if any did.
    pub fn tell_former_holder(self: &Rc<Self>, task: TaskId) {
        if self.held_attempt(task).is_none() {
            self.hint(Hint::Changed(task));
        }
    }
}
