//! Batching. Each statement has a lane with at most one batch in flight; whatever arrives meanwhile
//! goes in the next.

use std::cell::RefCell;
use std::rc::Rc;

use super::columns::Columns;
use super::queue::{Entry, Queue, Queued, Served, distribute};
use super::retry::{Backoff, Failure};
use super::row::Row;
use super::slots::Slot;
use super::statements::SOURCES;
use super::{Class, Database, LONGEST_PAUSE_MS, Label, Rows};
use crate::bindings::postgres::{Statement, Usage};
use crate::bindings::sql::DatabaseError;
use crate::error::{Error, Result};

/// Entries above this size have a lane of their own, so that small ones never queue behind them.
pub const SMALL: usize = 64 << 10;
/// An entry above this size travels alone.
pub const LARGE: usize = 1 << 20;
/// Larger batches save little more, and leave Postgres idle while their replies are handed out.
const MAX_BATCH_ENTRIES: usize = 128;
/// Outside a function, finding an array's element takes longer the later it stands. So a batch
/// larger than this calls the function even where it could send the prepared statement.
const MAX_PREPARED_ENTRIES: usize = 48;

/// One statement's lanes.
#[derive(Default)]
pub(super) struct Lanes {
    small: Rc<RefCell<Queue>>,
    medium: Rc<RefCell<Queue>>,
}

impl Database {
    pub fn batch(
        self: &Rc<Self>,
        entry: Entry,
    ) -> impl Future<Output = Result<Served<Row>>> + use<> {
        let (queued, served) = Queued::new(entry);
        self.enqueue(queued);
        async { served.await.unwrap_or_else(|_| Err(Error::closed())) }
    }

    pub(super) fn enqueue(self: &Rc<Self>, queued: Queued) {
        let (index, bytes) = (queued.entry.parameters.index(), queued.entry.bytes);
        let (name, writes) = (SOURCES[index].name, SOURCES[index].writes);
        if writes && self.locks.has(queued.entry.task) {
            return self.locks.set_aside(queued);
        }
        let (queue, class) = match bytes {
            ..=SMALL => (self.lanes[index].small.clone(), Class::Ordinary),
            _ if bytes <= LARGE => (self.lanes[index].medium.clone(), Class::Ordinary),
            _ => (Rc::default(), Class::Bulk),
        };
        queue.borrow_mut().waiting.push_back(queued);
        if !std::mem::replace(&mut queue.borrow_mut().draining, true) {
            let label = Label { name, class, writes, is_batch: true };
            // It starts after the calls already spawned, so calls submitted together go together.
            self.runtime.spawn(self.clone().drain(label, queue.clone()));
        }
    }

    async fn drain(self: Rc<Self>, label: Label, queue: Rc<RefCell<Queue>>) {
        let mut backoff = Backoff::default();
        // After an error that one entry may have caused, the batch is halved until it stands alone.
        let mut most = MAX_BATCH_ENTRIES;
        let next_bytes = || queue.borrow().waiting.front().map(|queued| queued.entry.bytes);
        while let Some(bytes) = next_bytes() {
            let flight = self.keep_pace(|| queue.borrow().waiting.len()).await;
            let slot = self.slot(label, bytes).await;
            let mut batch = queue.borrow_mut().take(most);
            if batch.is_empty() {
                break;
            }
            let rows = match slot {
                Ok(slot) => self.send_batch(&batch, label, slot).await,
                Err(error) => Err(error),
            };
            drop(flight);
            let error = match rows {
                Ok(rows) => {
                    distribute(batch, rows.into_iter().map(Row::new));
                    (backoff, most) = (Backoff::default(), MAX_BATCH_ENTRIES.min(most * 2));
                    continue;
                }
                Err(error) => error,
            };
            let failure = Failure::of(&error);
            // Whether the entries that wait behind this batch would fail in the same way.
            let mut affects_all = matches!(failure, Failure::Outage | Failure::Lock);
            if failure == Failure::Data && batch.len() > 1 {
                most = batch.len() / 2;
                queue.borrow_mut().put_back(batch);
                continue;
            } else if failure == Failure::Lock && label.writes {
                match Box::pin(self.set_locked_aside(&mut batch)).await {
                    Ok(true) => {
                        queue.borrow_mut().put_back(batch);
                        continue;
                    }
                    Ok(false) if Box::pin(self.is_table_locked()).await => {}
                    Ok(false) => (most, affects_all) = (batch.len().div_ceil(2), false),
                    Err(_) => {}
                }
            } else if failure == Failure::Outage {
                batch.iter_mut().for_each(|queued| queued.maybe_committed = true);
            }
            if affects_all {
                batch.extend(queue.borrow_mut().waiting.drain(..));
            }
            self.retry_or_fail(&mut queue.borrow_mut(), batch, &error);
            if failure != Failure::Data {
                self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
            }
        }
        queue.borrow_mut().draining = false;
    }

    fn send_batch(
        &self,
        batch: &[Queued],
        label: Label,
        slot: Option<Slot>,
    ) -> impl Future<Output = Rows> + use<> {
        let mut columns = Columns::new(batch.len());
        for queued in batch {
            queued.entry.parameters.write(&self.node_values, columns.next_entry());
        }
        let (index, (params, loans)) = (batch[0].entry.parameters.index(), columns.into_params());
        let texts = self.texts(index);
        let mut statement = Statement {
            id: 0,
            name: label.name.into(),
            usage: Usage::Ordinary,
            sql: texts.anywhere.clone(),
            sql_if_prepared: texts.prepared.as_ref().and_then(|[one, several]| match batch.len() {
                1 => Some(one.clone()),
                ..=MAX_PREPARED_ENTRIES => Some(several.clone()),
                _ => None,
            }),
            params,
            timeout_ms: self.timeout_for(batch.iter().map(|queued| queued.entry.bytes).sum()),
            calls: batch.iter().filter_map(|queued| queued.entry.call).collect(),
        };
        let rows = self.send(&mut statement, label, slot);
        loans.give_back(statement.params);
        rows
    }

    /// Fails the entries that may not be tried again, and queues the rest.
    fn retry_or_fail(&self, queue: &mut Queue, batch: Vec<Queued>, error: &DatabaseError) {
        let failure = Failure::of(error);
        let mut kept = Vec::new();
        for mut queued in batch {
            if self.should_retry(&mut queued.tries, failure) {
                kept.push(queued);
            } else {
                let _ = queued.reply.send(Err(failure.error(error)));
            }
        }
        queue.put_back(kept);
    }
}
