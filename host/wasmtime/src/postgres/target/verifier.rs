//! Judges a server's certificate as libpq does, on top of rustls's own verifier.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519::CN, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};

#[derive(Debug)]
pub(super) struct Trust {
    chains: Arc<WebPkiServerVerifier>,
    roots: Vec<CertificateDer<'static>>,
    check_name: bool,
}

impl Trust {
    pub fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        check_name: bool,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
        let chains = builder.with_crls(revocations).build();
        let chains = chains.map_err(|error| format!("sslrootcert or sslcrl: {error}"))?;
        Ok(Self { chains, roots, check_name })
    }

    fn check(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext, Other};
        match self.chains.verify_server_cert(server, intermediates, name, &[], now) {
            Ok(_) => return Ok(()),
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
            // A self-signed server's certificate is its own root, which rustls does not expect.
            // Expiry is checked before that, and is another error.
            Err(Error::InvalidCertificate(Other(_))) if self.roots.contains(server) => {}
            Err(error) => return Err(error),
        }
        if !self.check_name || has_only_common_name(server, &name.to_str()) {
            return Ok(());
        }
        rustls::client::verify_server_name(&ParsedCertificate::try_from(server)?, name)
    }
}

/// libpq falls back on the common name, which is all that Postgres's manual puts in a certificate.
fn has_only_common_name(server: &CertificateDer, name: &str) -> bool {
    Certificate::from_der(server).is_ok_and(|Certificate { tbs_certificate: it, .. }| {
        let mut subject = it.subject.0.iter().flat_map(|part| part.0.iter());
        it.extensions.iter().flatten().all(|extension| extension.extn_id != ID_CE_SUBJECT_ALT_NAME)
            && subject
                .find(|part| part.oid == CN)
                .is_some_and(|part| part.value.value().eq_ignore_ascii_case(name.as_bytes()))
    })
}

/// The verifier of one connection. With no trust it accepts any certificate, as `require` does.
#[derive(Debug)]
pub(super) struct Verifier {
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
    used: AtomicBool,
}

impl Verifier {
    pub fn new(trust: Option<Trust>, provider: &CryptoProvider) -> Self {
        Self { trust, algorithms: provider.signature_verification_algorithms, used: false.into() }
    }

    /// Whether the server went on to TLS.
    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.used.store(true, Ordering::Relaxed);
        if let Some(trust) = &self.trust {
            trust.check(server, intermediates, name, now).map_err(|error| {
                Error::General(format!("{error} (checked as sslmode and sslrootcert ask)"))
            })?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    /// By the bare key, since rustls cannot read the version 1 certificates that OpenSSL makes.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::from_der(server)
            .and_then(|it| it.tbs_certificate.subject_public_key_info.to_der())
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
