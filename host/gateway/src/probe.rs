//! What an upstream says about itself, and the service that follows from it.

use sha2::{Digest, Sha256};

use crate::options::{Options, Upstream};
use crate::upstream::Supervisor;

/// What an upstream says about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probe {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The revision of MCP that the gateway speaks to it.
    pub revision: String,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// The service that a gateway with these options belongs to.
    pub service: String,
}

impl Probe {
    pub(crate) fn new(upstream: &Supervisor, options: &Options) -> Self {
        let identity = upstream.identity();
        let text = |name| identity.info.string(name).unwrap_or_default().into_owned();
        let name = text("name");
        let service = options.service.clone().unwrap_or_else(|| service(&name, &options.upstream));
        let (revision, tools) = (identity.revision.into(), upstream.catalog().names());
        Self { name, version: text("version"), revision, tools, service }
    }
}

/// The default service, which tells apart servers that report the same name.
fn service(name: &str, upstream: &Upstream) -> String {
    let digest = match upstream {
        Upstream::Command { program, args } => {
            let words = [program].into_iter().chain(args).map(|word| word.as_encoded_bytes());
            Sha256::digest(words.collect::<Vec<_>>().join(&0))
        }
        Upstream::Http { url, .. } => Sha256::digest(url.as_str()),
        Upstream::InProcess(_) => Sha256::digest(""),
    };
    let name: String = name.chars().filter(char::is_ascii_graphic).take(48).collect();
    digest[..6].iter().fold(name + "-", |service, byte| format!("{service}{byte:02x}"))
}
