//! The promises, as checks on every state of the table and every reply.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use crate::actors::{STEPS, subject};
use crate::bindings::calls::{Operation, Output};
use crate::bindings::types::{Claim, Error, ErrorKind, TaskStep};
use crate::node::Pending;

pub const OWNER: &str = "owner";
pub const STRANGER: &str = "stranger";

/// How often each kind of thing happened.
pub type Totals = BTreeMap<&'static str, u64>;

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub version: u64,
    pub attempt: u32,
    pub status: String,
    pub outcome: Option<String>,
    pub message: Option<String>,
    pub answers: Vec<String>,
    pub reruns: i64,
    pub setbacks: i64,
    pub held: bool,
}

impl Stored {
    pub fn is_terminal(&self) -> bool {
        !matches!(self.status.as_str(), "working" | "input_required")
    }

    /// The attempt and step that wrote the status message.
    fn report(&self) -> Option<(u32, u32)> {
        let (attempt, step) =
            self.message.as_ref()?.strip_prefix("attempt ")?.split_once(" step ")?;
        attempt.parse().ok().zip(step.parse().ok())
    }
}

/// What was asked of a task, and which attempts were handed to a worker.
#[derive(Default)]
pub struct Story {
    pub tool: String,
    repeatable: bool,
    has_ttl: bool,
    cancelled: bool,
    crashed: bool,
    /// The attempts that were ended on purpose, by parking or deferring.
    parked: BTreeSet<u32>,
    /// The steps that a worker was told are stored: begun, and finished.
    steps_begun: BTreeSet<String>,
    steps_finished: BTreeMap<String, String>,
    started: BTreeSet<u32>,
}

#[derive(Default)]
pub struct Model {
    pub table: BTreeMap<String, Stored>,
    pub stories: BTreeMap<String, Story>,
    /// Whether any node has died, paused or left. Until then nothing may be interrupted.
    pub nodes_were_lost: bool,
    /// The most tasks that may be held at once.
    pub limit: Option<u32>,
    pub totals: Totals,
}

impl Model {
    pub fn count(&mut self, name: &'static str) {
        *self.totals.entry(name).or_default() += 1;
    }

    pub fn called(&mut self, operation: &Operation) {
        let Some((task, owner)) = subject(operation) else { return };
        let story = self.stories.entry(task.into()).or_default();
        match operation {
            Operation::Create(new) => {
                (story.tool, story.repeatable) = (new.task.tool.clone(), new.task.repeatable);
                story.has_ttl = new.task.ttl.is_some();
            }
            Operation::Cancel(_) => story.cancelled |= owner == Some(OWNER),
            Operation::Release(_) => story.crashed = true,
            Operation::Park(park) => _ = story.parked.insert(park.claim.attempt),
            Operation::Defer(defer) => _ = story.parked.insert(defer.claim.attempt),
            _ => {}
        }
    }

    pub fn started(&mut self, claim: &Claim, steps: &[TaskStep]) -> Result<()> {
        let story = self.stories.get_mut(&claim.task).context("a task that nobody made was run")?;
        let previous = story.started.last().copied();
        // A paused node may be handed its claim long after a later attempt has gone further.
        if self.table.get(&claim.task).is_some_and(|stored| stored.attempt == claim.attempt) {
            let result = |name: &String| steps.iter().find(|it| it.name == *name)?.result.as_ref();
            for (name, stored) in &story.steps_finished {
                ensure!(result(name) == Some(stored), "{claim:?} would run step {name} again");
            }
            for name in &story.steps_begun {
                ensure!(result(name).is_some(), "{claim:?} would repeat the unsafe step {name}");
            }
        }
        let in_order =
            steps.iter().zip(0..STEPS).all(|(step, place)| step.name == place.to_string());
        ensure!(in_order, "{claim:?} has skipped a step: {steps:?}");
        if !steps.is_empty() {
            *self.totals.entry("runs that go on from a step").or_default() += 1;
        }
        ensure!(story.started.insert(claim.attempt), "{claim:?} was run twice");
        if let Some(previous) = previous.filter(|previous| !story.parked.contains(previous)) {
            ensure!(
                story.repeatable,
                "{claim:?} repeats attempt {previous} of an unrepeatable task"
            );
            self.count("reruns");
        } else if previous.is_some() {
            self.count("resumes");
        }
        Ok(())
    }

    pub fn observe(&mut self, table: Vec<(String, Stored)>) -> Result<()> {
        let table: BTreeMap<String, Stored> = table.into_iter().collect();
        let held = table.values().filter(|task| task.held).count() as u32;
        ensure!(self.limit.is_none_or(|limit| held <= limit), "{held} claims are over the limit");
        if self.limit == Some(held) {
            self.count("states at the limit");
        }
        for (id, before) in &self.table {
            let after = table.get(id);
            let story = &self.stories[id];
            match after {
                None => ensure!(story.has_ttl, "task {id} was lost"),
                // Neither a step nor the passing of a deadline is a change that an owner is shown.
                Some(after)
                    if *before
                        == Stored {
                            setbacks: before.setbacks,
                            held: before.held,
                            ..after.clone()
                        } => {}
                Some(after) => self
                    .check_change(story, before, after)
                    .with_context(|| format!("task {id} went from {before:?} to {after:?}"))?,
            }
        }
        self.table = table;
        Ok(())
    }

