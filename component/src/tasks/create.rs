//! Stores a new task.

use sha2::{Digest, Sha256};

use crate::bindings::calls::CreateArgs;
use crate::bindings::types::{Claim, Created, NewTask, Start, Status, Task};
use crate::call::Call;
use crate::database::statements::{Create, CreateOnce};
use crate::database::{Payload, Retry, Utf8, payload};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::node::Node;
use crate::settings::{self, Settings, check_key, check_label};

/// Room for W3C's largest `tracestate` and `baggage`.
const MAX_TRACE: usize = 32 << 10;

/// The status message of a queued task.
pub const WAITING: &str = "Waiting for its turn to run.";

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Held,
    Detached,
    Queued,
    /// Held if the database finds a free slot under the service's limits, and otherwise queued.
    SeeksSlot,
}

/// A create that has passed its checks.
struct Creation {
    id: TaskId,
    owner: String,
    /// With no call: that is in `call`.
    task: NewTask,
    call: Payload,
    ttl_ms: Option<u64>,
    keep_ms: Option<u64>,
    poll_interval_ms: u64,
}

impl Creation {
    fn new(settings: &Settings, CreateArgs { id, owner, mut task }: CreateArgs) -> Result<Self> {
        let id = TaskId::parse(&id).map_err(|_| Error::invalid("the id must come from new-id"))?;
        check_label("the owner", &owner)?;
        check_label("the tool's name", &task.tool)?;
        settings.check_request("the call", &task.call)?;
        if let Some(trace) = &task.trace {
            if trace.len() > MAX_TRACE {
                return Err(Error::invalid(format!("the trace must be at most {MAX_TRACE} bytes")));
            }
            settings.check_request("the trace", trace)?;
        }
        if let Some(key) = &task.idempotency_key {
            check_key("the idempotency key", key)?;
        }
        let ttl_ms = task.ttl.map_or(Ok(settings.ttl_ms), settings::ttl_ms)?;
        let keep_ms = settings::keep_ms(task.keep_ms.or(settings.keep_ms))?;
        let poll_interval_ms = task.poll_interval_ms.unwrap_or(settings.poll_interval_ms);
        settings::poll_interval_ms(poll_interval_ms)?;
        let call = payload(std::mem::take(&mut task.call));
        Ok(Self { id, owner, task, call, ttl_ms, keep_ms, poll_interval_ms })
    }

    fn placement(&self, node: &Node, replay: bool) -> Result<Placement> {
        let start = match (self.task.detached, self.task.start) {
            (true, None) => return Ok(Placement::Detached),
            (true, Some(_)) => return Err(Error::invalid("a detached task takes no start")),
            (false, Some(Start::Elsewhere)) => return Ok(Placement::Queued),
            (false, start) => start.unwrap_or(Start::Now),
        };
        let settings = &node.settings;
        let may_wait = start == Start::WhenFree;
        if may_wait && (settings.passive || node.is_full()) {
            return Ok(Placement::Queued);
        }
        node.check_active("hold a task; make it detached, or start it elsewhere")?;
        let has_room = if replay { Ok(()) } else { node.check_room(&self.owner) };
        if may_wait && settings.concurrency.or(settings.tool_limit(&self.task.tool)).is_some() {
            return Ok(if has_room.is_ok() { Placement::SeeksSlot } else { Placement::Queued });
        }
        has_room.map(|()| Placement::Held)
    }

    fn quick(&self, placement: Placement) -> Create {
        Create {
            id: self.id,
            owner: self.owner.clone(),
            tool: self.task.tool.clone(),
            call: self.call.clone(),
            trace: self.task.trace.clone().map(Utf8),
            held: placement == Placement::Held,
            repeatable: self.task.repeatable,
            ttl_ms: self.ttl_ms,
            keep_ms: self.keep_ms,
            poll_interval_ms: self.poll_interval_ms,
        }
    }

    fn once(&self, placement: Placement, settings: &Settings) -> CreateOnce {
        // Neither a realm nor an owner holds NUL, so no other names and key read the same.
        let digest = |names: &[&str]| {
            let key = self.task.idempotency_key.as_deref()?;
            Some(Sha256::digest([&names.join("\0"), "\0", key].concat()).to_vec())
        };
        let Create { id, owner, tool, call, trace, held, repeatable, ttl_ms, keep_ms, .. } =
            self.quick(placement);
        let may_wait = matches!(placement, Placement::Queued | Placement::SeeksSlot);
        CreateOnce {
            key: digest(&["", &settings.realm, &owner]),
            former_key: digest(&[&owner]),
            tool_limit: settings.tool_limit(&tool).map(u64::from),
            wait_reason: may_wait.then(|| Utf8(WAITING.into())),
            seeks_slot: placement == Placement::SeeksSlot,
            hidden: self.task.hidden,
            poll_interval_ms: self.poll_interval_ms,
            id,
            owner,
            tool,
            call,
            trace,
            held,
            repeatable,
            ttl_ms,
            keep_ms,
        }
    }

