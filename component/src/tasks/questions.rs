//! Asking, parking and answering.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::change::Write;
use super::read::State;
use crate::bindings::calls::{Owned, ParkArgs, StopReason};
use crate::bindings::types::{Answer, Claim, Question};
use crate::call::Call;
use crate::database::statements::{self, Ask, Park};
use crate::database::{Keyed, Payload, keyed_bytes, payload};
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;
use crate::settings::{CENTURY, check_key, within};

/// A continuation, and the delay if there is nothing to answer.
type Parking = (Payload, u64);

impl Call {
    pub async fn ask(&self, claim: &Claim, questions: Vec<Question>) -> Result<Vec<Answer>> {
        self.node.check_active("wait for answers; park the task")?;
        let (id, attempt) = (TaskId::parse(&claim.task)?, claim.attempt);
        let questions = self.check_questions(questions)?;
        let keys: Vec<String> = questions.iter().map(|(key, _)| key.clone()).collect();
        // The answer's hint may overtake the reply to the write.
        let (waiter, call) = (self.node.waiter(id, true), self.outlasting_outages());
        let asked = self.pose(id, attempt, questions, None).await?;
        self.leave_queue();

        if let Some(version) = asked.filter(|_| self.node.holds(claim)) {
            waiter.changed(version, None).await;
        }
        loop {
            let state = call.check_claim(id, attempt).await?;
            let answer = |key: &String| {
                Some(Answer { key: key.clone(), response: state.exchange(key)?.response.clone()? })
            };
            if let Some(answers) = keys.iter().map(answer).collect() {
                if asked.is_some() {
                    self.node.woke(state.task.updated_at);
                }
                return Ok(answers);
            }
            let (version, remaining_ms) = (state.task.version, state.remaining_ms);
            let hinted = state.held_here || state.watched_here;
            drop(state);
            if hinted {
                waiter.changed(version, remaining_ms).await;
            } else {
                call.mark_watched(id).await?;
            }
        }
    }

    pub async fn park(&self, arguments: ParkArgs) -> Result<()> {
        let ParkArgs { claim, questions, continuation, delay_ms } = arguments;
        let id = TaskId::parse(&claim.task)?;
        self.node.settings.check_request("the continuation", &continuation)?;
        let parking = (payload(continuation), within("the delay (in ms)", delay_ms, 0..=CENTURY)?);
        self.pose(id, claim.attempt, self.check_questions(questions)?, Some(parking)).await?;
        self.node.tell_former_holder(id);
        self.node.let_go(id, claim.attempt, StopReason::Superseded);
        Ok(())
    }

    pub async fn answer(&self, owned: Owned, answers: Vec<Answer>) -> Result<()> {
        let id = owned.id()?;
        let answers = answers.into_iter().map(|answer| (answer.key, answer.response));
        let answers = self.check_keyed("an answer", answers.collect())?;
        let bytes = keyed_bytes(&answers);

        let _turn = self.turn(id).await?;
        let statement =
            statements::Answer { id, owner: owned.owner.clone(), answers: answers.clone() };
        if let Write::Refused { .. } = self.write(id, bytes, statement).await? {
            let state = self.read(id, Some(&owned.owner)).await?;
            let is_open = |key| state.exchange(key).is_some_and(|it| it.response.is_none());
            if !state.is_finished() && answers.iter().any(|(key, _)| is_open(key)) {
                self.check_exchange_bytes(&state, bytes)?;
            }
        }
        Ok(())
    }

    /// Stores the questions that the task has not asked before. Gives the new version if that was
    /// all of them.
    async fn pose(
        &self,
        id: TaskId,
        attempt: u32,
        mut questions: Keyed,
        parking: Option<Parking>,
    ) -> Result<Option<u64>> {
        let all = questions.len();
        let _turn = self.turn(id).await?;
        while !questions.is_empty() || parking.is_some() {
            let (sent, bytes) = (questions.clone(), keyed_bytes(&questions));
            let written = match parking.clone() {
                None => self.write(id, bytes, Ask { id, attempt, questions: sent }).await?,
                Some((continuation, delay_ms)) => {
                    let bytes = bytes + continuation.borrow().len();
                    let statement = Park { id, attempt, continuation, delay_ms, questions: sent };
                    self.write(id, bytes, statement).await?
                }
            };
            let maybe_committed = match written {
                Write::Applied(version) => return Ok((questions.len() == all).then_some(version)),
                Write::Refused { maybe_committed } => maybe_committed,
            };
            let state = match self.check_claim(id, attempt).await {
                // Parking ends the claim, so this is what an unseen success looks like.
                Err(error)
                    if maybe_committed && parking.is_some() && error.kind == ErrorKind::Stale =>
                {
                    break;
                }
                checked => checked?,
            };
            let fresh = self.unasked(&state, &questions)?;
            if fresh.len() == questions.len() {
                return Err(crate::database::unexpected());
            }
            questions = Rc::new(fresh);
        }
        Ok(None)
    }

    fn unasked(&self, state: &State, questions: &Keyed) -> Result<Vec<(String, String)>> {
        let mut fresh = Vec::new();
        for (key, request) in questions.iter() {
            match state.exchange(key) {
                None => fresh.push((key.clone(), request.clone())),
                Some(earlier) if earlier.request == *request => {}
                Some(_) => {
                    let message = format!("the key {key:?} was already used for another question");
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
            }
        }
        self.check_question_count(state.exchanges.len() + fresh.len())?;
        self.check_exchange_bytes(state, keyed_bytes(&fresh))?;
        Ok(fresh)
    }

    fn check_questions(&self, questions: Vec<Question>) -> Result<Keyed> {
        self.check_question_count(questions.len())?;
        let mut keys = FxHashSet::default();
        for Question { key, .. } in &questions {
            check_key("a question's key", key)?;
            if !keys.insert(key) {
                return Err(Error::invalid(format!("two questions have the key {key:?}")));
            }
        }
        self.check_keyed(
            "a question",
            questions.into_iter().map(|it| (it.key, it.request)).collect(),
        )
    }

    fn check_keyed(&self, what: &str, keyed: Vec<(String, String)>) -> Result<Keyed> {
        let settings = &self.node.settings;
        settings.check_request_size(what, keyed_bytes(&keyed))?;
        keyed.iter().try_for_each(|(_, json)| settings.check_request(what, json))?;
        Ok(Rc::new(keyed))
    }

    fn check_question_count(&self, count: usize) -> Result<()> {
        let limit = self.node.settings.max_questions;
        if count > limit as usize {
            return Err(Error::limit("the task's questions", "max-questions", limit.into()));
        }
        Ok(())
    }

    fn check_exchange_bytes(&self, state: &State, more: usize) -> Result<()> {
        let stored = state.exchanges.iter().map(|exchange| {
            exchange.key.len()
                + exchange.request.len()
                + exchange.response.as_ref().map_or(0, String::len)
        });
        let limit = self.node.settings.max_result_bytes;
        if (stored.sum::<usize>() + more) as u64 > limit {
            return Err(Error::limit(
                "the task's questions and answers",
                "max-result-bytes",
                limit,
            ));
        }
        Ok(())
    }
}
