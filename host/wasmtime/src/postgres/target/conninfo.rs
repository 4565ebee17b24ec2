//! libpq's two syntaxes and its variables.
//!
//! The driver's own parser refuses much of what providers print, and shows no parameter that it
//! does not know. No error here quotes a value, since a misplaced password could be any of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use super::dialects;

/// Each parameter that is honoured, with its variable.
const KNOWN: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("schema", ""),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// These can ask for a check that would not be made, so they are refused even as variables.
const REFUSED: &[(&str, &str)] = &[
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrldir", "PGSSLCRLDIR"),
];

type Pairs = Vec<(String, String)>;

pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    pub home: Option<PathBuf>,
}

impl Parameters {
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let text = text.trim();
        let is_jdbc = text.starts_with("jdbc:");
        let pairs = match text.split_once("://") {
            Some((scheme, rest)) if dialects::is_postgres(scheme) => url(rest, is_jdbc)?,
            None if text.contains('=') => key_values(text)?,
            Some((before, _)) if before.contains('=') => key_values(text)?,
            _ => return Err("a database URL starts with postgres://, or is key=value pairs".into()),
        };

        let mut values = BTreeMap::new();
        for (name, value) in dialects::translate(pairs, is_jdbc) {
            if !KNOWN.iter().any(|known| known.0 == name) {
                return Err(format!("the parameter {name:?} is not supported"));
            }
            values.insert(name, value);
        }
        for (name, source) in KNOWN.iter().filter(|(_, source)| !source.is_empty()) {
            if let (false, Some(value)) = (values.contains_key(*name), variable(source)) {
                values.insert((*name).into(), value);
            }
        }
        values.retain(|_, value| !value.is_empty());
        if let Some((name, source)) =
            REFUSED.iter().find(|(_, source)| variable(source).is_some_and(|it| !it.is_empty()))
        {
            return Err(format!("the parameter {name:?}, set by {source}, is not supported"));
        }
        Ok(Self { values, home: variable("HOME").map(PathBuf::from) })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let number = self.get(name).map(|text| text.trim().parse()).transpose();
        number.map_err(|_| format!("{name} must be a whole number"))
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(given) = self.get(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given)) {
            Some((_, value)) => Ok(Some(*value)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                Err(format!("{name} must be one of: {}", words.join(", ")))
            }
        }
    }
}

/// `[user[:password]@][host[:port]][,…][/dbname][?name=value[&…]]`
fn url(text: &str, is_jdbc: bool) -> Result<Pairs, String> {
    let before_path = text.split('/').next().unwrap_or_default();
    let (credentials, rest) = match before_path.rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    };
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    // JDBC decodes its parameters as a web form's.
    let query = if is_jdbc { query.replace('+', "%20") } else { query.to_owned() };
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') {
        return Err("the URL has `@` after `/`: in a password, write `/` as %2F".into());
    }

    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for address in authority.split(',') {
        let (host, port) = match address.strip_prefix('[') {
            Some(inside) => {
                let (host, after) = inside.split_once(']').ok_or("an IPv6 host lacks its `]`")?;
                (host, after.strip_prefix(':').unwrap_or(after))
            }
            None => address.split_once(':').unwrap_or((address, "")),
        };
        hosts.push(host);
        ports.push(port);
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    let mut raw: Vec<_> = parts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        raw.push(pair.split_once('=').ok_or("a parameter in the URL lacks its `=`")?);
    }
    raw.into_iter()
        .map(|(name, value)| match percent_decode_str(value).decode_utf8() {
            Ok(value) => Ok((name.to_owned(), value.into_owned())),
            Err(_) => Err(format!("{name} is not UTF-8 once decoded: write a plain `%` as %25")),
        })
        .collect()
}

/// `name = value` pairs. A value may be in single quotes, and a backslash escapes a character.
fn key_values(mut text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let pair = text.split_once('=').map(|(name, rest)| (name.trim_end(), rest.trim_start()));
        let Some((name, rest)) = pair.filter(|(name, _)| !name.contains(char::is_whitespace))
        else {
            return Err(match pairs.last() {
                Some((name, _)) => format!("stray text follows {name}: put its value in 'quotes'"),
                None => "the text must start with a name and `=`".into(),
            });
        };
        let quoted = rest.starts_with('\'');
        let mut characters = rest[usize::from(quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if quoted => break,
                Some(space) if space.is_whitespace() && !quoted => break,
                Some(other) => value.push(other),
                None if quoted => return Err(format!("{name} lacks its closing quote")),
                None => break,
            }
        }
        pairs.push((name.to_owned(), value));
        text = characters.as_str().trim_start();
    }
    Ok(pairs)
}
