//! A node's options, checked and with their defaults filled in.

use std::ops::RangeInclusive;

use crate::bindings::settings::Config;
use crate::bindings::types::Ttl;
use crate::error::{Error, Result};
use crate::json;

const SECOND: u64 = 1000;
const DAY: u64 = 24 * 3600 * SECOND;
pub const MEBIBYTE: u64 = 1 << 20;

/// The longest time that may be given. Twice this still fits a Postgres timestamp exactly.
pub const CENTURY: u64 = 36_525 * DAY;

/// A result is copied a few times inside a memory of 4 GiB, and Postgres holds 1 GB in a value.
const MAX_PAYLOAD: u64 = 512 * MEBIBYTE;

/// The longest owner, service, tool name or key.
const MAX_LABEL: usize = 2000;

/// The default quotas.
pub const MAX_UNFINISHED_PER_OWNER: u32 = 1_000_000;
pub const MAX_STORED_BYTES_PER_OWNER: u64 = 16 * 1024 * MEBIBYTE;

pub struct Settings {
    pub schema: String,
    pub table: String,
    pub channel: String,
    pub service: String,
    pub realm: String,
    pub former_service: Option<String>,
    pub about: Option<String>,
    pub report_endings: bool,
    pub passive: bool,
    pub migrate: bool,
    pub sweep: bool,
    pub drop_after_serve: bool,
    pub ttl_ms: Option<u64>,
    pub keep_ms: Option<u64>,
    pub poll_interval_ms: u64,
    pub lease_ms: u64,
    pub patience_ms: u64,
    pub statement_timeout_ms: u64,
    pub connections: u32,
    pub concurrency: Option<u32>,
    pub tool_limits: Vec<(String, u32)>,
    pub max_running: u32,
    pub max_attempts: u32,
    pub max_result_bytes: u64,
    pub max_request_bytes: u64,
    pub max_json_depth: u32,
    pub max_questions: u32,
    pub max_steps: u32,
    pub max_running_per_owner: u32,
    pub max_unfinished_per_owner: u32,
    pub max_stored_bytes_per_owner: u64,
    pub max_queued_calls: u32,
    pub max_queued_bytes: u64,
}

#[allow(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Config {
    fn default() -> Self {
        Self {
            schema: None,
            table: None,
            channel: None,
            service: None,
            realm: None,
            former_service: None,
            about: None,
            report_endings: None,
            keep_ms: None,
            concurrency: None,
            tool_concurrency: None,
            max_running: None,
            max_steps: None,
            passive: None,
            migrate: None,
            sweep: None,
            drop_after_serve: None,
            ttl: None,
            poll_interval_ms: None,
            lease_ms: None,
            patience_ms: None,
            statement_timeout_ms: None,
            connections: None,
            max_attempts: None,
            max_result_bytes: None,
            max_request_bytes: None,
            max_json_depth: None,
            max_questions: None,
            max_running_per_owner: None,
            max_unfinished_per_owner: None,
            max_stored_bytes_per_owner: None,
            max_queued_calls: None,
            max_queued_bytes: None,
        }
    }
}

impl Settings {
    pub fn new(config: &Config) -> Result<Self> {
        let name = |option, value: &Option<String>, default| {
            identifier(option, value.as_deref().unwrap_or(default))
        };
        let number = |option, value: Option<u64>, default, range| {
            within(option, value.unwrap_or(default), range)
        };
        let count = |option, value: Option<u32>, default: u32, least: u64| {
            within(option, value.unwrap_or(default).into(), least..=1 << 30).map(|it| it as u32)
        };
        let payload = |option, value, default| number(option, value, default, 1..=MAX_PAYLOAD);
        let service = config.service.clone().unwrap_or_else(|| "default".into());
        check_label("the service", &service)?;
        let realm = config.realm.clone().unwrap_or_else(|| service.clone());
        check_label("the realm", &realm)?;
        config.former_service.iter().try_for_each(|it| check_label("the former service", it))?;
        if let Some(about) = &config.about {
            within("the size of about", about.len() as u64, 1..=8 << 10)?;
            json::check("about", about, 100)?;
        }
        let tool_limits = config.tool_concurrency.clone().unwrap_or_default();
        for (tool, limit) in &tool_limits {
            check_label("the tool's name", tool)?;
            count("a tool's concurrency", Some(*limit), 1, 1)?;
        }
        Ok(Self {
            schema: name("schema", &config.schema, "public")?,
            table: name("table", &config.table, "mcp_durable_tasks")?,
            channel: name("channel", &config.channel, "mcp_durable")?,
            former_service: config.former_service.clone().filter(|former| *former != service),
            service,
            realm,
            about: config.about.clone(),
            report_endings: config.report_endings.unwrap_or(false),
            keep_ms: keep_ms(config.keep_ms)?,
            concurrency: config
                .concurrency
                .map(|it| count("concurrency", Some(it), 1, 1))
                .transpose()?,
            tool_limits,
            max_running: count("max-running", config.max_running, 10_000, 1)?,
            max_steps: count("max-steps", config.max_steps, 1000, 1)?,
            passive: config.passive.unwrap_or(false),
            migrate: config.migrate.unwrap_or(true),
            sweep: config.sweep.unwrap_or(true),
            drop_after_serve: config.drop_after_serve.unwrap_or(false),
            ttl_ms: ttl_ms(config.ttl.unwrap_or(Ttl::Limited(DAY)))?,
            poll_interval_ms: poll_interval_ms(config.poll_interval_ms.unwrap_or(SECOND))?,
            lease_ms: number("lease-ms", config.lease_ms, 10 * SECOND, 100..=DAY)?,
            patience_ms: number("patience-ms", config.patience_ms, 2 * SECOND, 0..=DAY)?,
            statement_timeout_ms: number(
                "statement-timeout-ms",
                config.statement_timeout_ms,
                5 * SECOND,
                1..=DAY,
            )?,
            connections: count("connections", config.connections, 8, 4)?,
            max_attempts: count("max-attempts", config.max_attempts, 3, 1)?,
            max_result_bytes: payload("max-result-bytes", config.max_result_bytes, 64 * MEBIBYTE)?,
            max_request_bytes: payload(
                "max-request-bytes",
                config.max_request_bytes,
                16 * MEBIBYTE,
            )?,
            max_json_depth: count("max-json-depth", config.max_json_depth, 100, 1)?,
            max_questions: count("max-questions", config.max_questions, 256, 1)?,
            max_running_per_owner: count(
                "max-running-per-owner",
                config.max_running_per_owner,
                1000,
                1,
            )?,
            max_unfinished_per_owner: count(
                "max-unfinished-per-owner",
                config.max_unfinished_per_owner,
                MAX_UNFINISHED_PER_OWNER,
                1,
            )?,
            max_stored_bytes_per_owner: number(
                "max-stored-bytes-per-owner",
                config.max_stored_bytes_per_owner,
                MAX_STORED_BYTES_PER_OWNER,
                1..=1 << 53,
            )?,
            max_queued_calls: count("max-queued-calls", config.max_queued_calls, 65_536, 1)?,
            max_queued_bytes: number(
                "max-queued-bytes",
                config.max_queued_bytes,
                256 * MEBIBYTE,
                1..=1024 * MEBIBYTE,
            )?,
        })
    }

