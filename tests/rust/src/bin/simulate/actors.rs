//! What clients and workers do. A tool is named for its script, and everything that a worker writes
//! names its attempt, so that the model can tell whose write was stored.

use crate::bindings::calls::{CreateArgs, Operation, Owned, ParkArgs};
use crate::bindings::types::{Answer, Claim, NewTask, Question, Ttl};
use crate::model::{OWNER, STRANGER};

const TOOLS: [&str; 6] = ["complete", "report", "ask", "park", "wait", "hang"];

pub fn create(random: &mut fastrand::Rng) -> Operation {
    let tool = TOOLS[random.usize(..TOOLS.len())];
    let task = NewTask {
        tool: tool.into(),
        call: "{}".into(),
        trace: None,
        keep_ms: None,
        start: None,
        hidden: false,
        detached: false,
        repeatable: random.bool(),
        ttl: (tool == "hang" && random.bool()).then(|| Ttl::Limited(random.u64(1000..20_000))),
        poll_interval_ms: None,
        idempotency_key: None,
    };
    Operation::Create(CreateArgs { id: String::new(), owner: OWNER.into(), task })
}

pub fn client(random: &mut fastrand::Rng, task: &str, version: u64) -> Operation {
    let owner = if random.u8(..5) == 0 { STRANGER } else { OWNER };
    let owned = Owned { owner: owner.into(), task: task.into() };
    match random.u8(..12) {
        0 => Operation::Cancel(owned),
        1..=5 => answer(owned, &["a", "b"][random.usize(..2)..], random.u32(..)),
        6..=7 => Operation::Watch((owned, version)),
        _ => Operation::Get(owned),
    }
}

pub fn answer(owned: Owned, keys: &[&str], serial: u32) -> Operation {
    let response = format!(r#""{} {serial}""#, owned.owner);
    let answers =
        keys.iter().map(|key| Answer { key: key.to_string(), response: response.clone() });
    Operation::Answer((owned, answers.collect()))
}

/// A worker's write number `step`, if it has one.
pub fn work(tool: &str, claim: &Claim, resumed: bool, step: u32) -> Option<Operation> {
    let (attempt, claim) = (claim.attempt, claim.clone());
    let questions =
        ["a", "b"].map(|key| Question { key: key.into(), request: "{}".into() }).to_vec();
    let park = |claim, questions| {
        Operation::Park(ParkArgs { claim, questions, continuation: "{}".into(), delay_ms: 700 })
    };
    Some(match (tool, step) {
        ("hang", _) => return None,
        ("report", 0..=3) => {
            Operation::SetMessage((claim, format!("attempt {attempt} step {step}")))
        }
        ("ask", 0) => Operation::Ask((claim, questions)),
        ("park", 0) if !resumed => park(claim, questions),
        ("wait", 0) if !resumed => park(claim, Vec::new()),
        _ => Operation::Complete((claim, attempt.to_string())),
    })
}

/// The task that an operation is about, and the owner who asks, if one does.
pub fn subject(operation: &Operation) -> Option<(&str, Option<&str>)> {
    match operation {
        Operation::Get(it)
        | Operation::Cancel(it)
        | Operation::Watch((it, _))
        | Operation::Answer((it, _)) => Some((&it.task, Some(&it.owner))),
        Operation::Create(new) => Some((&new.id, None)),
        _ => claim(operation).map(|claim| (claim.task.as_str(), None)),
    }
}

pub fn claim(operation: &Operation) -> Option<&Claim> {
    match operation {
        Operation::SetMessage((claim, _))
        | Operation::Ask((claim, _))
        | Operation::Complete((claim, _)) => Some(claim),
        Operation::Park(park) => Some(&park.claim),
        _ => None,
    }
}
