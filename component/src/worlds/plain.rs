//! The interfaces that both worlds export as they are.

use super::World;
use crate::bindings::{cache, mcp, trace};
use crate::error::{Error, Result};

impl cache::Guest for World {
    fn preset(name: String) -> Option<cache::Policy> {
        crate::cache::preset(&name)
    }

    fn decide(request: cache::Request, hints: cache::Hints) -> Option<cache::Policy> {
        crate::cache::decide(&request, &hints)
    }

    fn stamp(request: cache::Request, result: String) -> Result<String> {
        crate::cache::stamp(&request, &result)
    }

    fn cursor_lifetime(page_ttl_ms: u64) -> u64 {
        crate::cache::cursor_lifetime(page_ttl_ms)
    }
}

impl trace::Guest for World {
    fn extract(meta: String) -> trace::Context {
        crate::trace::extract(&meta)
    }

    fn inject(meta: String, context: trace::Context) -> Result<String> {
        crate::trace::inject(&meta, &context)
    }
}

impl mcp::Guest for World {
    fn store_error(error: Error) -> mcp::ClientError {
        crate::mcp::store_error(error)
    }

    fn tasks_required() -> mcp::RpcError {
        crate::mcp::tasks_required()
    }

    fn check_question(
        question: mcp::QuestionKind,
        capabilities: String,
    ) -> Result<(), mcp::RpcError> {
        crate::mcp::check_question(&question, &capabilities)
    }

    fn check_answer(request: String, response: String) -> Result<(), mcp::RpcError> {
        crate::mcp::check_answer(&request, &response)
    }

    fn request_state_terms() -> mcp::StateTerms {
        crate::mcp::REQUEST_STATE_TERMS
    }

    fn safety_of(read_only: bool, idempotent: bool, setting: mcp::RepeatSetting) -> mcp::Safety {
        crate::mcp::safety_of(read_only, idempotent, setting)
    }

    fn can_hand_over(safety: mcp::Safety) -> bool {
        crate::mcp::can_hand_over(safety)
    }

    fn plan_wait(wait: mcp::Wait, deadline: mcp::Deadline) -> Result<Option<u64>, mcp::RpcError> {
        crate::mcp::plan_wait(wait, deadline)
    }

    fn upgrade_call(tool: String, call: String) -> Result<String, mcp::CannotRun> {
        crate::mcp::upgrade_call(&tool, &call)
    }

    fn upgrade_continuation(
        runner: mcp::Runner,
        continuation: String,
        asked: Vec<mcp::Asked>,
    ) -> Result<String, mcp::CannotRun> {
        crate::mcp::upgrade_continuation(runner, &continuation, &asked)
    }

    fn resume(
        rounds: String,
        asked: Vec<mcp::Asked>,
        safety: mcp::Safety,
        lost_ms: Option<u64>,
    ) -> Result<mcp::Position, mcp::CannotRun> {
        crate::mcp::resume(&rounds, &asked, safety, lost_ms)
    }

    fn ask(
        rounds: String,
        asked: Vec<mcp::Asked>,
        questions: Vec<mcp::Asking>,
    ) -> Result<(mcp::Position, Vec<String>)> {
        crate::mcp::ask(&rounds, &asked, &questions)
    }

    fn end_round(
        rounds: String,
        asked: Vec<mcp::Asked>,
        questions: Vec<mcp::Asking>,
        state: mcp::StateChange,
    ) -> Result<mcp::Round> {
        crate::mcp::end_round(&rounds, &asked, &questions, state)
    }

    fn recover(
        rounds: String,
        asked: Vec<mcp::Asked>,
        safety: mcp::Safety,
        code: i64,
    ) -> Result<mcp::Recovery> {
        crate::mcp::recover(&rounds, &asked, safety, code)
    }
}
