//! Takes tasks from the queue while this node has room for them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Node;
use super::hint::Hint;
use super::window::Window;
use crate::bindings::calls::StopReason;
use crate::call::Call;
use crate::database::statements::{Take, TakeRow};
use crate::database::{Retry, Sending, unexpected};
use crate::error::Result;
use crate::id::TaskId;
use crate::settings::check_label;

const TAKE_BATCH: u32 = 256;
/// The shortest and the longest wait before looking again for a task that was locked.
const LOCKED_WAIT_MS: (u64, u64) = (25, 1000);

#[derive(Default)]
pub struct Taker {
    accepting: Cell<bool>,
    /// None stands for every tool.
    pub(super) tools: RefCell<Option<Vec<String>>>,
    /// When to look at the queue next.
    pub(super) due_at: Cell<Option<u64>>,
    /// The hash of the owner who was served last.
    last_owner: Cell<i64>,
    /// Whether tasks may be waiting for a slot, so that the end of a claim is a reason to look.
    has_backlog: Cell<bool>,
    /// Whether tasks were left waiting because this node was full. New ones must not overtake them.
    was_full: Cell<bool>,
    /// Whether this node has made a task ready and told no other, since it hoped to run it itself.
    owes_hint: Cell<bool>,
    locked_wait_ms: Cell<u64>,
    window: RefCell<Window>,
    /// While a take is in flight, the tasks that have changed since it was sent.
    changed: RefCell<Option<FxHashSet<TaskId>>>,
}

impl Node {
    pub fn is_accepting(&self) -> bool {
        self.taker.accepting.get()
    }

    /// Whether this node takes waiting tasks of this service and tool.
    pub fn takes(&self, service: &str, tool: &str) -> bool {
        let has_tool = |tools: &Vec<String>| tools.iter().any(|name| name == tool);
        self.is_accepting()
            && service == self.settings.service
            && self.taker.tools.borrow().as_ref().is_none_or(has_tool)
    }

    /// Whether a new task should wait in the queue instead of running here.
    pub fn is_full(&self) -> bool {
        self.taker.was_full.get() || self.running() >= self.settings.max_running
    }

    pub fn start_accepting(&self, tools: Option<Vec<String>>) -> Result<()> {
        self.check_active("take tasks")?;
        tools.iter().flatten().try_for_each(|tool| check_label("the tool's name", tool))?;
        self.taker.tools.replace(tools);
        self.taker.accepting.set(true);
        self.lease.beat.ring();
        self.take_soon();
        Ok(())
    }

    pub fn stop_accepting(self: &Rc<Self>) {
        self.taker.accepting.set(false);
        self.taker.was_full.set(false);
        self.lease.beat.ring();
        if self.taker.owes_hint.take() {
            self.hint(Hint::Ready);
        }
    }

    pub fn take_soon(&self) {
        self.taker.due_at.set(Some(0));
        self.reconciler.bell.ring();
    }

    /// This node's write has put a task of a service in the queue.
    pub fn task_is_ready(self: &Rc<Self>, service: &str) {
        if self.is_accepting() && service == self.settings.service {
            self.taker.owes_hint.set(true);
            self.take_soon();
        } else {
            self.hint(Hint::Ready);
        }
    }

    /// One of this node's claims has ended.
    pub(super) fn slot_is_free(self: &Rc<Self>) {
        if self.settings.has_limits() && (self.taker.has_backlog.get() || !self.is_accepting()) {
            // The slot is the service's, so if this node cannot use it another should.
            self.task_is_ready(&self.settings.service);
        } else if self.taker.has_backlog.get() {
            self.take_soon();
        }
    }

    pub(super) fn note_change(&self, task: TaskId) {
        if let Some(changed) = &mut *self.taker.changed.borrow_mut() {
            changed.insert(task);
        }
    }

    pub(super) async fn take(self: &Rc<Self>) -> Result<()> {
        if !self.is_accepting() {
            return Ok(());
        }
        let (taker, settings) = (&self.taker, &self.settings);
        let room = settings.max_running.saturating_sub(self.running());
        let most = room.min(TAKE_BATCH);
        let (busy_owners, busy_rooms) = self.owners_with_less_room_than(most);
        let (limited_tools, tool_limits) =
            settings.tool_limits.iter().map(|(tool, it)| (tool.clone(), u64::from(*it))).unzip();
        let began = self.runtime.now();
        let statement = Take {
            most: most.into(),
            tools: taker.tools.borrow().clone(),
            former_service: settings.former_service.clone(),
            last_owner: taker.last_owner.get(),
            limited_tools,
            tool_limits,
            owner_room: settings.max_running_per_owner.into(),
            busy_owners,
            busy_rooms,
            ready_since: taker.window.borrow().since(began),
            passes_locked: taker.locked_wait_ms.get() > 0,
        };
        // A claim that ends while the statement runs frees a slot that it may not have seen.
        taker.has_backlog.set(true);
        let owes_hint = taker.owes_hint.take();
        taker.changed.replace(Some(FxHashSet::default()));
        let rows = self.database.run(statement, Sending::ONCE).await;
        let changed = taker.changed.take().unwrap_or_default();

        let mut rows = rows?;
        let next = rows.pop().ok_or_else(unexpected)?;
        let taken = rows.len() as u32;
        for row in rows {
            let ((task, attempt), owner) =
                row.id.zip(row.attempt).zip(row.owner.clone()).ok_or_else(unexpected)?;
            self.tell_watchers(task, u64::MAX, row.watcher.as_deref());
            self.adopt(task, attempt, &owner, Some(row).filter(|_| !changed.contains(&task)));
        }

        taker.last_owner.set(next.last_owner.unwrap_or_default());
        let oldest_ready_at = next.oldest_ready_at.ok_or_else(unexpected)?;
        let whole_look_at =
            taker.window.borrow_mut().looked(began, self.runtime.now(), oldest_ready_at);
        taker.has_backlog.set(next.any_left);
        taker.was_full.set(next.any_left && taken >= room && self.is_accepting());
        // Other nodes may have the room or the tool that this one lacks. For a task that sleeps,
        // this node may be gone by the time that it wakes, but then the others' reconcile finds it.
        if next.any_left && owes_hint && (taken == 0 || !settings.has_limits()) {
            self.hint(Hint::Ready);
        }
        let (shortest, longest) = LOCKED_WAIT_MS;
        let locked_wait_ms =
            next.any_locked.then(|| (taker.locked_wait_ms.get() * 2).clamp(shortest, longest));
        taker.locked_wait_ms.set(locked_wait_ms.unwrap_or(0));
        let more_now = (next.any_left && taken > 0).then_some(0);
        let waits = [more_now, locked_wait_ms, next.next_ready_ms.map(|ms| ms + 1)];
        let times = waits.into_iter().flatten().map(|wait| self.runtime.now() + wait);
        taker.due_at.set(times.chain(whole_look_at).chain(taker.due_at.get()).min());
        Ok(())
    }

    /// Takes charge of a task that the table has given to this node.
    pub(super) fn adopt(
        self: &Rc<Self>,
        task: TaskId,
        attempt: u32,
        owner: &str,
        row: Option<TakeRow>,
    ) {
        self.hold(task, attempt, owner);
        let call = Call::background(self, Retry::Forever);
        self.runtime.spawn(async move {
            if call.hand_to_host(task, attempt, row).await.is_err() {
                call.node.let_go(task, attempt, StopReason::Superseded);
            }
        });
    }
}
