//! One instance of the core, with the little that a host keeps for it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use mcp_durable_component::{Ids, Instance, Platform};

use crate::bindings::Running;
use crate::bindings::calls::{Call, Operation};
use crate::bindings::postgres::Statement;
use crate::bindings::settings::Config;
use crate::bindings::types::Claim;
use crate::model::OWNER;

pub struct Machine {
    now: Rc<Cell<u64>>,
    /// The wall clock may be wrong by minutes, which must not matter.
    skew_ms: u64,
    random: RefCell<fastrand::Rng>,
    pub statements: RefCell<Vec<Statement>>,
    pub wants_to_listen: Cell<bool>,
}

impl Platform for Machine {
    fn query(&self, statement: &Statement) {
        self.statements.borrow_mut().push(statement.clone());
    }

    fn listen(&self, _: &str) {
        self.wants_to_listen.set(true);
    }

    fn monotonic_ms(&self) -> u64 {
        self.now.get()
    }

    fn wall_micros(&self) -> u64 {
        (self.now.get() + self.skew_ms) * 1000
    }

    fn random(&self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.random.borrow_mut().fill(&mut bytes);
        bytes
    }
}

/// A call with no reply yet.
pub struct Pending {
    pub operation: Operation,
    /// The version of its task when it was made.
    pub version: u64,
}

pub struct Node {
    id: String,
    ids: Ids,
    last_call: u64,
    pub machine: Rc<Machine>,
    pub instance: Instance,
    /// Rises with each trap. Replies to an earlier instance's statements are not delivered.
    pub generation: u32,
    pub unanswered: BTreeMap<u64, Pending>,
    pub running: Vec<Claim>,
    pub tick_at: Option<u64>,
    pub paused_until: u64,
    /// Whether it has been told to stop taking tasks, and whether it has. It then closes once it
    /// holds none.
    pub draining: bool,
    pub has_stopped: bool,
    pub closing: bool,
    pub alive: bool,
}

impl Node {
    pub fn new(now: &Rc<Cell<u64>>, random: &mut fastrand::Rng, config: &Config) -> Self {
        let machine = Rc::new(Machine {
            now: now.clone(),
            skew_ms: random.u64(..600_000),
            random: RefCell::new(random.fork()),
            statements: RefCell::default(),
            wants_to_listen: Cell::new(false),
        });
        let mut ids = Ids::default();
        let id = ids.next(&*machine);
        Self {
            instance: Instance::open(machine.clone(), config, id.clone(), Vec::new())
                .expect("good options"),
            id,
            ids,
            last_call: 0,
            machine,
            generation: 0,
            unanswered: BTreeMap::new(),
            running: Vec::new(),
            tick_at: None,
            paused_until: 0,
            draining: false,
            has_stopped: false,
            closing: false,
            alive: true,
        }
    }

    pub fn call(&mut self, mut operation: Operation, version: u64) -> Call {
        if let Operation::Create(new) = &mut operation {
            new.id = self.ids.next(&*self.machine);
        }
        self.last_call += 1;
        self.unanswered.insert(self.last_call, Pending { operation: operation.clone(), version });
        Call { id: self.last_call, operation, replay: false }
    }

    pub fn is_creating(&self) -> bool {
        self.unanswered.values().any(|call| matches!(call.operation, Operation::Create(_)))
    }

    /// Replaces the instance, and gives the calls to submit to the new one.
    pub fn trap(&mut self, config: &Config) -> Vec<Call> {
        let running =
            self.running.iter().map(|claim| Running { claim: claim.clone(), owner: OWNER.into() });
        self.instance =
            Instance::open(self.machine.clone(), config, self.id.clone(), running.collect())
                .expect("good options");
        self.generation += 1;
        let replay = |(id, pending): (&u64, &Pending)| Call {
            id: *id,
            operation: pending.operation.clone(),
            replay: true,
        };
        let mut calls: Vec<Call> = self.unanswered.iter().map(replay).collect();
        calls.insert(0, self.call(Operation::Accept(true), 0));
        calls
    }
}
