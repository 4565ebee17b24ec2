//! The loop that moves values between callers, the component and Postgres.

mod callers;
mod in_flight;
mod ledger;
mod link;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};

use self::callers::{Delivery, MAX_CALLS};
use self::in_flight::InFlight;
use self::ledger::Ledger;
use self::link::{Command, LinkState};
pub(crate) use self::link::{Link, output};
use crate::bindings::calls::{Operation, Step};
use crate::bounds::Bounds;
use crate::instance::Instance;
use crate::observer::{Observer, run_observed, statement_span};
use crate::postgres::{Database, Heard, Target, listen};
use crate::{Config, Error, Result};

/// Keeps an instance that traps at once from taking a whole core.
const PAUSE_AFTER_TRAP: Duration = Duration::from_millis(20);

/// How long a node that nobody can reach any more keeps trying to hand over its tasks.
const LINGER: Duration = Duration::from_secs(30);

/// Opens the instance as a new node, and drives it on the current runtime.
pub(crate) fn start(
    mut instance: Instance,
    bounds: Bounds,
    config: Config,
    database: Database,
    listen: Option<Target>,
    observer: Option<Observer>,
) -> Result<Link> {
    let (sender, requests) = mpsc::unbounded_channel();
    let link = Link { requests: sender, state: Arc::new(LinkState::new()) };
    let mut driver = Driver {
        node: instance.call(|c, s| c.mcp_durable_toolkit_tasks().call_new_id(s))?,
        instance,
        bounds,
        config,
        database,
        listen,
        ledger: Ledger::new(&link, observer),
        statements: InFlight::default(),
        listener: stream::pending().boxed(),
        timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
        timer_is_set: false,
        tick_soon: false,
        answered: 0,
    };
    driver.open()?;
    tokio::spawn(driver.run(requests));
    Ok(link)
}

struct Driver {
    instance: Instance,
    node: String,
    bounds: Bounds,
    config: Config,
    database: Database,
    listen: Option<Target>,
    ledger: Ledger,
    statements: InFlight,
    listener: BoxStream<'static, Heard>,
    timer: Pin<Box<Sleep>>,
    timer_is_set: bool,
    /// Whether the component wants a tick as soon as callers have had their turn.
    tick_soon: bool,
    /// Callers given a reply since the last calls came in.
    answered: usize,
}

impl Driver {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Command>) {
        if self.serve(Some(&mut requests)).await.is_ok() && !self.ledger.closed {
            self.ledger.push(Operation::Close);
            let _ = tokio::time::timeout(LINGER, self.serve(None)).await;
        }
    }

    /// Runs until the node is closed or its last caller has gone.
    async fn serve(
        &mut self,
        mut requests: Option<&mut mpsc::UnboundedReceiver<Command>>,
    ) -> Result<()> {
        let mut received = Vec::new();
        while !self.ledger.closed {
            let step = if self.ledger.fresh().is_empty() {
                let receive = async {
                    match &mut requests {
                        Some(requests) => requests.recv_many(&mut received, MAX_CALLS).await,
                        None => std::future::pending().await,
                    }
                };
                tokio::select! {
                    count = receive => {
                        if count == 0 {
                            break;
                        }
                        if let Some(requests) = &mut requests {
                            callers::gather(requests, &mut received, self.answered).await;
                        }
                        self.answered = 0;
                        received.drain(..).for_each(|request| self.ledger.request(request));
                        continue;
                    }
                    (id, rows) = self.statements.next() => self.instance.call(|c, s| {
                        c.mcp_durable_toolkit_events().call_rows(s, id, rows.as_deref())
                    }),
                    Some(heard) = self.listener.next() => self.hear(&heard),
                    () = &mut self.timer, if self.timer_is_set => {
                        self.timer_is_set = false;
                        self.tick()
                    }
                    () = callers::turn(), if self.tick_soon => self.tick(),
                    () = self.ledger.runs_dropped() => {
                        self.ledger.push(Operation::Accept(false));
                        continue;
                    }
                }
            } else {
                self.submit()
            };
            match step {
                Ok(step) => self.follow(step),
                Err(trap) => self.recover(trap).await?,
            }
        }
        Ok(())
    }

    fn open(&mut self) -> Result<()> {
        let running = self.ledger.running();
        Ok(self.instance.call(|c, s| {
            c.mcp_durable_toolkit_tasks().call_open(s, &self.config, &self.node, &running)
        })??)
    }

    fn submit(&mut self) -> Result<Step> {
        let calls = self.ledger.fresh();
        let step = self.instance.call(|component, store| {
            let tasks = component.mcp_durable_toolkit_tasks();
            for call in calls.iter_mut() {
                if let Operation::Create(new) = &mut call.operation
                    && new.id.is_empty()
                {
                    new.id = tasks.call_new_id(&mut *store)?;
                }
            }
            tasks.call_submit(store, calls)
        });
        self.ledger.mark_submitted();
        step
    }

    fn tick(&mut self) -> Result<Step> {
        self.instance.call(|c, s| c.mcp_durable_toolkit_events().call_tick(s))
    }

    fn hear(&mut self, heard: &Heard) -> Result<Step> {
        self.instance.call(|component, store| {
            let events = component.mcp_durable_toolkit_events();
            match heard {
                Heard::Notification(payload) => events.call_notification(store, payload),
                Heard::Listening => events.call_listening(store, Ok(())),
                Heard::Lost(cause) => events.call_listening(store, Err(cause)),
            }
        })
    }

    fn follow(&mut self, step: Step) {
        let requests = self.instance.requests();
        for statement in requests.statements.drain(..) {
            let span = statement_span(&statement, |call| self.ledger.span(call));
            let (database, observer) = (self.database.clone(), self.ledger.observer.clone());
            self.statements.push(Box::pin(run_observed(database, statement, span, observer)));
        }
        if let (Some(channel), Some(target)) = (requests.listen.take(), &self.listen) {
            self.listener = listen(target.clone(), channel);
        }
        self.answered += step.replies.len();
        let mut delivery = Delivery::default();
        step.replies.into_iter().for_each(|reply| self.ledger.reply(reply, &mut delivery));
        step.signals.into_iter().for_each(|signal| self.ledger.signal(signal, &mut delivery));
        delivery.send();

        self.tick_soon = step.tick_after_ms == Some(0);
        // An early tick is harmless, so the timer only ever needs moving forward in the queue.
        if let Some(after @ 1..) = step.tick_after_ms {
            let deadline = Instant::now() + Duration::from_millis(after);
            if !self.timer_is_set || deadline + Duration::from_millis(1) < self.timer.deadline() {
                self.timer.as_mut().reset(deadline);
                self.timer_is_set = true;
            }
        }
    }

    /// Hands the node, its claims and its unanswered calls to a new instance.
    async fn recover(&mut self, trap: Error) -> Result<()> {
        tracing::error!("{trap}; starting a new instance");
        self.statements = InFlight::default();
        tokio::time::sleep(PAUSE_AFTER_TRAP).await;
        self.instance = Instance::new(self.bounds)?;
        self.open()?;
        self.ledger.replay(&trap);
        self.ledger.push(Operation::Ready);
        Ok(())
    }
}
