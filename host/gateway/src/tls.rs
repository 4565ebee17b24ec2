//! TLS for the requests that the gateway makes.

/// Gives rustls its cryptography, unless the process has chosen some. HTTP clients need it first.
pub fn install_tls_provider() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