    fn with_claim(task: Task, id: TaskId) -> Created {
        Created { task, claim: Some(Claim { task: id.into(), attempt: 1 }), queued: false }
    }
}

/// A task that nothing has happened to yet.
pub fn new_task(id: TaskId, created_at: u64, ttl_ms: Option<u64>, poll_interval_ms: u64) -> Task {
    Task {
        id: id.into(),
        status: Status::Working,
        version: 1,
        message: None,
        created_at,
        updated_at: created_at,
        ttl_ms,
        poll_interval_ms,
        questions: Vec::new(),
        outcome: None,
    }
}

impl Call {
    pub async fn create(&self, arguments: CreateArgs) -> Result<Created> {
        let node = &self.node;
        let creation = Creation::new(&node.settings, arguments)?;
        let bytes =
            creation.call.borrow().len() + creation.task.trace.as_ref().map_or(0, String::len);
        let _charge = match self.replay {
            true => node.charge(&creation.owner, bytes),
            false => node.admit(&creation.owner, bytes).await?,
        };
        let placement = creation.placement(node, self.replay)?;
        if matches!(placement, Placement::Held | Placement::SeeksSlot) {
            node.reserve(creation.id, &creation.owner);
        }
        let created = match self.insert(&creation, placement).await {
            Some(task) => {
                node.announce(creation.id, 1, task.ttl_ms.map(|ttl| ttl as i64));
                return Ok(Creation::with_claim(task, creation.id));
            }
            None => Box::pin(self.insert_once(&creation, placement)).await,
        };
        node.drop_reservation(creation.id);
        if created.as_ref().map_or(true, |created| created.queued) && placement != Placement::Held {
            node.task_is_ready(&node.settings.service);
        }
        created
    }

    /// The quick way, which looks for no conflict and so can be tried only once.
    async fn insert(&self, creation: &Creation, placement: Placement) -> Option<Task> {
        let is_plain = matches!(placement, Placement::Held | Placement::Detached)
            && !creation.task.hidden
            && creation.task.idempotency_key.is_none();
        if self.replay || !is_plain {
            return None;
        }
        let bytes = creation.call.borrow().len();
        let served = self.batch_with(Retry::Never, creation.id, bytes, creation.quick(placement));
        let created_at = served.await.ok()?.row?.created_at;
        Some(new_task(creation.id, created_at, creation.ttl_ms, creation.poll_interval_ms))
    }

    /// The task with this id or key.
    async fn insert_once(&self, creation: &Creation, placement: Placement) -> Result<Created> {
        let node = &self.node;
        let found = loop {
            let bytes = creation.call.borrow().len();
            let served = self.batch(creation.id, bytes, creation.once(placement, &node.settings));
            // No row means that the earlier task was deleted just now.
            if let Some(row) = served.await?.row {
                break row;
            }
        };
        if !found.same_call {
            let message = "the idempotency key was already used for a different call";
            return Err(Error::new(ErrorKind::Conflict, message));
        }

        // An earlier create here may have committed and yet returned an error. Then nobody works on
        // its task, and this retry takes it over.
        let (id, is_new) = (found.id, found.id == creation.id);
        let may_hold = matches!(placement, Placement::Held | Placement::SeeksSlot);
        let adopts = !is_new && may_hold && node.held_attempt(id).is_none();
        if adopts {
            node.reserve(id, &creation.owner);
        }
        let state = self.read(id, Some(&creation.owner)).await;
        // Taking a task from the queue raises its version, and gives it to the host another way.
        let is_untaken = state.as_ref().is_ok_and(|it| it.held_here && it.task.version == 1);
        let is_claimed = match placement {
            Placement::Held | Placement::Detached if is_new => state.is_ok(),
            _ => (is_new || adopts) && is_untaken,
        };
        if let (true, Ok(state)) = (is_claimed, &state) {
            node.announce(id, 1, state.remaining_ms);
        } else if adopts {
            node.drop_reservation(id);
            if state.as_ref().is_ok_and(|state| state.held_here) {
                node.reconcile_soon();
            }
        }
        let task = state?.into_task();
        Ok(match is_claimed {
            true => Creation::with_claim(task, id),
            false => Created { task, claim: None, queued: is_new },
        })
    }
}
