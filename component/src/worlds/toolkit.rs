//! The `toolkit` world: one long-lived instance, stepped by its host.

use std::cell::RefCell;
use std::rc::Rc;

use super::wasi;
use crate::bindings::calls::{Call, Step};
use crate::bindings::exports::mcp_durable::toolkit::{events, handles, recovery, tasks};
use crate::bindings::handle_types::{Contents, Key, Packed, Protection, Refusal, Terms};
use crate::bindings::postgres::{self, Statement};
use crate::bindings::settings::Config;
use crate::bindings::{Running, export};
use crate::database::Rows;
use crate::error::{Error, Result};
use crate::{Codec, Ids, Instance, Platform};

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
    static IDS: RefCell<Ids> = RefCell::default();
    static CODEC: RefCell<Codec> = RefCell::new(Codec::new(wasi::random));
}

pub struct Toolkit;
export!(Toolkit);

impl Platform for Toolkit {
    fn query(&self, statement: &Statement) {
        postgres::query(statement);
    }

    fn listen(&self, channel: &str) {
        postgres::listen(channel);
    }

    fn monotonic_ms(&self) -> u64 {
        wasi::monotonic_ms()
    }

    fn wall_micros(&self) -> u64 {
        wasi::wall_micros()
    }

    fn random(&self, length: usize) -> Vec<u8> {
        wasi::random(length as u64)
    }
}

fn step(event: impl FnOnce(&mut Instance) -> Step) -> Step {
    INSTANCE.with_borrow_mut(|instance| event(instance.as_mut().expect("open comes first")))
}

impl tasks::Guest for Toolkit {
    fn new_id() -> String {
        IDS.with_borrow_mut(|ids| ids.next(&Toolkit))
    }

    fn open(config: Config, node: String, running: Vec<Running>) -> Result<()> {
        if INSTANCE.with_borrow(Option::is_some) {
            return Err(Error::invalid("the instance is already open"));
        }
        INSTANCE.set(Some(Instance::open(Rc::new(Toolkit), &config, node, running)?));
        Ok(())
    }

    fn submit(calls: Vec<Call>) -> Step {
        step(|instance| instance.submit(calls))
    }

    fn schema_sql(config: Config) -> Result<String> {
        crate::schema_sql(&config)
    }

    fn index_sql(config: Config) -> Result<String> {
        crate::index_sql(&config)
    }

    fn session_sql() -> String {
        crate::session_sql()
    }
}

impl recovery::Guest for Toolkit {
    fn blame(calls: Vec<recovery::Suspect>) -> Option<recovery::Verdict> {
        let suspects = calls.iter().map(|it| (it.operation.as_str(), it.bytes, it.traps));
        let (place, replay) = crate::recovery::blame(suspects)?;
        Some(recovery::Verdict { place: place as u32, replay })
    }

    fn ends_connection(sqlstate: Option<String>) -> bool {
        crate::recovery::ends_connection(sqlstate.as_deref())
    }
}

impl events::Guest for Toolkit {
    fn rows(id: u64, outcome: Rows) -> Step {
        step(|instance| instance.rows(id, outcome))
    }

    fn notification(payload: String) -> Step {
        step(|instance| instance.notification(&payload))
    }

    fn listening(state: Result<(), String>) -> Step {
        step(|instance| instance.listening(state))
    }

    fn tick() -> Step {
        step(Instance::tick)
    }
}

impl handles::Guest for Toolkit {
    fn configure(secrets: Vec<Vec<u8>>, max_bytes: Option<u32>) -> Result<()> {
        CODEC.with_borrow_mut(|codec| codec.configure(&secrets, max_bytes))
    }

    fn mint(
        terms: Terms,
        payload: Vec<u8>,
        now: u64,
        keys: Option<Vec<Key>>,
    ) -> Result<String, Refusal> {
        let keys = keys.unwrap_or_default();
        CODEC.with_borrow_mut(|codec| codec.mint(&terms, &payload, now, &keys))
    }

    fn read(
        handle: String,
        purpose: String,
        owner: Option<String>,
        now: u64,
        keys: Option<Vec<Key>>,
    ) -> Result<Contents, Refusal> {
        let keys = keys.unwrap_or_default();
        CODEC.with_borrow_mut(|codec| codec.read(&handle, &purpose, owner.as_deref(), now, &keys))
    }

    fn mint_packed(
        payload: Packed,
        protection: Protection,
        now: u64,
        keys: Option<Vec<Key>>,
    ) -> Result<String, Refusal> {
        let keys = keys.as_deref().unwrap_or_default();
        CODEC.with_borrow_mut(|codec| codec.mint_parts(payload.parts()?, protection, now, keys))
    }

    fn read_packed(handle: Packed, now: u64, keys: Option<Vec<Key>>) -> Result<Contents, Refusal> {
        let keys = keys.as_deref().unwrap_or_default();
        CODEC.with_borrow_mut(|codec| codec.read_parts(handle.parts()?, now, keys))
    }
}
