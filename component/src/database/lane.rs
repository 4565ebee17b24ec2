//! Batching. Each kind of statement has a lane with at most one batch in flight; whatever arrives
//! meanwhile goes in the next.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use futures::channel::oneshot;

use super::retry::{Backoff, Failure, Patience, Tries};
use super::sql::WrittenOut;
use super::{Class, Columns, Database, LONGEST_PAUSE_MS, Row, Rows};
use crate::bindings::postgres::Statement;
use crate::bindings::sql::DatabaseError;
use crate::error::{Error, Result};
use crate::id::TaskId;

/// An entry above this size travels alone.
pub const LARGE: usize = 1 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;
/// Larger batches save little more, and leave Postgres idle while their replies are handed out.
const MAX_BATCH_ENTRIES: usize = 128;
/// Outside a function, finding an array's element takes longer the later it stands.
const MAX_WRITTEN_OUT: usize = 48;

macro_rules! lanes {
    ($($lane:ident $function:literal)*) => {
        /// A function of the schema that takes a batch.
        #[derive(Clone, Copy)]
        pub enum Lane { $($lane),* }
        const FUNCTIONS: &[&str] = &[$($function),*];
    };
}

lanes! {
    Create "create" CreateOnce "create_once" Read "read" Origin "origin" Watch "watch"
    Answer "answer" Cancel "cancel" Delete "delete" Finish "finish" SetMessage "set_message"
    Extend "extend" Ask "ask" Requeue "requeue" Expire "expire" Redeem "redeem"
}

/// One task's share of a batch.
pub struct Entry {
    pub task: TaskId,
    pub call: Option<u64>,
    pub patience: Patience,
    /// The payload it sends, or is known to bring back.
    pub bytes: usize,
    pub write: Box<dyn Fn(&mut Columns)>,
}

/// How an entry fared.
pub struct Served {
    /// None when the statement's guard refused the entry.
    pub row: Option<Row>,
    /// Whether an earlier try may have committed.
    pub doubt: bool,
}

struct Waiting {
    entry: Entry,
    tries: Tries,
    doubt: bool,
    reply: oneshot::Sender<Result<Served>>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    draining: bool,
}

#[derive(Default)]
pub(super) struct Lanes {
    queues: [Rc<RefCell<Queue>>; FUNCTIONS.len()],
    /// Each function's call, and its statement written out.
    texts: [OnceCell<(String, Option<WrittenOut>)>; FUNCTIONS.len()],
}

impl Database {
    pub fn batch(
        self: &Rc<Self>,
        lane: Lane,
        entry: Entry,
    ) -> impl Future<Output = Result<Served>> + use<> {
        let (queue, class) = if entry.bytes > LARGE {
            (Rc::default(), Class::Bulk)
        } else {
            (self.lanes.queues[lane as usize].clone(), Class::Ordinary)
        };
        let (reply, served) = oneshot::channel();
        let waiting = Waiting { tries: Tries::new(entry.patience), entry, doubt: false, reply };
        queue.borrow_mut().waiting.push_back(waiting);
        if !std::mem::replace(&mut queue.borrow_mut().draining, true) {
            // It starts after the calls already spawned, so calls submitted together go together.
            self.runtime.spawn(self.clone().drain(lane, class, queue.clone()));
        }
        async { served.await.unwrap_or_else(|_| Err(Error::closed())) }
    }

    async fn drain(self: Rc<Self>, lane: Lane, class: Class, queue: Rc<RefCell<Queue>>) {
        let mut backoff = Backoff::default();
        // Shrinks while a bad entry is being hunted.
        let mut most = MAX_BATCH_ENTRIES;
        while !queue.borrow().waiting.is_empty() {
            let flight = self.keep_pace(|| queue.borrow().waiting.len()).await;
            let connection = self.connection(class).await;
            let batch = queue.borrow_mut().take(most);
            if batch.is_empty() {
                break;
            }
            let rows = self.send_batch(lane, &batch).await;
            drop((flight, connection));
            match rows {
                Ok(rows) => {
                    distribute(batch, rows.into_iter().map(Row::new));
                    (backoff, most) = (Backoff::default(), MAX_BATCH_ENTRIES.min(most * 2));
                }
                Err(error) if Failure::of(&error) == Failure::Data && batch.len() > 1 => {
                    most = batch.len() / 2;
                    queue.borrow_mut().put_back(batch);
                }
                Err(error) => {
                    self.reconsider(&mut queue.borrow_mut(), batch, &error);
                    if Failure::of(&error) != Failure::Data {
                        self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
                    }
                }
            }
        }
        queue.borrow_mut().draining = false;
    }

