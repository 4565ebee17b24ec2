//! The one client of a gateway on standard input and output.
//!
//! Nobody shares the upstream with it, so an older upstream is told its own capabilities and may
//! ask it things at any time, as it could over a direct connection.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::mpsc;

use super::call::{Question, takes_questions};
use crate::options::Options;
use crate::wire::{Json, Object, protocol};

pub struct SoleClient {
    pub(super) capabilities: Json,
    pub(super) info: Option<Json>,
    /// Takes the questions that need no call. A client of the current revision has no such way.
    pub(super) questions: Option<mpsc::UnboundedSender<Box<Question>>>,
    roots: Mutex<Option<Object>>,
}

impl SoleClient {
    pub fn new(
        capabilities: Json,
        info: Option<Json>,
        questions: Option<mpsc::UnboundedSender<Box<Question>>>,
    ) -> Self {
        Self { capabilities, info, questions, roots: Mutex::default() }
    }

    /// Its capabilities, with forms added if the model fills them in.
    pub(super) fn declared(&self, options: &Options) -> Json {
        if !options.model_answers {
            return self.capabilities.clone();
        }
        let mut capabilities = self.capabilities.object().unwrap_or_default();
        let mut elicitation = capabilities.object("elicitation").unwrap_or_default();
        if !elicitation.has("form") {
            elicitation.set("form", protocol::EMPTY);
        }
        capabilities.set("elicitation", elicitation);
        capabilities.into()
    }

    pub(super) fn prefers_older(&self) -> bool {
        self.questions.is_some()
            && self.capabilities.object().is_some_and(|it| takes_questions(&it))
    }

    /// Its last answer to `roots/list`. Tasks outlive the client, and a process that starts after
    /// the client has gone must be held to the same roots.
    pub(super) fn roots(&self) -> MutexGuard<'_, Option<Object>> {
        self.roots.lock().expect("nothing panics while it holds the roots")
    }
}
