//! Decides what becomes of a task that has lost its worker.

use super::change::Write;
use crate::bindings::calls::{DeferArgs, StopReason};
use crate::bindings::types::{Cause, Claim};
use crate::call::Call;
use crate::database::statements::Requeue;
use crate::database::{Utf8, unexpected};
use crate::error::{ErrorKind, Result};
use crate::id::TaskId;
use crate::settings::CENTURY;

/// A longer cause is cut short: refusing it would leave the task with no worker.
const MAX_CAUSE: usize = 2000;

const FIRST_DELAY_MS: u64 = 100;
const LONGEST_DELAY_MS: u64 = 30_000;

#[derive(Clone, Copy)]
pub enum Loss<'a> {
    /// The worker ended for this cause, so long ago. It counts towards the task's attempts.
    Died { cause: &'a str, ago_ms: u64 },
    /// The worker was stopped for a cause that is not the task's doing, which does not count.
    HandedOver(&'a str),
    /// The node took the task but never ran it, so any task may go back.
    Unstarted,
    /// The worker could not start it, for this reason, and gives the least time to wait.
    Deferred(&'a str, Option<u64>),
    /// The task was stored, but its creator was told otherwise.
    Unconfirmed,
}

impl Call {
    pub async fn release(&self, claim: &Claim, cause: &str) -> Result<()> {
        self.settle_claim(claim, Loss::Died { cause: shortened(cause), ago_ms: 0 }).await
    }

    pub async fn hand_over(&self, claim: &Claim, cause: &str) -> Result<()> {
        self.settle_claim(claim, Loss::HandedOver(shortened(cause))).await
    }

    pub async fn defer(&self, DeferArgs { claim, reason, not_before_ms }: DeferArgs) -> Result<()> {
        self.settle_claim(&claim, Loss::Deferred(shortened(&reason), not_before_ms)).await
    }

    pub async fn give_up(&self, claim: &Claim, message: &str) -> Result<()> {
        let id = TaskId::parse(&claim.task)?;
        let _turn = self.turn(id).await?;
        self.fail_with(id, claim.attempt, Cause::Interrupted, shortened(message)).await
    }

    async fn settle_claim(&self, claim: &Claim, loss: Loss<'_>) -> Result<()> {
        self.settle(TaskId::parse(&claim.task)?, claim.attempt, loss).await
    }

    pub async fn settle(&self, id: TaskId, attempt: u32, loss: Loss<'_>) -> Result<()> {
        let began = self.node.runtime.now();
        let _turn = self.turn(id).await?;
        let origin = match self.origin(id, false).await {
            Ok(origin) => origin,
            Err(error) => return self.judge_claim(id, attempt, Err(error)).map(drop),
        };
        let unchanged = Requeue {
            id,
            attempt,
            delay_ms: 0,
            message: None,
            lost_ms: None,
            losses: 0,
            stalled: false,
        };
        let (cause, ago_ms, counts) = match loss {
            Loss::Died { cause, ago_ms } => (cause, ago_ms, true),
            Loss::HandedOver(cause) => (cause, 0, false),
            Loss::Unstarted => return self.requeue(unchanged).await,
            Loss::Deferred(reason, not_before_ms) => {
                let delay_ms = match not_before_ms {
                    Some(0) => 0,
                    least => least.unwrap_or(0).min(CENTURY) + self.backoff_ms(origin.stalls),
                };
                let message = Some(Utf8(reason.into()));
                return self
                    .requeue(Requeue { delay_ms, message, stalled: true, ..unchanged })
                    .await;
            }
            Loss::Unconfirmed => {
                let message =
                    "The task never started: its node lost the database while storing it.";
                return self.fail_with(id, attempt, Cause::NeverStarted, message).await;
            }
        };
        let most = self.node.settings.max_attempts;
        let verdict = if !origin.repeatable {
            "It is not declared safe to repeat, so it was not run again.".into()
        } else if counts && origin.setbacks + 1 >= most {
            format!("It has had all of its {most} attempts.")
        } else {
            let rerun = Requeue {
                delay_ms: if counts { self.backoff_ms(origin.setbacks) } else { 0 },
                message: Some(Utf8(format!("Running again, because {cause}."))),
                // The read above may have waited out an outage.
                lost_ms: Some(ago_ms + self.node.runtime.now() - began),
                losses: counts.into(),
                ..unchanged
            };
            return self.requeue(rerun).await;
        };
        let message = format!("The task was interrupted: {cause}. {verdict}");
        self.fail_with(id, attempt, Cause::Interrupted, &message).await
    }

    fn backoff_ms(&self, earlier_tries: u32) -> u64 {
        jittered_ms(earlier_tries, self.node.platform.random(1).first().copied().unwrap_or(0))
    }

    async fn requeue(&self, statement: Requeue) -> Result<()> {
        let (id, attempt) = (statement.id, statement.attempt);
        if let Write::Refused { maybe_committed } = self.write(id, 0, statement).await? {
            return match self.check_claim(id, attempt).await {
                Err(error) if maybe_committed && error.kind == ErrorKind::Stale => Ok(()),
                checked => checked.and(Err(unexpected())),
            };
        }
        self.node.tell_former_holder(id);
        self.node.let_go(id, attempt, StopReason::Superseded);
        Ok(())
    }
}

fn shortened(cause: &str) -> &str {
    &cause[..cause.floor_char_boundary(MAX_CAUSE)]
}

/// A wait that doubles with each try. Up to half of it is left to chance, so that tasks that were
/// lost together do not all come back together.
fn jittered_ms(earlier_tries: u32, random: u8) -> u64 {
    let longest = (FIRST_DELAY_MS << earlier_tries.min(16)).min(LONGEST_DELAY_MS);
    longest - longest * u64::from(random) / 510
}

#[test]
fn waits_double_up_to_a_limit_and_vary_by_half() {
    let range = |tries| (jittered_ms(tries, u8::MAX), jittered_ms(tries, 0));
    assert_eq!(
        [0, 1, 3, u32::MAX].map(range),
        [(50, 100), (100, 200), (400, 800), (15_000, 30_000)]
    );
}
