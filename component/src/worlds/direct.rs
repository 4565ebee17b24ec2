//! The `direct` world: each function is one operation, run to its end.

use std::cell::RefCell;

use super::blocking::BlockingNode;
use super::wasi;
use crate::Codec;
use crate::bindings::calls::{
    CreateArgs, ListArgs, ListOwnArgs, Operation, Output, Owned, ParkArgs, StepArgs,
};
use crate::bindings::export;
use crate::bindings::exports::mcp_durable::toolkit::store::{Guest, HandleError};
use crate::bindings::handle_types::{Key, KeyInfo, Refusal, Terms};
use crate::bindings::settings::Config;
use crate::bindings::types::{
    Answer, Claim, Counts, Created, Detail, Filter, NewTask, Page, Question, Task, Ttl,
};
use crate::error::{Error, Result};

thread_local! {
    static NODE: RefCell<Option<BlockingNode>> = const { RefCell::new(None) };
    static CODEC: RefCell<Codec> = RefCell::new(Codec::new(wasi::random));
}

pub struct Direct;
export!(Direct);

fn with_node<T>(action: impl FnOnce(&mut BlockingNode) -> Result<T>) -> Result<T> {
    let unopened = || Error::invalid("this instance needs a call to open first");
    NODE.with_borrow_mut(|node| action(node.as_mut().ok_or_else(unopened)?))
}

fn perform(operation: Operation) -> Result<Output> {
    with_node(|node| node.perform(operation))
}

fn run(operation: Operation) -> Result<()> {
    perform(operation).map(drop)
}

macro_rules! output {
    ($case:ident, $operation:expr) => {
        perform($operation).map(|output| match output {
            Output::$case(value) => value,
            _ => unreachable!("each operation has one kind of output"),
        })
    };
}

fn with_keys<T>(
    attempt: impl Fn(&mut Codec, &[Key]) -> Result<T, Refusal>,
) -> Result<T, HandleError> {
    CODEC.with_borrow_mut(|codec| {
        let outcome = match attempt(codec, &[]) {
            Err(Refusal::NeedsKeys(need)) => {
                attempt(codec, &output!(Keys, Operation::LoadKeys(need))?)
            }
            outcome => outcome,
        };
        outcome.map_err(HandleError::Refused)
    })
}

impl From<Error> for HandleError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Guest for Direct {
    fn default_config() -> Config {
        Config::default()
    }

    fn open(config: Config, keys: Vec<Vec<u8>>, max_handle_bytes: Option<u32>) -> Result<()> {
        let node = BlockingNode::open(config)?;
        CODEC.with_borrow_mut(|codec| codec.configure(&keys, max_handle_bytes))?;
        NODE.set(Some(node));
        Ok(())
    }

    fn schema_sql(config: Config) -> Result<String> {
        crate::schema_sql(&config)
    }

    fn ready() -> Result<()> {
        run(Operation::Ready)
    }

    fn create(owner: String, task: NewTask) -> Result<Created> {
        let id = with_node(|node| Ok(node.new_id()))?;
        output!(Created, Operation::Create(CreateArgs { id, owner, task }))
    }

    fn get(owner: String, task: String) -> Result<Task> {
        output!(Task, Operation::Get(Owned { owner, task }))
    }

    fn answer(owner: String, task: String, answers: Vec<Answer>) -> Result<()> {
        run(Operation::Answer((Owned { owner, task }, answers)))
    }

    fn cancel(owner: String, task: String) -> Result<()> {
        run(Operation::Cancel(Owned { owner, task }))
    }

    fn delete(owner: String, task: String) -> Result<()> {
        run(Operation::Delete(Owned { owner, task }))
    }

    fn list_own(owner: String, after: Option<String>, limit: u32) -> Result<Page> {
        output!(Page, Operation::ListOwn(ListOwnArgs { owner, after, limit }))
    }

    fn save_step(claim: Claim, name: String, result: Option<String>) -> Result<()> {
        run(Operation::SaveStep(StepArgs { claim, name, result }))
    }

    fn set_message(claim: Claim, message: String) -> Result<()> {
        run(Operation::SetMessage((claim, message)))
    }

    fn park(
        claim: Claim,
        questions: Vec<Question>,
        continuation: String,
        delay_ms: u64,
    ) -> Result<()> {
        run(Operation::Park(ParkArgs { claim, questions, continuation, delay_ms }))
    }

    fn resume(task: Option<String>) -> Result<Option<Detail>> {
        Ok(output!(Detail, Operation::Resume(task))?.pop())
    }

    fn extend(claim: Claim, ttl: Ttl) -> Result<()> {
        run(Operation::Extend((claim, ttl)))
    }

    fn complete(claim: Claim, json: String) -> Result<()> {
        run(Operation::Complete((claim, json)))
    }

    fn fail(claim: Claim, json: String) -> Result<()> {
        run(Operation::Fail((claim, json)))
    }

    fn release(claim: Claim, cause: String) -> Result<()> {
        run(Operation::Release((claim, cause)))
    }

    fn list(filter: Filter, after: Option<String>, limit: u32) -> Result<Page> {
        output!(Page, Operation::List(ListArgs { filter, after, limit }))
    }

    fn count(filter: Filter) -> Result<Counts> {
        output!(Counts, Operation::Count(filter))
    }

    fn show(task: String) -> Result<Detail> {
        Ok(output!(Detail, Operation::Show(task))?.remove(0))
    }

    fn sweep() -> Result<u64> {
        output!(Swept, Operation::Sweep)
    }

    fn mint(terms: Terms, payload: Vec<u8>, now: u64) -> Result<String, HandleError> {
        with_keys(|codec, keys| codec.mint(&terms, &payload, now, keys))
    }

    fn read(
        handle: String,
        purpose: String,
        owner: Option<String>,
        now: u64,
    ) -> Result<Vec<u8>, HandleError> {
        let owner = owner.as_deref();
        let contents = with_keys(|codec, keys| codec.read(&handle, &purpose, owner, now, keys))?;
        if let Some(ticket) = contents.ticket
            && !output!(Redeemed, Operation::Redeem(ticket))?
        {
            return Err(HandleError::Refused(Refusal::Used));
        }
        Ok(contents.payload)
    }

    fn list_keys() -> Result<Vec<KeyInfo>> {
        output!(KeyInfos, Operation::ListKeys)
    }

    fn rotate_keys() -> Result<Vec<KeyInfo>> {
        output!(KeyInfos, Operation::RotateKeys)
    }
}
