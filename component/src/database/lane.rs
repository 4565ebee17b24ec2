//! Batching. Each statement has a lane with at most one batch in flight; whatever arrives meanwhile
//! goes in the next.

use std::cell::RefCell;
use std::rc::Rc;

use super::columns::Columns;
use super::queue::{Entry, Queue, Queued, Served, distribute};
use super::retry::{Backoff, Failure};
use super::row::Row;
use super::statements::SOURCES;
use super::{Class, Database, LONGEST_PAUSE_MS, Rows};
use crate::bindings::postgres::Statement;
use crate::bindings::sql::DatabaseError;
use crate::error::{Error, Result};

/// An entry above this size travels alone.
pub const LARGE: usize = 1 << 20;
/// Larger batches save little more, and leave Postgres idle while their replies are handed out.
const MAX_BATCH_ENTRIES: usize = 128;
/// Outside a function, finding an array's element takes longer the later it stands. So a batch
/// larger than this calls the function even where it could send the prepared statement.
const MAX_PREPARED_ENTRIES: usize = 48;

impl Database {
    pub fn batch(
        self: &Rc<Self>,
        entry: Entry,
    ) -> impl Future<Output = Result<Served<Row>>> + use<> {
        let (queue, class) = if entry.bytes > LARGE {
            (Rc::default(), Class::Bulk)
        } else {
            (self.lanes[entry.parameters.index()].clone(), Class::Ordinary)
        };
        let served = queue.borrow_mut().push(entry);
        if !std::mem::replace(&mut queue.borrow_mut().draining, true) {
            // It starts after the calls already spawned, so calls submitted together go together.
            self.runtime.spawn(self.clone().drain(class, queue.clone()));
        }
        async { served.await.unwrap_or_else(|_| Err(Error::closed())) }
    }

    async fn drain(self: Rc<Self>, class: Class, queue: Rc<RefCell<Queue>>) {
        let mut backoff = Backoff::default();
        // After a data error the batch is halved until the bad entry stands alone.
        let mut most = MAX_BATCH_ENTRIES;
        while !queue.borrow().waiting.is_empty() {
            let flight = self.keep_pace(|| queue.borrow().waiting.len()).await;
            let connection = self.connection(class).await;
            let batch = queue.borrow_mut().take(most);
            if batch.is_empty() {
                break;
            }
            let rows = self.send_batch(&batch).await;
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
                    self.retry_or_fail(&mut queue.borrow_mut(), batch, &error);
                    if Failure::of(&error) != Failure::Data {
                        self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
                    }
                }
            }
        }
        queue.borrow_mut().draining = false;
    }

    fn send_batch(&self, batch: &[Queued]) -> impl Future<Output = Rows> + use<> {
        let mut columns = Columns::new(batch.len());
        for queued in batch {
            queued.entry.parameters.write(&self.node_values, columns.next_entry());
        }
        let (index, (params, loans)) = (batch[0].entry.parameters.index(), columns.into_params());
        let texts = self.texts(index);
        let mut statement = Statement {
            id: 0,
            name: SOURCES[index].name.into(),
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
        let rows = self.send(&mut statement);
        loans.give_back(statement.params);
        rows
    }

    /// Fails the entries that may not be tried again, and queues the rest.
    fn retry_or_fail(&self, queue: &mut Queue, mut batch: Vec<Queued>, error: &DatabaseError) {
        let failure = Failure::of(error);
        if failure == Failure::Outage {
            batch.iter_mut().for_each(|queued| queued.maybe_committed = true);
            // Those behind would meet the same outage, so their deadlines start to run too.
            batch.extend(queue.waiting.drain(..));
        }
        let mut kept = Vec::new();
        for mut queued in batch {
            if queued.tries.should_retry(failure, self.runtime.now(), self.patience_ms) {
                kept.push(queued);
            } else {
                let _ = queued.reply.send(Err(failure.error(error)));
            }
        }
        queue.put_back(kept);
    }
}
