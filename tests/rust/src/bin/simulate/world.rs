//! The schedule: a minute of load and faults, then calm, in which everything must come to an end.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::actors::{self, Script};
use crate::bindings::calls::{Operation, Output, Owned, Signal, Step};
use crate::bindings::postgres::Statement;
use crate::bindings::settings::Config;
use crate::bindings::sql::{DatabaseError, Value};
use crate::bindings::types::{Claim, TaskStep};
use crate::database::{Database, Sabotage};
use crate::model::{Model, OWNER, Totals};
use crate::node::Node;

const STORM_MS: u64 = 60_000;
const CALM_MS: u64 = 45_000;
/// Under a limit, the queue that the storm has left takes longer to work off.
const LIMITED_CALM_MS: u64 = 240_000;

/// A node and the generation of its instance.
pub type Address = (usize, u32);

pub enum Event {
    Execute(Option<Address>, Statement),
    Rows(Address, u64, Result<Vec<Vec<Value>>, DatabaseError>),
    Notification(usize, String),
    Listening(usize),
    Tick(usize),
    Submit(usize, Vec<Operation>),
    Clients,
    Fault,
}

pub struct World<'a> {
    pub database: &'a mut Database,
    config: Config,
    pub random: fastrand::Rng,
    pub now: Rc<Cell<u64>>,
    events: BTreeMap<(u64, u64), Event>,
    serial: u64,
    pub nodes: Vec<Node>,
    workers: BTreeMap<(String, u32), Script>,
    pub model: Model,
    pub outage_until: u64,
    /// Percentages, which differ by seed.
    pub lost_statements: u8,
    pub lost_notifications: u8,
    loses_nodes: bool,
}

pub async fn simulate(database: &mut Database, seed: u64) -> Result<Totals> {
    database.reset().await?;
    let mut random = fastrand::Rng::with_seed(seed);
    let limit = (random.u8(..3) == 0).then_some(4);
    let concurrency = limit.filter(|_| database.sabotage != Some(Sabotage::Limit));
    let mut world = World {
        config: Config { concurrency, ..database.config() },
        database,
        lost_statements: [0, 3, 10][random.usize(..3)],
        lost_notifications: [0, 30, 100][random.usize(..3)],
        loses_nodes: random.u8(..4) > 0,
        random,
        now: Rc::default(),
        events: BTreeMap::new(),
        serial: 0,
        nodes: Vec::new(),
        workers: BTreeMap::new(),
        model: Model { limit, ..Model::default() },
        outage_until: 0,
    };
    (0..3).for_each(|_| world.add_node());
    world.after(0, Event::Clients);
    world.after(2000, Event::Fault);
    while let Some(((at, _), event)) = world.events.pop_first().filter(|it| it.0.0 < world.end()) {
        world.now.set(at);
        world.handle(event).await.with_context(|| format!("at {at} ms"))?;
    }
    world.check_rest()?;
    Ok(world.model.totals)
}

