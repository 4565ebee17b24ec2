//! What clients and workers do. A tool is named for its script, and everything that a worker writes
//! names its attempt, so that the model can tell whose write was stored.

use crate::bindings::calls::{CreateArgs, DeferArgs, Operation, Owned, ParkArgs, StepArgs};
use crate::bindings::types::{Answer, Claim, NewTask, Question, Start, Ttl};
use crate::model::{OWNER, STRANGER};

const TOOLS: [&str; 8] = ["complete", "report", "ask", "park", "wait", "hang", "steps", "busy"];

/// The tool `steps` has this many, and one of them is unsafe to repeat.
pub const STEPS: u32 = 4;
pub const UNSAFE_STEP: u32 = 2;

/// What a worker was started with, and how far it has got.
#[derive(Clone, Copy, Default)]
pub struct Script {
    pub resumed: bool,
    /// The durable steps that earlier runs have finished.
    pub steps_done: u32,
    pub writes: u32,
}

/// Under a limit, every task must be willing to wait.
pub fn create(random: &mut fastrand::Rng, limited: bool) -> Operation {
    let tool = TOOLS[random.usize(..TOOLS.len())];
    let starts = [Start::WhenFree, Start::WhenFree, Start::Elsewhere, Start::Now];
    let task = NewTask {
        tool: tool.into(),
        call: "{}".into(),
        trace: None,
        keep_ms: None,
        start: Some(starts[random.usize(..if limited { 3 } else { 4 })]),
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

/// A worker's next write, if it has one.
pub fn work(tool: &str, claim: &Claim, script: Script) -> Option<Operation> {
    let Script { resumed, steps_done, writes: step } = script;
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
        // Its first runs crash, each after a number of writes that goes by the task's id.
        ("steps", _) if attempt < 4 && step == u32::from(claim.task.as_bytes()[36] % 4) => {
            Operation::Release((claim, "it crashed".into()))
        }
        ("steps", _) if let Some((name, ends)) = step_writes(steps_done).nth(step as usize) => {
            let result = ends.then(|| attempt.to_string());
            Operation::SaveStep(StepArgs { claim, name: name.to_string(), result })
        }
        ("busy", 0) if attempt < 3 => {
            Operation::Defer(DeferArgs { claim, reason: "busy".into(), not_before_ms: None })
        }
        ("ask", 0) => Operation::Ask((claim, questions)),
        ("park", 0) if !resumed => park(claim, questions),
        ("wait", 0) if !resumed => park(claim, Vec::new()),
        _ => Operation::Complete((claim, attempt.to_string())),
    })
}

/// Each step that is left, and whether the write ends it or only begins it.
fn step_writes(done: u32) -> impl Iterator<Item = (u32, bool)> {
    let both = (done..STEPS).flat_map(|step| [(step, false), (step, true)]);
    both.filter(|(step, ends)| *ends || *step == UNSAFE_STEP)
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
        | Operation::Release((claim, _))
        | Operation::Complete((claim, _)) => Some(claim),
        Operation::SaveStep(step) => Some(&step.claim),
        Operation::Defer(defer) => Some(&defer.claim),
        Operation::Park(park) => Some(&park.claim),
        _ => None,
    }
}
