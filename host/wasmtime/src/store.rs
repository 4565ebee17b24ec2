//! A node, and the operations of a task's owner.

use crate::bindings::calls::{CreateArgs, FetchArgs, ListOwnArgs, Operation, Output, Owned};
use crate::driver::{Link, output};
use crate::handles::Handles;
use crate::{Answer, Builder, Claim, NewTask, Operator, Page, Result, Runs, Task, Worker};

/// One node of a task store. Clones share the node, and calls made at the same time share
/// statements.
///
/// When the last clone and the last [`Worker`] are dropped the node closes in the background. Call
/// [`close`](Self::close) to wait for that.
#[derive(Clone)]
pub struct Store {
    pub(crate) link: Link,
    handles: Handles,
    passive: bool,
}

/// A task that has been stored.
pub struct Created {
    /// The task as it stands.
    pub task: Task,
    /// The right to work on it. `None` when it is queued, or an idempotency key found an earlier task.
    pub worker: Option<Worker>,
    /// Whether this create put it in the queue, from where it reaches an accepting node as a
    /// [`Run`](crate::Run).
    pub queued: bool,
}

/// What a read gives when it has a limit on size.
pub enum Fetched {
    /// The task.
    Task(Task),
    /// The task is over the limit, and was left in the database.
    TooLarge {
        /// The limit that it needs.
        bytes: u64,
    },
}

impl Fetched {
    fn from_output(output: Output) -> Result<Self> {
        match output {
            Output::TooLarge(bytes) => Ok(Self::TooLarge { bytes }),
            output => output!(output, Task).map(Self::Task),
        }
    }
}

impl Store {
    pub(crate) fn new(link: Link, handles: Handles, passive: bool) -> Self {
        Self { link, handles, passive }
    }

    /// Whether it was opened with the option `passive`, and so can neither hold a task nor wait.
    pub fn is_passive(&self) -> bool {
        self.passive
    }

    /// Opens a node with default options. See [`Builder`] for others.
    pub async fn connect(url: &str) -> Result<Self> {
        Builder::url(url)?.open().await
    }

    /// Stores a task for an owner, and returns after the commit.
    pub async fn create(&self, owner: impl Into<String>, task: NewTask) -> Result<Created> {
        let arguments = CreateArgs { id: String::new(), owner: owner.into(), task };
        let reply = self.link.request(Operation::Create(arguments)).await?;
        let created = output!(reply.output, Created)?;
        let worker = reply.worker.or_else(|| Some(self.worker(created.claim?)));
        Ok(Created { task: created.task, worker, queued: created.queued })
    }

    /// Reads a task. It is never older than a write that any node has acknowledged.
    pub async fn get(&self, owner: &str, id: &str) -> Result<Task> {
        output!(self.link.call(Operation::Get(owned(owner, id))).await?, Task)
    }

    /// Like [`get`](Self::get), for a caller that must make room before it reads a large task. The
    /// limit is on the task's message, outcome, questions and answers together.
    pub async fn get_within(&self, owner: &str, id: &str, max_bytes: u64) -> Result<Fetched> {
        let arguments = FetchArgs { task: owned(owner, id), after: None, max_bytes };
        Fetched::from_output(self.link.call(Operation::Fetch(arguments)).await?)
    }

    /// Follows a task from its current state to its end.
    pub fn watch(&self, owner: &str, id: &str) -> Changes {
        Changes { link: self.link.clone(), task: owned(owner, id), seen: Some(0) }
    }

    /// Answers questions. The first answer to a key wins; other keys are ignored.
    pub async fn answer(&self, owner: &str, id: &str, answers: Vec<Answer>) -> Result<()> {
        self.link.run(Operation::Answer((owned(owner, id), answers))).await
    }

    /// Cancels a task unless it has finished, and stops its worker on whichever node it runs.
    pub async fn cancel(&self, owner: &str, id: &str) -> Result<()> {
        self.link.run(Operation::Cancel(owned(owner, id))).await
    }