impl World<'_> {
    pub fn after(&mut self, delay: u64, event: Event) {
        self.serial += 1;
        self.events.insert((self.now.get() + delay, self.serial), event);
    }

    fn end(&self) -> u64 {
        STORM_MS + if self.model.limit.is_some() { LIMITED_CALM_MS } else { CALM_MS }
    }

    pub fn is_storm(&self) -> bool {
        self.now.get() < STORM_MS
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub fn latency(&mut self) -> u64 {
        if self.is_storm() && self.chance(4) {
            self.random.u64(..400)
        } else {
            self.random.u64(..4)
        }
    }

    fn add_node(&mut self) {
        self.nodes.push(Node::new(&self.now, &mut self.random, &self.config));
        self.after(0, Event::Submit(self.nodes.len() - 1, vec![Operation::Accept(true)]));
    }

    fn some_node(&mut self) -> usize {
        let open = self
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.alive && !node.closing && !node.draining);
        let open: Vec<usize> = open.map(|(place, _)| place).collect();
        open[self.random.usize(..open.len())]
    }

    async fn handle(&mut self, event: Event) -> Result<()> {
        let place = match event {
            Event::Execute(sender, statement) => return self.execute(sender, statement).await,
            Event::Clients => {
                self.clients();
                return Ok(());
            }
            Event::Fault => return self.fault(),
            Event::Rows((place, _), ..)
            | Event::Notification(place, _)
            | Event::Listening(place)
            | Event::Tick(place)
            | Event::Submit(place, _) => place,
        };
        let (node, now) = (&mut self.nodes[place], self.now.get());
        if !node.alive {
            return Ok(());
        }
        if let Some(wait) = node.paused_until.checked_sub(now).filter(|wait| *wait > 0) {
            self.after(wait, event);
            return Ok(());
        }
        let step = match event {
            Event::Rows((_, generation), id, rows) if generation == node.generation => {
                node.instance.rows(id, rows)
            }
            Event::Notification(_, payload) => node.instance.notification(&payload),
            Event::Listening(_) => node.instance.listening(Ok(())),
            Event::Tick(_) if node.tick_at.take_if(|at| *at <= now).is_some() => {
                node.instance.tick()
            }
            Event::Submit(_, operations) => {
                let calls = operations.into_iter().map(|operation| {
                    let task = actors::subject(&operation)
                        .and_then(|(task, _)| self.model.table.get(task));
                    let call = node.call(operation, task.map_or(0, |task| task.version));
                    self.model.called(&call.operation);
                    call
                });
                let calls = calls.collect();
                node.instance.submit(calls)
            }
            _ => return Ok(()),
        };
        self.follow(place, step)
    }

    fn follow(&mut self, place: usize, step: Step) -> Result<()> {
        let (machine, generation) =
            (self.nodes[place].machine.clone(), self.nodes[place].generation);
        for statement in machine.statements.take() {
            let delay = self.latency();
            self.after(delay, Event::Execute(Some((place, generation)), statement));
        }
        if machine.wants_to_listen.take() {
            self.after(3, Event::Listening(place));
        }
        let tick_at = step.tick_after_ms.map(|after| self.now.get() + after);
        if std::mem::replace(&mut self.nodes[place].tick_at, tick_at) != tick_at {
            step.tick_after_ms.into_iter().for_each(|after| self.after(after, Event::Tick(place)));
        }
        for reply in step.replies {
            let call = self.nodes[place].unanswered.remove(&reply.id).context("a second reply")?;
            self.model.replied(&call, &reply.outcome)?;
            match (&call.operation, reply.outcome) {
                (_, Ok(Output::Created(created))) => match created.claim {
                    Some(claim) => self.start(place, claim, false, &[])?,
                    None if created.queued => self.model.count("queued tasks"),
                    None => anyhow::bail!("a new task is neither held nor queued"),
                },
                (Operation::SaveStep(step), Ok(_)) => self.work(place, &step.claim),
                (Operation::Accept(false), _) => self.nodes[place].has_stopped = true,
                (Operation::Close, _) => self.nodes[place].alive = false,
                (Operation::SetMessage((claim, _)) | Operation::Ask((claim, _)), _) => {
                    self.work(place, claim)
                }
                _ => {}
            }
        }
        for signal in step.signals {
            match signal {
                Signal::Run(detail) => {
                    let claim = Claim { task: detail.task.id, attempt: detail.attempt };
                    self.start(place, claim, detail.continuation.is_some(), &detail.steps)?;
                    ensure!(!self.nodes[place].has_stopped, "a draining node was given a task");
                }
                Signal::Stop((claim, _)) => {
                    let running = &mut self.nodes[place].running;
                    let found = running.iter().position(|other| *other == claim);
                    running.remove(
                        found.with_context(|| {
                            format!("a stop for {claim:?}, which is not running")
                        })?,
                    );
                }
                _ => {}
            }
        }
        let node = &mut self.nodes[place];
        if node.has_stopped && !node.closing && node.running.is_empty() && !node.is_creating() {
            node.closing = true;
            self.after(0, Event::Submit(place, vec![Operation::Close]));
        }
        Ok(())
    }

    fn start(
        &mut self,
        place: usize,
        claim: Claim,
        resumed: bool,
        steps: &[TaskStep],
    ) -> Result<()> {
        self.model.started(&claim, steps)?;
        self.model.count("workers");
        self.workers.insert(
            (claim.task.clone(), claim.attempt),
            Script { resumed, steps_done: steps.len() as u32, writes: 0 },
        );
        self.work(place, &claim);
        self.nodes[place].running.push(claim);
        Ok(())
    }

    /// Workers here are deaf to `stop`, so that their late writes meet the fence.
    fn work(&mut self, place: usize, claim: &Claim) {
        let Some(script) = self.workers.get_mut(&(claim.task.clone(), claim.attempt)) else {
            return;
        };
        let operation = actors::work(&self.model.stories[&claim.task].tool, claim, *script);
        script.writes += 1;
        let longest = if self.chance(30) { 4000 } else { 20 };
        let delay = self.random.u64(..longest);
        self.after(delay, Event::Submit(place, operation.into_iter().collect()));
    }

    fn clients(&mut self) {
        let mut operations = Vec::new();
        let unfinished = self.model.table.iter().filter(|(_, task)| !task.is_terminal());
        let unfinished: Vec<(&String, u64)> =
            unfinished.map(|(id, task)| (id, task.version)).collect();
        if self.is_storm() {
            let (count, limited) = (self.random.u8(..3), self.model.limit.is_some());
            operations.extend((0..count).map(|_| actors::create(&mut self.random, limited)));
            for _ in 0..self.random.usize(..4).min(unfinished.len()) {
                let (task, version) = unfinished[self.random.usize(..unfinished.len())];
                operations.extend(
                    (0..self.random.u8(1..3))
                        .map(|_| actors::client(&mut self.random, task, version)),
                );
            }
        } else if self.now.get() < self.end() - CALM_MS / 2 {
            for (task, _) in unfinished {
                let owned = Owned { owner: OWNER.into(), task: task.clone() };
                let hangs = self.model.stories[task].tool == "hang";
                operations.push(if hangs {
                    Operation::Cancel(owned)
                } else {
                    actors::answer(owned, &["a", "b"], 0)
                });
            }
        }
        let (place, delay) =
            (self.some_node(), if self.is_storm() { self.random.u64(..1500) } else { 3000 });
        self.after(0, Event::Submit(place, operations));
        self.after(delay, Event::Clients);
    }

    fn fault(&mut self) -> Result<()> {
        let (place, now) = (self.some_node(), self.now.get());
        let delay = self.random.u64(2000..12_000);
        if now + delay < STORM_MS {
            self.after(delay, Event::Fault);
        }
        let kind = self.random.u8(..if self.loses_nodes { 7 } else { 3 });
        // A node that drains is not lost: it must cost no task anything.
        self.model.nodes_were_lost |= kind >= 3;
        self.model.count(
            ["outages", "traps", "drains", "kills", "closes", "pauses", "pauses"][kind as usize],
        );
        let (node, until) =
            (&mut self.nodes[place], (now + self.random.u64(1000..25_000)).min(STORM_MS));
        match kind {
            0 => self.outage_until = until,
            1 if node.paused_until <= now => {
                let calls = node.trap(&self.config);
                let step = node.instance.submit(calls);
                self.follow(place, step)?;
            }
            1 => {}
            2 => {
                node.draining = true;
                self.after(0, Event::Submit(place, vec![Operation::Accept(false)]));
                self.add_node();
            }
            3 => {
                node.alive = false;
                self.add_node();
            }
            4 => {
                node.closing = true;
                self.after(0, Event::Submit(place, vec![Operation::Close]));
                self.add_node();
            }
            _ => node.paused_until = until,
        }
        Ok(())
    }

    fn check_rest(&self) -> Result<()> {
        for (id, task) in &self.model.table {
            ensure!(task.is_terminal(), "task {id} is stuck: {task:?}");
        }
        for node in self.nodes.iter().filter(|node| node.alive) {
            ensure!(
                node.running.is_empty(),
                "workers are stuck, never stopped: {:?}",
                node.running
            );
            let unanswered: Vec<_> = node.unanswered.values().map(|call| &call.operation).collect();
            ensure!(unanswered.is_empty(), "calls are stuck, never answered: {unanswered:?}");
        }
        Ok(())
    }
}
