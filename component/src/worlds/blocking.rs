//! Steps a passive node to the end of one call at a time, over a blocking `query`.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::wasi;
use crate::bindings::calls::{Call, Operation, Output};
use crate::bindings::database;
use crate::bindings::postgres::Statement;
use crate::bindings::settings::Config;
use crate::database::{Rows, unmarked};
use crate::error::Result;
use crate::{Ids, Instance, Platform};

#[derive(Default)]
struct Imports {
    answered: RefCell<VecDeque<(u64, Rows)>>,
    /// There is no import to sleep with, so the clock jumps over the core's pauses.
    skipped_ms: Cell<u64>,
}

impl Platform for Imports {
    fn query(&self, Statement { id, sql, params, timeout_ms, .. }: &Statement) {
        // An instance may last for only one request, so texts that named it could not be prepared.
        let sql = unmarked(sql);
        self.answered.borrow_mut().push_back((*id, database::query(sql, params, *timeout_ms)));
    }

    fn listen(&self, _channel: &str) {}

    fn monotonic_ms(&self) -> u64 {
        wasi::monotonic_ms() + self.skipped_ms.get()
    }

    fn wall_micros(&self) -> u64 {
        wasi::wall_micros()
    }

    fn random(&self, length: usize) -> Vec<u8> {
        wasi::random(length as u64)
    }
}

pub struct BlockingNode {
    instance: Instance,
    imports: Rc<Imports>,
    ids: Ids,
    last_call: u64,
}

impl BlockingNode {
    pub fn open(config: Config) -> Result<Self> {
        let (imports, mut ids) = (Rc::new(Imports::default()), Ids::default());
        let config = Config { passive: Some(true), ..config };
        let instance = Instance::open(imports.clone(), &config, ids.next(&*imports), Vec::new())?;
        Ok(Self { instance, imports, ids, last_call: 0 })
    }

    pub fn new_id(&mut self) -> String {
        self.ids.next(&*self.imports)
    }

    /// Runs on past the reply until no statement is left, so that other nodes get their hints.
    pub fn perform(&mut self, operation: Operation) -> Result<Output> {
        self.last_call += 1;
        let call = Call { id: self.last_call, operation, replay: false };
        let (mut step, mut reply) = (self.instance.submit(vec![call]), None);
        loop {
            reply = step.replies.pop().or(reply);
            let answered = self.imports.answered.borrow_mut().pop_front();
            step = if let Some((id, rows)) = answered {
                self.instance.rows(id, rows)
            } else if let Some(reply) = reply {
                return reply.outcome;
            } else {
                let pause = step.tick_after_ms.expect("a call waits for rows or for a timer");
                self.imports.skipped_ms.update(|skipped| skipped + pause);
                self.instance.tick()
            };
        }
    }
}
