//! `sslmode` and its files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ProtocolVersion};
use tokio_postgres::config::{SslMode, SslNegotiation};

use super::conninfo::Parameters;
use super::verifier::{Trust, Verifier};

static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Mode {
    #[default]
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, PartialEq)]
pub(super) enum Roots {
    System,
    File(PathBuf),
}

#[derive(Default)]
pub(super) struct Tls {
    pub mode: Mode,
    pub negotiation: SslNegotiation,
    pub roots: Option<Roots>,
    revocations: Option<PathBuf>,
    /// The client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
    excluded: Vec<ProtocolVersion>,
    send_name: bool,
}

impl Tls {
    pub fn new(parameters: &Parameters) -> Result<Self, String> {
        let file = |name, default| {
            let default = || Some(parameters.home.as_ref()?.join(".postgresql").join(default));
            let given = parameters.get(name).map(PathBuf::from);
            given.or_else(|| default().filter(|path| path.exists()))
        };
        let modes = [
            ("disable", Mode::Disable),
            ("allow", Mode::Allow),
            ("prefer", Mode::Prefer),
            ("require", Mode::Require),
            ("no-verify", Mode::Require),
            ("verify-ca", Mode::VerifyCa),
            ("verify-full", Mode::VerifyFull),
        ];
        let mode = parameters.choice("sslmode", &modes)?;
        // node-postgres's `no-verify` checks nothing, even where a root certificate is at hand.
        let unchecked =
            parameters.get("sslmode").is_some_and(|it| it.eq_ignore_ascii_case("no-verify"));
        let root_file = file("sslrootcert", "root.crt").filter(|_| !unchecked);
        // Anyone can get a certificate from a public authority, so there only the name proves much.
        let (mode, roots) = match (mode, root_file) {
            (None | Some(Mode::VerifyFull), Some(path)) if path == Path::new("system") => {
                (Mode::VerifyFull, Some(Roots::System))
            }
            (_, Some(path)) if path == Path::new("system") => {
                return Err("sslrootcert=system needs sslmode=verify-full".into());
            }
            (Some(Mode::VerifyFull), None) => (Mode::VerifyFull, Some(Roots::System)),
            (Some(Mode::VerifyCa), None) => {
                return Err("sslmode=verify-ca needs sslrootcert".into());
            }
            (mode, path) => (mode.unwrap_or(Mode::Prefer), path.map(Roots::File)),
        };

        let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = parameters.choice("sslnegotiation", &ways)?.unwrap_or_default();
        if negotiation == SslNegotiation::Direct && mode < Mode::Require {
            return Err("sslnegotiation=direct needs sslmode=require or stronger".into());
        }
        let identity = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(_), None) => return Err("sslcert needs sslkey".into()),
            (certificate, key) => certificate.zip(key),
        };

        let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
        let allowed = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2)
            ..=parameters.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
        let versions = [(2, ProtocolVersion::TLSv1_2), (3, ProtocolVersion::TLSv1_3)];
        let excluded = versions.into_iter().filter(|it| !allowed.contains(&it.0)).map(|it| it.1);
        Ok(Self {
            mode,
            negotiation,
            roots,
            revocations: file("sslcrl", "root.crl"),
            identity,
            excluded: excluded.collect(),
            send_name: parameters.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
        })
    }

    /// The driver's modes to try on a TCP host, in order.
    pub fn attempts(&self) -> &'static [SslMode] {
        match self.mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            // A server that fails verification is not then given the password in the clear.
            Mode::Prefer if self.roots.is_some() => &[SslMode::Prefer],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        }
    }

    /// Reads the files anew, as libpq does for each connection, so that they can be rotated.
    pub fn client(&self) -> Result<(ClientConfig, Arc<Verifier>), String> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is small to build"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let verifier = Arc::new(Verifier::new(self.trust(&provider)?, &provider));
        let mut versions = rustls::ALL_VERSIONS.to_vec();
        versions.retain(|it| !self.excluded.contains(&it.version));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)
            .map_err(|_| "ssl_min_protocol_version is above ssl_max_protocol_version")?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let key = read::<PrivateKeyDer>("sslkey", key)?.remove(0);
                let config = builder.with_client_auth_cert(read("sslcert", certificate)?, key);
                config.map_err(|error| format!("sslcert and sslkey: {error}"))?
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.send_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((config, verifier))
    }

    fn trust(&self, provider: &Arc<CryptoProvider>) -> Result<Option<Trust>, String> {
        let roots = match &self.roots {
            None => return Ok(None),
            Some(Roots::System) => SYSTEM_ROOTS.clone(),
            Some(Roots::File(path)) => read("sslrootcert", path)?,
        };
        let revocations = self.revocations.as_ref().map(|path| read("sslcrl", path)).transpose()?;
        let check_name = self.mode == Mode::VerifyFull;
        Trust::new(roots, revocations.unwrap_or_default(), check_name, provider).map(Some)
    }
}

/// Every item of one kind in a PEM file, which must have at least one.
fn read<T: PemObject>(parameter: &str, path: &Path) -> Result<Vec<T>, String> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if !items.is_empty() => Ok(items),
        Ok(_) => Err(format!(
            "{parameter} {} is not the right kind of PEM file, or is encrypted",
            path.display()
        )),
        Err(error) => Err(format!("{parameter} {}: {error}", path.display())),
    }
}