    fn send_batch(&self, lane: Lane, batch: &[Waiting]) -> impl Future<Output = Rows> + use<> {
        let mut columns = Columns::new(batch.len());
        for waiting in batch {
            (waiting.entry.write)(columns.next_entry());
        }
        let (name, (params, loans)) = (FUNCTIONS[lane as usize], columns.into_params());
        let (call, written_out) = self.lanes.texts[lane as usize]
            .get_or_init(|| (self.names.call(name, params.len()), self.names.written_out(name)));
        let mut statement = Statement {
            id: 0,
            name: name.into(),
            sql: call.clone(),
            sql_if_prepared: written_out.as_ref().and_then(|texts| match batch.len() {
                1 => Some(texts.one.clone()),
                ..=MAX_WRITTEN_OUT => Some(texts.several.clone()),
                _ => None,
            }),
            params,
            timeout_ms: self.timeout_for(batch.iter().map(|waiting| waiting.entry.bytes).sum()),
            calls: batch.iter().filter_map(|waiting| waiting.entry.call).collect(),
        };
        let rows = self.send(&mut statement);
        loans.give_back(statement.params);
        rows
    }

    /// Fails the entries that are out of patience, and queues the rest again.
    fn reconsider(&self, queue: &mut Queue, mut batch: Vec<Waiting>, error: &DatabaseError) {
        let failure = Failure::of(error);
        if failure == Failure::Outage {
            batch.iter_mut().for_each(|waiting| waiting.doubt = true);
            // Those behind would meet the same outage, so their patience runs too.
            batch.extend(queue.waiting.drain(..));
        }
        let mut kept = Vec::new();
        for mut waiting in batch {
            if waiting.tries.goes_on(failure, self.runtime.now(), self.patience_ms) {
                kept.push(waiting);
            } else {
                let _ = waiting.reply.send(Err(failure.error(error)));
            }
        }
        queue.put_back(kept);
    }
}

impl Queue {
    fn take(&mut self, most: usize) -> Vec<Waiting> {
        let mut batch = Vec::with_capacity(self.waiting.len().min(most));
        let mut bytes = 0;
        while batch.len() < most && bytes < MAX_BATCH_BYTES {
            let Some(waiting) = self.waiting.pop_front() else { break };
            if !waiting.reply.is_canceled() {
                bytes += waiting.entry.bytes;
                batch.push(waiting);
            }
        }
        // Every node locks rows in this order, so batches cannot deadlock.
        batch.sort_unstable_by_key(|waiting| waiting.entry.task);
        batch
    }

    fn put_back(&mut self, batch: Vec<Waiting>) {
        batch.into_iter().rev().for_each(|waiting| self.waiting.push_front(waiting));
    }
}

/// A row's first column is its entry's place, from 1, or null if it stands for all.
fn distribute(batch: Vec<Waiting>, rows: impl Iterator<Item = Row>) {
    let mut shares: Vec<Option<Row>> = vec![None; batch.len()];
    for mut row in rows {
        match row.next::<Option<u32>>() {
            Ok(None) => shares.fill(Some(row)),
            Ok(Some(place)) if (1..=shares.len()).contains(&(place as usize)) => {
                shares[place as usize - 1] = Some(row);
            }
            _ => {
                let refuse = |waiting: Waiting| drop(waiting.reply.send(Err(super::unexpected())));
                return batch.into_iter().for_each(refuse);
            }
        }
    }
    for (waiting, row) in batch.into_iter().zip(shares) {
        let _ = waiting.reply.send(Ok(Served { row, doubt: waiting.doubt }));
    }
}
