//! The entries that wait for one lane's next batch.

use std::collections::VecDeque;

use futures::channel::oneshot;

use super::retry::{Retry, Tries};
use super::row::{Row, unexpected};
use super::statements::Parameters;
use crate::error::Result;
use crate::id::TaskId;

const MAX_BATCH_BYTES: usize = 4 << 20;

/// One task's share of a batch.
pub struct Entry {
    pub task: TaskId,
    pub call: Option<u64>,
    pub retry: Retry,
    /// The payload it sends, or is known to bring back.
    pub bytes: usize,
    pub parameters: Box<dyn Parameters>,
}

/// How an entry fared.
pub struct Served<R> {
    /// None when the statement's guard refused the entry.
    pub row: Option<R>,
    /// Whether an earlier try may have committed.
    pub maybe_committed: bool,
}

pub struct Queued {
    pub entry: Entry,
    pub tries: Tries,
    pub maybe_committed: bool,
    pub reply: oneshot::Sender<Result<Served<Row>>>,
}

#[derive(Default)]
pub struct Queue {
    pub waiting: VecDeque<Queued>,
    /// Whether a future is sending the batches.
    pub draining: bool,
}

impl Queued {
    pub fn new(entry: Entry) -> (Self, oneshot::Receiver<Result<Served<Row>>>) {
        let (reply, served) = oneshot::channel();
        let tries = Tries::new(entry.retry);
        (Self { entry, tries, maybe_committed: false, reply }, served)
    }
}

impl Queue {
    /// The next batch. An entry whose caller has gone is dropped.
    pub fn take(&mut self, most: usize) -> Vec<Queued> {
        let mut batch = Vec::with_capacity(self.waiting.len().min(most));
        let mut bytes = 0;
        while batch.len() < most && bytes < MAX_BATCH_BYTES {
            let Some(queued) = self.waiting.pop_front() else { break };
            if !queued.reply.is_canceled() {
                bytes += queued.entry.bytes;
                batch.push(queued);
            }
        }
        // Every node locks rows in this order, so batches cannot deadlock.
        batch.sort_unstable_by_key(|queued| queued.entry.task);
        batch
    }

    pub fn put_back(&mut self, batch: Vec<Queued>) {
        batch.into_iter().rev().for_each(|queued| self.waiting.push_front(queued));
    }
}

/// Gives each entry its row. A row's first column is its entry's place, from 1, or null if it stands
/// for all.
pub fn distribute(batch: Vec<Queued>, rows: impl Iterator<Item = Row>) {
    let mut shares: Vec<Option<Row>> = vec![None; batch.len()];
    for mut row in rows {
        match row.next::<Option<u32>>() {
            Ok(None) => shares.fill(Some(row)),
            Ok(Some(place)) if (1..=shares.len()).contains(&(place as usize)) => {
                shares[place as usize - 1] = Some(row);
            }
            _ => {
                let refuse = |queued: Queued| drop(queued.reply.send(Err(unexpected())));
                return batch.into_iter().for_each(refuse);
            }
        }
    }
    for (queued, row) in batch.into_iter().zip(shares) {
        let _ = queued.reply.send(Ok(Served { row, maybe_committed: queued.maybe_committed }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::sql::Value;
    use crate::database::statements::Watch;

    fn entry(number: u32, bytes: usize) -> Entry {
        let task = TaskId::parse(&format!("{number:037}")).unwrap();
        Entry {
            task,
            call: None,
            retry: Retry::Never,
            bytes,
            parameters: Box::new(Watch { id: task }),
        }
    }

    impl Queue {
        fn push(&mut self, entry: Entry) -> oneshot::Receiver<Result<Served<Row>>> {
            let (queued, served) = Queued::new(entry);
            self.waiting.push_back(queued);
            served
        }
    }

    fn numbers(batch: &[Queued]) -> Vec<u32> {
        batch.iter().map(|it| it.entry.task.as_str().parse().unwrap()).collect()
    }

    #[test]
    fn a_batch_is_the_oldest_wanted_entries_in_the_order_of_their_ids() {
        let mut queue = Queue::default();
        let mut callers = Vec::from([9, 4, 7, 2, 1].map(|number| queue.push(entry(number, 0))));
        drop(callers.remove(1));
        let batch = queue.take(3);
        assert_eq!(numbers(&batch), [2, 7, 9]);
        queue.put_back(batch);
        assert_eq!(numbers(&queue.take(2)), [2, 7]);
        assert_eq!(numbers(&queue.take(9)), [1, 9]);
    }

    #[test]
    fn a_batch_ends_once_it_is_large() {
        let mut queue = Queue::default();
        let _callers = [1, 2, 3].map(|number| queue.push(entry(number, MAX_BATCH_BYTES / 2)));
        assert_eq!(numbers(&queue.take(9)), [1, 2]);
    }

    #[test]
    fn each_entry_gets_its_own_row_and_a_stray_row_fails_them_all() {
        let outcomes = |places: &[i64]| {
            let mut queue = Queue::default();
            let callers = [1, 2, 3].map(|number| queue.push(entry(number, 0)));
            let row =
                |place: &i64| Row::new(vec![Value::Integer(*place), Value::Integer(place * 10)]);
            distribute(queue.take(9), places.iter().map(row));
            callers.map(|mut caller| {
                let served = caller.try_recv().unwrap().unwrap().ok()?;
                Some(served.row.map(|mut row| row.next::<u32>().unwrap()))
            })
        };
        assert_eq!(outcomes(&[3, 1]), [Some(Some(10)), Some(None), Some(Some(30))]);
        assert_eq!(outcomes(&[1, 4]), [None, None, None]);
    }
}
