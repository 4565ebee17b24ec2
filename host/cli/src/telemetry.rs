//! Installs the process's logging and, if the environment asks for it, OTLP export.

use std::io::{IsTerminal, stderr};

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, filter_fn};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use mcp_durable::observer::SPAN_TARGET;

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// For people.
    #[default]
    Text,
    /// One JSON object on each line.
    Json,
}

/// Why logging or tracing could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// `RUST_LOG` is not a filter.
    #[error("RUST_LOG is not valid: {0}")]
    Filter(#[from] tracing_subscriber::filter::FromEnvError),
    /// An `OTEL_*` variable asks for something that cannot be done.
    #[error("cannot export traces as the OTEL_* variables ask: {0}")]
    Exporter(String),
    /// The process already has a subscriber.
    #[error(transparent)]
    Installed(#[from] tracing_subscriber::util::TryInitError),
}

/// Exports the remaining spans when dropped.
#[must_use]
pub struct Guard(Option<SdkTracerProvider>);

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}

/// Logs to standard error, filtered by `RUST_LOG`, and exports spans as `OTEL_*` says.
pub fn init(format: LogFormat) -> Result<Guard, SetupError> {
    let lines = tracing_subscriber::fmt::layer().with_writer(|| crate::stderr::Writer);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let levels =
        EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env()?;
    // Without a hint of its own here, an absent span layer would set the process's level to off.
    let not_spans = filter_fn(|it| it.target() != SPAN_TARGET).with_max_level_hint(Level::TRACE);
    let logs = lines.with_filter(levels.and(not_spans));

    // Nothing can be logged before the subscriber is installed.
    let mut warnings = Vec::new();
    let provider = wanted_protocol(&mut warnings).map(provider).transpose()?;
    let spans = provider.as_ref().map(|provider| {
        let ours = filter_fn(|it| it.target() == SPAN_TARGET).with_max_level_hint(Level::DEBUG);
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("mcp-durable"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(ours)
    });
    tracing_subscriber::registry().with(logs).with(spans).try_init()?;
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    Ok(Guard(provider))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_lowercase())
}

fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// How to export spans, if at all. The Rust SDK leaves these variables to the application. They are
/// often set for a whole cluster, so a value that cannot be honoured does not stop the start.
fn wanted_protocol(warnings: &mut Vec<String>) -> Option<Protocol> {
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return None;
    }
    let mut wanted = exporter_variable("ENDPOINT").is_some();
    if let Some(list) = variable("OTEL_TRACES_EXPORTER") {
        let names = list.split(',').map(str::trim);
        wanted = names.clone().any(|name| name == "otlp");
        warnings.extend(names.filter(|name| !matches!(*name, "otlp" | "none" | "")).map(|name| {
            format!("OTEL_TRACES_EXPORTER names {name:?}, which is ignored: only otlp is supported")
        }));
    }
    match exporter_variable("PROTOCOL").as_deref() {
        _ if !wanted => None,
        // The SDK would default to JSON, where the specification says protobuf.
        None | Some("http/protobuf") => Some(Protocol::HttpBinary),
        Some("http/json") => Some(Protocol::HttpJson),
        Some(other) => {
            warnings.push(format!(
                "OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}, so no traces are exported: use \
                 http/protobuf or http/json (port 4318)"
            ));
            None
        }
    }
}

fn provider(protocol: Protocol) -> Result<SdkTracerProvider, SetupError> {
    mcp_durable_gateway::auth::install_tls_provider();
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_protocol(protocol)
        .build()
        .map_err(|error| SetupError::Exporter(error.to_string()))?;
    let mut resource = Resource::builder();
    if variable("OTEL_SERVICE_NAME").is_none() {
        // The second step lets a name in OTEL_RESOURCE_ATTRIBUTES win over ours.
        resource = resource
            .with_service_name("mcp-durable")
            .with_detector(Box::new(EnvResourceDetector::new()));
    }
    let provider = SdkTracerProvider::builder().with_resource(resource.build());
    Ok(provider.with_batch_exporter(exporter).build())
}
