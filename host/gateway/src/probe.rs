//! What an upstream says about itself, and the service that follows from it.

use crate::options::Options;
use crate::setup;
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
    /// Its realm: an owner reaches a task only through a gateway of the task's realm.
    pub realm: String,
    /// The service that it belonged to in release 0.1.0.
    pub former_service: String,
}

impl Probe {
    pub(crate) fn new(upstream: &Supervisor, options: &Options) -> Self {
        let identity = upstream.identity();
        let text = |name| identity.info.string(name).unwrap_or_default().into_owned();
        let name = text("name");
        let service = setup::service(&name, options);
        let (realm, former_service) =
            (setup::realm(&name, options), setup::former_service(&name, options));
        let (revision, tools) = (identity.revision.into(), upstream.catalog().names());
        Self { name, version: text("version"), revision, tools, service, realm, former_service }
    }

    /// Whether `service` is a set-up of this same server, or `None` if its name does not say.
    pub fn is_server_of(&self, service: &str) -> Option<bool> {
        let server = setup::server_of(service).filter(|name| !name.is_empty())?;
        Some(server == setup::shortened(&self.name))
    }
}
