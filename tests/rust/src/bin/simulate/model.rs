//! The promises, as checks on every state of the table and every reply.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use crate::actors::subject;
use crate::bindings::calls::{Operation, Output};
use crate::bindings::types::{Claim, Error, ErrorKind};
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
    parked: BTreeSet<u32>,
    started: BTreeSet<u32>,
}

#[derive(Default)]
pub struct Model {
    pub table: BTreeMap<String, Stored>,
    pub stories: BTreeMap<String, Story>,
    /// Whether any node has died, paused or left. Until then nothing may be interrupted.
    pub nodes_were_lost: bool,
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
            Operation::Park(park) => _ = story.parked.insert(park.claim.attempt),
            _ => {}
        }
    }

    pub fn started(&mut self, claim: &Claim) -> Result<()> {
        let story = self.stories.get_mut(&claim.task).context("a task that nobody made was run")?;
        let previous = story.started.last().copied();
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
        for (id, before) in &self.table {
            let after = table.get(id);
            let story = &self.stories[id];
            match after {
                None => ensure!(story.has_ttl, "task {id} was lost"),
                Some(after) if after == before => {}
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
        ensure!(after.attempt >= before.attempt && after.reruns < 3, "the attempts are wrong");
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
            "failed" => ensure!(self.nodes_were_lost, "it failed though its node lives"),
            _ => ensure!(
                after.reruns == before.reruns || self.nodes_were_lost,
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
