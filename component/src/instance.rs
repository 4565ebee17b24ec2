//! One node, stepped by its host.

use std::rc::Rc;

use futures::executor::LocalPool;

use crate::Platform;
use crate::bindings::Running;
use crate::bindings::calls::{Call, Signal, Step};
use crate::bindings::settings::Config;
use crate::database::Rows;
use crate::error::{Error, Result};
use crate::id::TaskId;
use crate::node::Node;
use crate::runtime::Runtime;
use crate::settings::Settings;

/// The `tasks` and `events` interfaces of `wit/`, which documents each method.
pub struct Instance {
    pool: LocalPool,
    node: Rc<Node>,
}

impl Instance {
    /// `tasks.open`.
    pub fn open(
        platform: Rc<dyn Platform>,
        config: &Config,
        node: String,
        running: Vec<Running>,
    ) -> Result<Self> {
        TaskId::parse(&node).map_err(|_| Error::invalid("the node's id must come from new-id"))?;
        let pool = LocalPool::new();
        let runtime = Rc::new(Runtime::new(pool.spawner()));
        let node = Rc::new(Node::new(node, Settings::new(config)?, platform, runtime));
        for Running { claim, owner } in running {
            let id = TaskId::parse(&claim.task)?;
            node.hold(id, claim.attempt, &owner);
            node.announce(id, claim.attempt, None);
        }
        node.start();
        Ok(Self { pool, node })
    }

    /// `tasks.submit`.
    pub fn submit(&mut self, calls: Vec<Call>) -> Step {
        self.step(|node| calls.into_iter().for_each(|call| crate::call::start(node, call)))
    }

    /// `events.rows`.
    pub fn rows(&mut self, statement: u64, rows: Rows) -> Step {
        self.step(|node| node.database.deliver(statement, rows))
    }

    /// `events.notification`.
    pub fn notification(&mut self, payload: &str) -> Step {
        self.step(|node| node.hear(payload))
    }

    /// `events.listening`.
    pub fn listening(&mut self, state: Result<(), String>) -> Step {
        self.step(|node| node.listener.report(state))
    }

    /// `events.tick`.
    pub fn tick(&mut self) -> Step {
        self.step(|_| {})
    }

    fn step(&mut self, event: impl FnOnce(&Rc<Node>)) -> Step {
        let node = &self.node;
        node.runtime.advance(node.platform.monotonic_ms());
        event(node);
        self.pool.run_until_stalled();
        let awaits_callers = node.database.awaits_callers(node.replies.borrow().len());
        if !awaits_callers && node.database.review_held() {
            self.pool.run_until_stalled();
        }
        // A passive node does nothing by itself, so its callers see every failure.
        let warnings = node.database.take_warnings().into_iter().filter(|_| !node.settings.passive);
        warnings.for_each(|warning| node.signal(Signal::Warning(warning)));
        Step {
            replies: node.replies.take(),
            signals: node.signals.take(),
            tick_after_ms: if awaits_callers { Some(0) } else { node.runtime.until_next_timer() },
        }
    }
}
