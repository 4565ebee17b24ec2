//! Tools that an upstream of 2025-11-25 will only run as a task of that revision.
//!
//! The gateway starts the task and waits for its result, so the rest of it sees an ordinary call.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::call::{Call, Event, Request};
use super::handshake::Connection;
use crate::wire::{Object, protocol};

/// The method that waits, and during which the upstream asks the task's questions.
pub const RESULT: &str = "tasks/result";

struct OlderTask {
    connection: Arc<Connection>,
    request: Request,
    call: Call,
    /// The parameters that name the task, while it runs.
    running: Option<Object>,
}

pub fn send(connection: &Arc<Connection>, request: &Request) -> Call {
    let mut request = request.clone();
    request.params.set("task", protocol::EMPTY);
    let call = connection.link.send(&request);
    let task = OlderTask { connection: connection.clone(), request, call, running: None };
    Call(stream::unfold(task, |mut task| async { Some((task.next().await, task)) }).boxed())
}

impl OlderTask {
    async fn next(&mut self) -> Event {
        loop {
            match self.call.next().await {
                Event::Reply(Ok(result)) if self.running.is_none() => {
                    let Some(id) = result.object("task").and_then(|mut task| task.remove("taskId"))
                    else {
                        return Event::Reply(Ok(result));
                    };
                    let params = self.running.insert(Object::new().with("taskId", id)).clone();
                    let waiting = Request { method: RESULT.into(), params, ..self.request.clone() };
                    self.call = self.connection.link.send(&waiting);
                }
                // The tool has started, so this must not be taken for a call that can be sent again.
                Event::Unsent(cause) if self.running.is_some() => return Event::Lost(cause),
                Event::Reply(mut outcome) => {
                    self.running = None;
                    outcome
                        .iter_mut()
                        .for_each(|result| result.remove_meta(protocol::RELATED_TASK));
                    return Event::Reply(outcome);
                }
                event => return event,
            }
        }
    }
}

impl Drop for OlderTask {
    fn drop(&mut self) {
        let Some(params) = self.running.take() else { return };
        let connection = self.connection.clone();
        let cancelling = async move { connection.link.request("tasks/cancel", params).await };
        let tracker = &self.connection.link.shared.context.tracker;
        tracker.spawn(tokio::time::timeout(Duration::from_secs(2), cancelling));
    }
}