    pub fn tool_limit(&self, tool: &str) -> Option<u32> {
        self.tool_limits.iter().find(|(name, _)| name == tool).map(|(_, limit)| *limit)
    }

    /// Whether any limit is shared with the service's other nodes.
    pub fn has_limits(&self) -> bool {
        self.concurrency.is_some() || !self.tool_limits.is_empty()
    }

    /// A task of 0.1.0 has no realm, so who may read it goes by its service. This is a `LIKE` pattern
    /// for those that count as this node's: its own, with any digest if it ends in one, as a
    /// gateway's default does.
    pub fn kin(&self) -> String {
        const DIGEST: usize = 12;
        let is_digest =
            |text: &str| text.len() == DIGEST && text.bytes().all(|it| it.is_ascii_hexdigit());
        let escaped =
            |text: &str| text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let service = self.former_service.as_ref().unwrap_or(&self.service);
        match service.rsplit_once('-') {
            Some((name, digest)) if is_digest(digest) => escaped(name) + "-" + &"_".repeat(DIGEST),
            _ => escaped(service),
        }
    }

    pub fn beat_interval_ms(&self) -> u64 {
        self.lease_ms / 5
    }

    pub fn reconcile_interval_ms(&self) -> u64 {
        self.lease_ms / 2
    }

    pub fn check_request_size(&self, what: &str, bytes: usize) -> Result<()> {
        if bytes as u64 > self.max_request_bytes {
            return Err(Error::limit(what, "max-request-bytes", self.max_request_bytes));
        }
        Ok(())
    }

    pub fn check_request(&self, what: &str, text: &str) -> Result<()> {
        self.check_request_size(what, text.len())?;
        json::check(what, text, self.max_json_depth)
    }

    /// Says whether the result is a tool's error.
    pub fn check_result(&self, what: &str, text: &str) -> Result<bool> {
        if text.len() as u64 > self.max_result_bytes {
            return Err(Error::limit(what, "max-result-bytes", self.max_result_bytes));
        }
        json::check_result(what, text, self.max_json_depth)
    }
}

/// None is unlimited.
pub fn ttl_ms(ttl: Ttl) -> Result<Option<u64>> {
    match ttl {
        Ttl::Limited(ms) => within("ttl (in ms)", ms, 1..=CENTURY).map(Some),
        Ttl::Unlimited => Ok(None),
    }
}

pub fn keep_ms(ms: Option<u64>) -> Result<Option<u64>> {
    ms.map(|ms| within("keep (in ms)", ms, 1..=CENTURY)).transpose()
}

pub fn poll_interval_ms(ms: u64) -> Result<u64> {
    within("poll-interval-ms", ms, 1..=CENTURY)
}

pub fn within(option: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    Err(Error::invalid(format!("{option} must be from {least} to {most}, not {value}")))
}

/// For short text that Postgres compares, and so stores as `text`.
pub fn check_label(what: &str, text: &str) -> Result<()> {
    check_key(what, text)?;
    match text {
        "" => Err(Error::invalid(format!("{what} must not be empty"))),
        _ if text.contains('\0') => Err(Error::invalid(format!("{what} must not contain NUL"))),
        _ => Ok(()),
    }
}

pub fn check_key(what: &str, text: &str) -> Result<()> {
    if text.len() > MAX_LABEL {
        return Err(Error::invalid(format!("{what} must be at most {MAX_LABEL} bytes")));
    }
    Ok(())
}

/// These names go into SQL text, so they are held to a form that quoting cannot get wrong.
fn identifier(option: &str, name: &str) -> Result<String> {
    let valid = (1..=63).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit());
    valid.then(|| name.into()).ok_or_else(|| {
        Error::invalid(format!(
            "the {option} name {name:?} must be 1 to 63 ASCII letters, digits or underscores, not \
             starting with a digit"
        ))
    })
}
