//! Stores a new task.

use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::bindings::calls::{CreateArgs, StopReason};
use crate::bindings::types::{Claim, Created, NewTask, Status, Task};
use crate::call::Call;
use crate::database::{Columns, Entry, Lane, Patience, Payload};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::node::Node;
use crate::settings::{self, check_key, check_label};

/// A create that has passed its checks.
struct Creation {
    node: Rc<Node>,
    id: TaskId,
    owner: String,
    /// With no call: that is in `call`.
    task: NewTask,
    call: Payload,
    ttl_ms: Option<u64>,
    poll_interval_ms: u64,
}

impl Creation {
    fn new(node: &Rc<Node>, CreateArgs { id, owner, mut task }: CreateArgs) -> Result<Self> {
        let settings = &node.settings;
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
        let poll_interval_ms = task.poll_interval_ms.unwrap_or(settings.poll_interval_ms);
        settings::poll_interval_ms(poll_interval_ms)?;
        let call = Payload::new(std::mem::take(&mut task.call).into_bytes().into());
        Ok(Self { node: node.clone(), id, owner, task, call, ttl_ms, poll_interval_ms })
    }

    fn write(&self, columns: &mut Columns) {
        let task = &self.task;
        columns.shared_text(&self.node.settings.service).shared_text(&self.node.id);
        columns.text(self.id).text(&self.owner).text(&task.tool).lend(&self.call);
        columns.bytes(task.trace.as_deref().unwrap_or_default());
        columns.number(!task.detached).number(task.repeatable);
        columns.number(self.ttl_ms.unwrap_or(0)).number(self.poll_interval_ms);
        columns.bytes(self.key_digest());
    }

    fn key_digest(&self) -> Vec<u8> {
        // An owner holds no NUL, so no other pair reads the same.
        let digest = |key| Sha256::digest([self.owner.as_str(), "\0", key].concat()).to_vec();
        self.task.idempotency_key.as_deref().map(digest).unwrap_or_default()
    }

    fn fresh_task(&self, created_at: u64) -> Task {
        Task {
            id: self.id.into(),
            status: Status::Working,
            version: 1,
            message: None,
            created_at,
            updated_at: created_at,
            ttl_ms: self.ttl_ms,
            poll_interval_ms: self.poll_interval_ms,
            questions: Vec::new(),
            outcome: None,
        }
    }
}

/// Room for W3C's largest `tracestate` and `baggage`.
const MAX_TRACE: usize = 32 << 10;

impl Call {
    pub async fn create(&self, arguments: CreateArgs) -> Result<Created> {
        let node = &self.node;
        let creation = Rc::new(Creation::new(node, arguments)?);
        if !creation.task.detached {
            node.check_active("hold a task; make it detached")?;
            if !self.replay {
                node.check_room(&creation.owner)?;
            }
            node.hold(creation.id, 1, &creation.owner);
        }
        let stored = match self.insert(&creation).await {
            Some(task) => Ok((task, Some(creation.id))),
            None => Box::pin(self.insert_once(&creation)).await,
        };
        let claimed = stored.as_ref().ok().and_then(|(_, claimed)| *claimed);
        if claimed != Some(creation.id) {
            node.let_go(creation.id, 1, StopReason::Superseded);
        }
        let (task, claimed) = stored?;
        if let Some(id) = claimed {
            node.announce(id, 1, task.ttl_ms.map(|ttl| ttl as i64));
        }
        Ok(Created { task, claim: claimed.map(|id| Claim { task: id.into(), attempt: 1 }) })
    }

    /// The quick way, which looks for no conflict and so can be tried only once.
    async fn insert(&self, creation: &Rc<Creation>) -> Option<Task> {
        if self.replay || creation.task.idempotency_key.is_some() {
            return None;
        }
        let entry = creation.clone();
        let entry = Entry {
            task: creation.id,
            call: self.id,
            patience: Patience::None,
            bytes: creation.call.borrow().len(),
            write: Box::new(move |columns| entry.write(columns)),
        };
        let mut row = self.node.database.batch(Lane::Create, entry).await.ok()?.row?;
        Some(creation.fresh_task(row.next().ok()?))
    }

    /// The task with this id or key, and its id if the caller is to work on it.
    async fn insert_once(&self, creation: &Rc<Creation>) -> Result<(Task, Option<TaskId>)> {
        let node = &self.node;
        let (id, same_call): (TaskId, bool) = loop {
            let entry = creation.clone();
            let write = move |columns: &mut Columns| entry.write(columns);
            let bytes = creation.call.borrow().len();
            let served = self.batch(Lane::CreateOnce, creation.id, bytes, write);
            // No row means that the earlier task was deleted just now.
            if let Some(mut row) = served.await?.row {
                break (row.next()?, row.next()?);
            }
        };
        if !same_call {
            let message = "the idempotency key was already used for a different call";
            return Err(Error::new(ErrorKind::Conflict, message));
        }

        // An earlier create here may have committed and yet returned an error. Then nobody works on
        // its task, and this retry takes it over.
        let adopts =
            id != creation.id && !creation.task.detached && node.held_attempt(id).is_none();
        if adopts {
            node.hold(id, 1, &creation.owner);
        }
        let state = self.read(id, Some(&creation.owner)).await;
        let orphan = adopts && state.as_ref().is_ok_and(|it| it.held_here && it.attempt == 1);
        if adopts && !orphan {
            node.let_go(id, 1, StopReason::Superseded);
            if state.as_ref().is_ok_and(|state| state.held_here) {
                node.reconcile_soon();
            }
        }
        Ok((state?.into_task(), (id == creation.id || orphan).then_some(id)))
    }
}