    /// Removes a task, and stops its worker.
    pub async fn delete(&self, owner: &str, id: &str) -> Result<()> {
        self.link.run(Operation::Delete(owned(owner, id))).await
    }

    /// Up to `limit` of an owner's tasks, newest first. `after` is the [`Page::next`] of the page before.
    pub async fn list(&self, owner: &str, after: Option<String>, limit: u32) -> Result<Page> {
        let arguments = ListOwnArgs { owner: owner.into(), after, limit };
        output!(self.link.call(Operation::ListOwn(arguments)).await?, Page)
    }

    /// The worker for a detached task's claim, on any node.
    pub fn worker(&self, claim: Claim) -> Worker {
        Worker::detached(self.link.clone(), claim)
    }

    /// Starts taking this service's tasks that wait for a node: queued ones, parked ones that can go
    /// on, and repeatable ones whose node was lost. It replaces any earlier [`Runs`].
    pub async fn accept(&self) -> Result<Runs> {
        self.start_taking(Operation::Accept(true)).await
    }

    /// Like [`accept`](Self::accept), but leaves the tasks of any other tool to nodes that have it.
    pub async fn accept_only(
        &self,
        tools: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Runs> {
        let tools = tools.into_iter().map(Into::into).collect();
        self.start_taking(Operation::AcceptOnly(tools)).await
    }

    async fn start_taking(&self, accept: Operation) -> Result<Runs> {
        let runs = Runs::new(self.link.subscribe());
        self.link.run(accept).await?;
        Ok(runs)
    }

    /// Stops taking tasks. Those already taken are still delivered, then [`Runs`] ends.
    pub async fn stop_accepting(&self) -> Result<()> {
        self.link.run(Operation::Accept(false)).await
    }

    /// Handles that every node of this store can read.
    pub fn handles(&self) -> &Handles {
        &self.handles
    }

    /// Operations across all owners.
    pub fn operator(&self) -> Operator<'_> {
        Operator::new(self)
    }

    /// Whether notifications arrive. While they do not, the node polls every second.
    pub fn is_hearing(&self) -> bool {
        self.link.is_hearing()
    }

    /// Checks that this node can write to the database, or for a passive node that it answers.
    pub async fn ready(&self) -> Result<()> {
        self.link.run(Operation::Ready).await
    }

    /// Hands over every held task, finishes queued writes and leaves. Repeatable tasks run again on
    /// another node, and the rest fail. While the database is down this waits, so put a timeout on
    /// it if the process must end.
    pub async fn close(&self) -> Result<()> {
        self.link.run(Operation::Close).await
    }
}

fn owned(owner: &str, id: &str) -> Owned {
    Owned { owner: owner.into(), task: id.into() }
}

/// The states of a watched task. A slow reader skips to the latest, and costs nothing meanwhile.
pub struct Changes {
    link: Link,
    task: Owned,
    seen: Option<u64>,
}

impl Changes {
    /// The current state, then each newer one, then `None` after the terminal state. Safe to
    /// cancel, and to call again after an error.
    pub async fn next(&mut self) -> Result<Option<Task>> {
        let Some(seen) = self.seen else { return Ok(None) };
        let task =
            output!(self.link.wait(Operation::Watch((self.task.clone(), seen))).await?, Task)?;
        self.seen = (!task.status.is_terminal()).then_some(task.version);
        Ok(Some(task))
    }

    /// Like [`next`](Self::next), with the limit of [`Store::get_within`]. A state that is too large
    /// stays the next one.
    pub async fn next_within(&mut self, max_bytes: u64) -> Result<Option<Fetched>> {
        let after @ Some(_) = self.seen else { return Ok(None) };
        let arguments = FetchArgs { task: self.task.clone(), after, max_bytes };
        let fetched = Fetched::from_output(self.link.wait(Operation::Fetch(arguments)).await?)?;
        if let Fetched::Task(task) = &fetched {
            self.seen = (!task.status.is_terminal()).then_some(task.version);
        }
        Ok(Some(fetched))
    }
}
