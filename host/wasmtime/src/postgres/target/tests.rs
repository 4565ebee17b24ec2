use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_postgres::config::ChannelBinding;

use super::tls::{Mode, Roots};
use super::{Target, passfile};

fn with(variables: &[(&str, &str)], text: &str) -> Result<Target, String> {
    Target::parse(text, |name| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned()))
}

fn parse(text: &str) -> Target {
    with(&[], text).unwrap()
}

#[test]
fn hosts_and_ports_are_read_in_every_form() {
    for (text, hosts) in [
        ("postgres://u@db/d", "db:5432"),
        (" postgresql://u@db:6432/d?\r\n", "db:6432"),
        ("postgres://u@one:1,two,[::1]:3/d", "one:1, two:5432, [::1]:3"),
        ("postgres://u@%2Frun%2Fpg/d", "/run/pg/.s.PGSQL.5432"),
        ("postgres://u@/d?host=/run/pg&port=9", "/run/pg/.s.PGSQL.9"),
        ("postgres://u@db:1/d?host=other&port=2", "other:2"),
        ("host = one,two port=7 dbname='d' user=u", "one:7, two:7"),
        ("hostaddr=127.0.0.2 dbname=d", "127.0.0.2:5432"),
    ] {
        assert_eq!(parse(text).to_string(), format!("the database d on {hosts}"), "{text}");
    }
}

#[test]
fn variables_fill_only_the_gaps() {
    let variables = [("PGHOST", "env"), ("PGPORT", "9"), ("PGUSER", "ada"), ("PGPASSWORD", "pw")];
    let filled = with(&variables, "postgres://").unwrap();
    assert_eq!(filled.to_string(), "the database ada on env:9");
    assert_eq!(filled.0.hosts[0].get_password(), Some(&b"pw"[..]));
    let given = with(&variables, "postgres://u:own@db/d").unwrap();
    assert_eq!(given.to_string(), "the database d on db:9");
    assert_eq!(given.0.hosts[0].get_password(), Some(&b"own"[..]));
}

#[test]
fn numbers_have_libpqs_names_and_units() {
    let target = parse(
        "postgres://u@db/d?keepalives_count=4&keepalives_idle=7&tcp_user_timeout=1500\
         &connect_timeout=3&channel_binding=require&options=-c%20a%3Db",
    );
    let host = &target.0.hosts[0];
    assert_eq!(host.get_keepalives_retries(), Some(4));
    assert_eq!(host.get_keepalives_idle(), Duration::from_secs(7));
    assert_eq!(host.get_tcp_user_timeout(), Some(&Duration::from_millis(1500)));
    assert_eq!(host.get_channel_binding(), ChannelBinding::Require);
    assert_eq!(host.get_options(), Some("-c a=b"));
    assert_eq!(target.0.timeout, Duration::from_secs(3));
}

