//! Questions for an older client, which takes them as requests on its call's stream.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::request::{Asker, Asking, Outlet};
use crate::wire::{Json, Object, message};
use mcp_durable::Question;

/// Asks the questions of one request.
#[derive(Default)]
pub struct Questions {
    /// A current server gives a URL elicitation no id, and an older client needs one. These are the
    /// ids that were made up here.
    elicitations: Mutex<Vec<Json>>,
}

impl Questions {
    /// Tells the client that those elicitations are over, once the server has gone past them. A
    /// current server has no notification for that.
    pub async fn complete(&self, outlet: &Outlet) {
        let ids = std::mem::take(&mut *self.elicitations.lock().expect("no holder panics"));
        for id in ids {
            let params = Object::new().with("elicitationId", id);
            outlet.notify("notifications/elicitation/complete", &params).await;
        }
    }
}

impl Asker for Questions {
    /// The request's id names the task and the key, so that any node can store the response.
    fn ask(&self, task: &str, question: &Question) -> Asking {
        // A question may be asked again, by any node, and a session must never see an id twice.
        let unique = RandomState::new().hash_one(SystemTime::now());
        let id = Json::from(format!("{task}/{unique:x} {}", question.key).as_str());
        let request = Json::raw(question.request.clone()).object().unwrap_or_default();
        let mut params = request.object("params").unwrap_or_default();
        if params.has("url") && !params.has("elicitationId") {
            params.set("elicitationId", id.clone());
            self.elicitations.lock().expect("no holder panics").push(id.clone());
        }
        let message = message::request(&id, &request.string("method").unwrap_or_default(), &params);
        let withdrawal =
            message::notification("notifications/cancelled", &Object::new().with("requestId", id));
        Asking { message, withdrawal }
    }
}

/// The task and the key of the question that a response answers.
pub fn question_of(id: &str) -> Option<(&str, &str)> {
    let (task, key) = id.split_once(' ')?;
    Some((task.split_once('/').map_or(task, |(task, _)| task), key))
}
