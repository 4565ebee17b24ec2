//! `~/.pgpass`: lines of `host:port:database:user:password`.

use std::path::PathBuf;

use super::conninfo::Parameters;

pub(super) fn look_up(parameters: &Parameters, wanted: [&str; 4]) -> Option<String> {
    let default = || Some(parameters.home.as_ref()?.join(".pgpass"));
    let path = parameters.get("passfile").map(PathBuf::from).or_else(default)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o077 != 0 {
        tracing::warn!("{} is ignored, since others can read it: chmod 600", path.display());
        return None;
    }
    find(&std::fs::read_to_string(path).ok()?, wanted)
}

pub(super) fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let entries = text.lines().filter(|line| !line.starts_with('#')).map(fields);
    entries
        .filter(|fields| fields.iter().zip(wanted).all(|(it, want)| it == "*" || it == want))
        .find_map(|fields| fields.into_iter().nth(4))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