    fn check_change(&self, story: &Story, before: &Stored, after: &Stored) -> Result<()> {
        ensure!(!before.is_terminal(), "a terminal state changed");
        ensure!(after.version == before.version + 1, "the version did not rise by one");
        ensure!(after.attempt >= before.attempt && after.setbacks < 3, "the attempts are wrong");
        for (earlier, later) in before.answers.iter().zip(&after.answers) {
            ensure!(earlier.is_empty() || earlier == later, "the first answer did not win");
            ensure!(!later.contains(STRANGER), "a stranger answered");
        }
        if let Some(report) = after.report().filter(|report| Some(*report) != before.report()) {
            ensure!(report.0 == before.attempt, "a stale attempt's write was accepted");
            ensure!(Some(report) > before.report(), "an older message replaced a newer one");
        }
        let outcome = after.outcome.as_deref().unwrap_or_default();
        match after.status.as_str() {
            "completed" => ensure!(
                outcome == before.attempt.to_string(),
                "a stale attempt's write was accepted"
            ),
            "cancelled" => ensure!(story.cancelled, "its owner never cancelled it"),
            "failed" if outcome.contains("time to live") => {
                ensure!(story.has_ttl, "it expired early")
            }
            "failed" if outcome.contains("never started") => {
                ensure!(story.started.is_empty(), "it had started")
            }
            "failed" => {
                ensure!(self.nodes_were_lost || story.crashed, "it failed though its node lives")
            }
            _ => ensure!(
                after.reruns == before.reruns || self.nodes_were_lost || story.crashed,
                "it was taken from a live node"
            ),
        }
        Ok(())
    }

    pub fn replied(&mut self, call: &Pending, outcome: &Result<Output, Error>) -> Result<()> {
        self.check_reply(call, outcome)
            .with_context(|| format!("{:?} got {outcome:?}", call.operation))
    }

    fn check_reply(&mut self, call: &Pending, outcome: &Result<Output, Error>) -> Result<()> {
        let Some((task, owner)) = subject(&call.operation) else { return Ok(()) };
        let may_be_discarded = self.stories[task].has_ttl;
        let output = match outcome.as_ref().map_err(|error| error.kind) {
            Err(ErrorKind::Unavailable | ErrorKind::Closed) => return Ok(()),
            Err(ErrorKind::NotFound) if owner == Some(STRANGER) || may_be_discarded => {
                return Ok(());
            }
            Err(ErrorKind::Stale | ErrorKind::Finished) if owner.is_none() => {
                self.count("refused writes");
                return self.check_refusal(&call.operation, task);
            }
            Err(_) => bail!("no such error was due"),
            Ok(_) if owner == Some(STRANGER) => bail!("a stranger was served"),
            Ok(output) => output,
        };
        let Some(stored) = self.table.get(task) else {
            ensure!(may_be_discarded, "an acknowledged task is not stored");
            return Ok(());
        };
        let kept = match (&call.operation, output) {
            (Operation::Watch((_, seen)), Output::Task(task)) => {
                task.version >= call.version && (task.version > *seen || stored.is_terminal())
            }
            (_, Output::Task(task)) => (call.version..=stored.version).contains(&task.version),
            (_, Output::Answers(answers)) => {
                answers.iter().map(|it| &it.response).eq(&stored.answers)
            }
            (Operation::Complete((_, result)), _) => stored.outcome.as_ref() == Some(result),
            (Operation::Defer(defer), _) => stored.attempt > defer.claim.attempt,
            (Operation::SaveStep(step), _) => {
                let story = self.stories.get_mut(task).context("no story")?;
                match step.result.clone() {
                    Some(result) => {
                        _ = story.steps_finished.entry(step.name.clone()).or_insert(result)
                    }
                    None => _ = story.steps_begun.insert(step.name.clone()),
                }
                true
            }
            (Operation::Cancel(_), _) => stored.is_terminal(),
            (Operation::Park(park), _) => stored.attempt > park.claim.attempt,
            _ => true,
        };
        ensure!(kept, "but the table has {stored:?}");
        Ok(())
    }

    fn check_refusal(&self, operation: &Operation, task: &str) -> Result<()> {
        let (Some(stored), Some(claim)) = (self.table.get(task), crate::actors::claim(operation))
        else {
            return Ok(());
        };
        ensure!(
            stored.is_terminal() || stored.attempt > claim.attempt,
            "the claim is good: {stored:?}"
        );
        let own_result = matches!(operation, Operation::Complete((_, it)) if stored.outcome.as_ref() == Some(it));
        ensure!(!own_result, "a write that was stored was reported as refused");
        Ok(())
    }
}