#[test]
fn the_systems_roots_always_come_with_a_name_check() {
    for query in ["sslmode=verify-full", "sslrootcert=system"] {
        let target = parse(&format!("postgres://u@db/d?{query}"));
        assert_eq!(target.0.tls.mode, Mode::VerifyFull);
        assert_eq!(target.0.tls.roots, Some(Roots::System));
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (query, named) in [
        ("sslmode=verify-ca", "sslrootcert"),
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("sslmode=verify", "sslmode"),
        ("sslnegotiation=direct", "sslnegotiation"),
        ("sslcert=client.crt", "sslkey"),
        ("gssencmode=require", "gssencmode"),
        ("require_auth=scram-sha-256", "require_auth"),
        ("target_session_attrs=standby", "target_session_attrs"),
        ("keepalives_count=few", "keepalives_count"),
        ("port=1,2", "port"),
        ("ssslmode=require", "ssslmode"),
    ] {
        let error = with(&[], &format!("postgres://u@db/d?{query}")).unwrap_err();
        assert!(error.contains(named), "{query}: {error}");
    }
    assert!(with(&[("PGSERVICE", "prod")], "host=db").unwrap_err().contains("PGSERVICE"));
}

#[test]
fn errors_never_quote_a_misplaced_password() {
    for text in [
        "postgres://u:hunter/2hunter@db/d",
        "postgres://u:hunter",
        "mysql://u:hunter@db/d",
        "host=db password=a hunter",
        "host=db password=a hunter user=u",
        "host=db password='hunter",
    ] {
        let error = with(&[], text).unwrap_err();
        assert!(!error.contains("hunter"), "{text}: {error}");
    }
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let alphabet: Vec<_> = "ab1 \t'\"\\=:@/?&%,[]#é🐘".chars().collect();
    (0..random.usize(1..16)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

#[test]
fn any_password_survives_both_syntaxes() {
    for seed in 0..500 {
        let password = random_text(&mut fastrand::Rng::with_seed(seed));
        let encoded = utf8_percent_encode(&password, NON_ALPHANUMERIC);
        let quoted = password.replace('\\', r"\\").replace('\'', r"\'");
        for text in [
            format!("postgres://u:{encoded}@db/d"),
            format!("postgres://u@db/d?password={encoded}"),
            format!("user=u password='{quoted}' host=db dbname=d"),
        ] {
            let target = parse(&text);
            assert_eq!(target.0.hosts[0].get_password(), Some(password.as_bytes()), "seed {seed}");
            assert_eq!(target.to_string(), "the database d on db:5432", "seed {seed}");
        }
    }
}

#[test]
fn any_text_gives_a_host_or_an_error() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = ["postgres://", "host=", "user=u "][random.usize(..3)];
        match with(&[], &format!("{start}{}", random_text(&mut random))) {
            Ok(target) => assert!(target.to_string().contains(" on "), "seed {seed}"),
            Err(error) => assert!(!error.is_empty(), "seed {seed}"),
        }
    }
}

#[test]
fn the_first_matching_line_of_a_password_file_wins() {
    let text = "# db:5432:d:u:comment\nother:*:*:*:no\ndb:*:d:u:a\\:b\\\\\r\n*:*:*:*:last\n";
    assert_eq!(passfile::find(text, ["db", "5432", "d", "u"]).unwrap(), r"a:b\");
    assert_eq!(passfile::find(text, ["db", "5432", "d", "v"]).unwrap(), "last");
}

#[test]
fn a_short_password_counts_only_in_its_usual_places() {
    let target = parse("postgres://u:postgres@db/d");
    assert!(target.is_revealed_by("postgres://u:postgres@db/d"));
    assert!(target.is_revealed_by("postgresql://u:postgres@pooler/d"));
    assert!(target.is_revealed_by("postgres"));
    assert!(!target.is_revealed_by("/usr/lib/postgresql/bin:/usr/bin"));
}

#[test]
fn urls_written_for_other_clients_keep_their_meaning() {
    for (text, mode, schema) in [
        ("postgresql://u@db/d?schema=app&connection_limit=5", Mode::Prefer, Some("app")),
        ("postgresql://u@db/d?sslaccept=strict&sslmode=require", Mode::VerifyFull, None),
        ("postgresql+psycopg://u@db/d?sslmode=require", Mode::Require, None),
        ("postgresql+asyncpg://u@db/d?ssl=verify-full", Mode::VerifyFull, None),
        ("jdbc:postgresql://db/d?user=u&ssl=true&currentSchema=a,b", Mode::VerifyFull, Some("a")),
        ("jdbc:postgresql://db/d?sslmode=require&ssl=true", Mode::Require, None),
        ("postgres://u@db/d?sslmode=verify-full&ssl=true", Mode::VerifyFull, None),
        ("postgres://u@db/d?ssl=true", Mode::Require, None),
    ] {
        let target = parse(text);
        assert_eq!(target.to_string(), "the database d on db:5432", "{text}");
        assert_eq!((target.0.tls.mode, target.schema()), (mode, schema), "{text}");
    }
    let unchecked = parse("postgres://u@db/d?sslmode=no-verify&sslrootcert=root.crt");
    assert_eq!((unchecked.0.tls.mode, &unchecked.0.tls.roots), (Mode::Require, &None));
    let jdbc = parse("jdbc:postgresql://db/d?password=a+b%2Bc");
    assert_eq!(jdbc.0.hosts[0].get_password(), Some(&b"a b+c"[..]));
}
