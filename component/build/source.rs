//! Reads the statements in a source file.

use crate::types::Type;

/// A parameter or a column.
#[derive(Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub kind: Type,
}

#[derive(Default)]
pub struct Statement {
    pub name: String,
    pub given: Vec<Field>,
    pub each: Vec<Field>,
    pub columns: Vec<Field>,
    /// The name of a row type that several statements share.
    pub shared_row: Option<String>,
    pub settings: Vec<String>,
    /// Whether it is sent as it stands, with no function.
    pub plain: bool,
    /// The SQL, without comments.
    pub body: String,
}

pub fn parse(file: &str) -> Result<Vec<Statement>, String> {
    let parse_one = |text: &str| {
        let (name, rest) = text.split_once('\n').unwrap_or_default();
        let mut statement = Statement { name: name.into(), ..Statement::default() };
        let read = rest.lines().try_for_each(|line| statement.read_line(line));
        read.map_err(|problem| format!("{name}: {problem}"))?;
        if !statement.each.is_empty()
            && statement.columns.first().is_none_or(|it| it.name != "entry")
        {
            return Err(format!("{name}: a batch's first column must be its entry"));
        }
        Ok(statement)
    };
    file.split("-- name: ").skip(1).map(parse_one).collect()
}

impl Statement {
    fn read_line(&mut self, line: &str) -> Result<(), String> {
        if let Some(list) = line.strip_prefix("-- given: ") {
            self.given.extend(fields(list)?);
        } else if let Some(list) = line.strip_prefix("-- each: ") {
            self.each.extend(fields(list)?);
        } else if let Some(name) = line.strip_prefix("-- row: ") {
            self.shared_row = Some(name.into());
        } else if let Some(setting) = line.strip_prefix("-- set: ") {
            self.settings.push(setting.into());
        } else if line == "-- plain" {
            self.plain = true;
        } else if !line.trim().is_empty() && !line.trim_start().starts_with("--") {
            let (code, kind) = line.split_once(" --: ").unzip();
            if let Some((code, kind)) = code.zip(kind) {
                let name = code.trim_end_matches([',', ';']).rsplit([' ', '.']).next();
                self.columns
                    .push(Field { name: name.unwrap_or(code).into(), kind: Type::parse(kind)? });
            }
            self.body.extend([code.unwrap_or(line), "\n"]);
        }
        Ok(())
    }

    /// Whether it may change or lock a row.
    pub fn writes(&self) -> bool {
        ["INSERT", "UPDATE", "DELETE"].iter().any(|verb| self.body.contains(verb))
    }

    /// Whether the body is PL/pgSQL, and not one statement.
    pub fn is_block(&self) -> bool {
        self.body.starts_with("DECLARE") || self.body.starts_with("BEGIN")
    }
}

fn fields(list: &str) -> Result<Vec<Field>, String> {
    let field = |text: &str| {
        let (name, kind) = text.split_once(' ').ok_or(format!("{text:?} needs a type"))?;
        Ok(Field { name: name.into(), kind: Type::parse(kind)? })
    };
    list.split(", ").map(field).collect()
}
