//! One request to the upstream inside a task: its progress, and an older upstream's questions.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::answers::response;
use super::head::Head;
use crate::store_errors::persist;
use crate::upstream::{self, Event, Question};
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::mcp::{self, Rounds};
use mcp_durable::{Answer, Worker};

/// The least time between two writes of a status message. Those in between are skipped.
const MESSAGE_GAP: Duration = Duration::from_millis(100);

/// The name of a question that the upstream sent as a request, and so gave no key.
const UNNAMED: &str = r#""""#;

/// Work with the store that must not hold up the upstream's reply.
enum Done {
    Message,
    Answer(Option<Answer>),
    Failed(RpcError),
}

pub struct Turn<'a> {
    worker: &'a Worker,
    rounds: &'a mut Rounds,
    call: &'a upstream::Request,
    answer_timeout: Option<Duration>,
    chores: FuturesUnordered<BoxFuture<'a, Done>>,
}

impl<'a> Turn<'a> {
    pub fn new(
        worker: &'a Worker,
        rounds: &'a mut Rounds,
        call: &'a upstream::Request,
        answer_timeout: Option<Duration>,
    ) -> Self {
        Self { worker, rounds, call, answer_timeout, chores: FuturesUnordered::new() }
    }

    /// The upstream's reply, or why there is none.
    pub async fn run(mut self, head: &mut Head) -> Result<Outcome, String> {
        let mut writing = false;
        loop {
            if !writing && let Some(progress) = head.progress.take() {
                writing = true;
                self.set_message(status_message(&progress));
            }
            let event = match head.event.take() {
                Some(event) => event,
                None => tokio::select! {
                    event = head.call.next() => event,
                    Some(done) = self.chores.next() => {
                        match done {
                            Done::Message => writing = false,
                            Done::Answer(answer) => answer.into_iter().for_each(|it| self.rounds.answered(it)),
                            Done::Failed(error) => return Ok(Err(error)),
                        }
                        continue;
                    }
                },
            };
            match event {
                Event::Progress(params) => head.progress = Some(params),
                Event::Question(question) => self.ask(question),
                Event::Reply(outcome) => return Ok(outcome),
                Event::Lost(cause) | Event::Unsent(cause) | Event::Busy { cause, .. } => {
                    return Err(cause.to_string());
                }
                Event::Log(_) | Event::Notification(..) | Event::Task(_) => {}
            }
        }
    }

    fn set_message(&mut self, message: String) {
        let worker = self.worker;
        let writing = async move {
            _ = worker.set_message(message).await;
            tokio::time::sleep(MESSAGE_GAP).await;
            Done::Message
        };
        self.chores.push(writing.boxed());
    }

    fn ask(&mut self, mut question: Box<Question>) {
        let (request, capabilities) = (question.request.text(), self.call.capabilities().text());
        let stored = mcp::check_question(request, &capabilities)
            .and_then(|()| self.rounds.question(UNNAMED, request));
        let stored = match stored {
            Ok(stored) => stored,
            Err(error) => return question.refuse(error),
        };
        let (worker, limit) = (self.worker, self.answer_timeout.unwrap_or(Duration::MAX));
        let asking = async move {
            match tokio::time::timeout(limit, persist(|| worker.ask(vec![stored.clone()]))).await {
                Ok(Ok(mut answers)) => Done::Answer(answers.pop().inspect(|answer| {
                    let malformed = || RpcError::invalid_params("the answer is not an object");
                    let answer = response(answer.response.clone());
                    question.answer(answer.and_then(|it| it.object().ok_or_else(malformed)));
                })),
                Ok(Err(error)) => {
                    question.refuse(RpcError::from(error));
                    Done::Answer(None)
                }
                Err(_) => {
                    Done::Failed(RpcError::internal(format!("no answer came within {limit:?}")))
                }
            }
        };
        self.chores.push(asking.boxed());
    }
}

fn status_message(progress: &Object) -> String {
    let number = |name| progress.get(name).map(Json::text);
    match (progress.string("message"), number("progress").unwrap_or("0"), number("total")) {
        (Some(message), ..) => message.into(),
        (None, done, Some(total)) => format!("{done}/{total}"),
        (None, done, None) => done.into(),
    }
}
