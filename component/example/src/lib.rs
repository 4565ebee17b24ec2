//! A tool component with no state of its own: a detached task, and paging with a handle.

wit_bindgen::generate!({ path: ["../../wit", "wit"], world: "example:library/library", generate_all });

use mcp_durable::toolkit::handle_types::Terms;
use mcp_durable::toolkit::settings::Config;
use mcp_durable::toolkit::types::{Claim, NewTask};
use mcp_durable::toolkit::{cache, store};

const CATALOGUE: [&str; 5] = ["Beloved", "Dune", "Emma", "Kindred", "Ulysses"];
const PAGE_SIZE: usize = 2;
const DAY_MS: u64 = 86_400_000;

struct Library;
export!(Library);

impl Guest for Library {
    fn browse(owner: String, cursor: Option<String>) -> Result<Shelf, String> {
        open()?;
        let after =
            cursor.map(|cursor| read("library/cursor", &cursor, Some(&owner))).transpose()?;
        let mut rest = CATALOGUE.into_iter().filter(|title| Some(*title) > after.as_deref());
        let titles: Vec<String> = rest.by_ref().take(PAGE_SIZE).map(String::from).collect();
        let next_cursor = rest.next().and(titles.last()).map(|last| {
            store::mint(&terms("library/cursor", Some(owner)), last.as_bytes(), now()).map_err(text)
        });
        Ok(Shelf { next_cursor: next_cursor.transpose()?, titles })
    }

    fn request(owner: String, place: u32) -> Result<(String, String), String> {
        open()?;
        let task = NewTask {
            tool: "request".into(),
            call: format!(r#"{{"place":{place}}}"#),
            trace: None,
            keep_ms: None,
            start: None,
            hidden: false,
            detached: true,
            repeatable: false,
            ttl: None,
            poll_interval_ms: None,
            idempotency_key: None,
        };
        let id = store::create(&owner, &task).map_err(text)?.task.id;
        let terms = Terms { lifetime_ms: DAY_MS, ..terms("library/receipt", None) };
        let receipt = store::mint(&terms, id.as_bytes(), now()).map_err(text)?;
        Ok((id, receipt))
    }

    fn deliver(receipt: String) -> Result<(), String> {
        open()?;
        let claim = Claim { task: read("library/receipt", &receipt, None)?, attempt: 1 };
        store::complete(&claim, r#"{"content":[{"type":"text","text":"delivered"}]}"#).map_err(text)
    }

    fn outcome(owner: String, task: String) -> Result<Option<String>, String> {
        open()?;
        Ok(store::get(&owner, &task).map_err(text)?.outcome)
    }
}

fn open() -> Result<(), String> {
    let config = Config {
        schema: Some(schema()),
        service: Some("library".into()),
        ..store::default_config()
    };
    store::open(&config, &[], None).map_err(text)
}

fn terms(purpose: &str, owner: Option<String>) -> Terms {
    let lifetime_ms = cache::cursor_lifetime(0);
    Terms { purpose: purpose.into(), owner, lifetime_ms, sealed: true, single_use: false }
}

fn read(purpose: &str, handle: &str, owner: Option<&str>) -> Result<String, String> {
    String::from_utf8(store::read(handle, purpose, owner, now()).map_err(text)?).map_err(text)
}

fn now() -> u64 {
    wasi::clocks::wall_clock::now().seconds * 1000
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
