//! How other Postgres clients spell a URL's parameters, translated into libpq's.
//!
//! A team usually has one `DATABASE_URL`, written for Prisma, SQLAlchemy, JDBC or node-postgres.

/// These tune the other client's own pool, cache or encoding, and ask for no check.
const WITHOUT_EFFECT: &[&str] = &[
    "client_encoding",
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_max_conns",
    "pool_min_conns",
    "pool_timeout",
    "prepareThreshold",
    "prepared_statement_cache_size",
    "reWriteBatchedInserts",
    "socketTimeout",
    "socket_timeout",
    "sslcompression",
    "statement_cache_size",
    "stringtype",
    "supa",
    "tcpKeepAlive",
    "uselibpqcompat",
];

/// Whether a URL's scheme names Postgres, perhaps with a driver as in `postgresql+psycopg`.
pub(super) fn is_postgres(scheme: &str) -> bool {
    let scheme = scheme.strip_prefix("jdbc:").unwrap_or(scheme);
    let (name, driver) = scheme.split_once('+').unwrap_or((scheme, ""));
    matches!(name, "postgres" | "postgresql")
        && driver.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Gives the pairs under libpq's names. A name that no client is known to use is passed on.
pub(super) fn translate(pairs: Vec<(String, String)>, is_jdbc: bool) -> Vec<(String, String)> {
    let mut translated = Vec::new();
    let mut must_verify = false;
    for (name, value) in &pairs {
        let (name, value) = match (name.as_str(), value.as_str()) {
            (name, _) if WITHOUT_EFFECT.contains(&name) => continue,
            ("ssl", _) if pairs.iter().any(|(name, _)| name == "sslmode") => continue,
            // JDBC documents `ssl=true` as a full check. libpq only encrypts.
            ("ssl", "true") if is_jdbc => ("sslmode", "verify-full"),
            ("ssl", "true" | "1") => ("sslmode", "require"),
            ("ssl", "false" | "0") => ("sslmode", "disable"),
            ("ssl", mode) => ("sslmode", mode),
            ("sslaccept", "accept_invalid_certs") => continue,
            ("sslaccept", "strict") => {
                must_verify = true;
                continue;
            }
            // JDBC takes a search path, in which new tables go to the first schema.
            ("currentSchema", path) => ("schema", path.split(',').next().unwrap_or(path).trim()),
            ("ApplicationName", value) => ("application_name", value),
            ("connectTimeout", value) => ("connect_timeout", value),
            ("channelBinding", value) => ("channel_binding", value),
            ("targetServerType", "primary" | "master") => ("target_session_attrs", "primary"),
            pair => pair,
        };
        translated.push((name.to_owned(), value.to_owned()));
    }
    // Of two values for one name the last counts, so Prisma's demand for a check is never weakened.
    if must_verify {
        translated.push(("sslmode".into(), "verify-full".into()));
    }
    translated
}
