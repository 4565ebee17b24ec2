//! Builds a batch's parameters: one array for each argument, one element for each entry.

use std::cell::RefCell;
use std::rc::Rc;

use crate::bindings::sql::Value;

/// Bytes that may be too large to copy.
pub type Payload = Rc<RefCell<Vec<u8>>>;

/// Payloads that have been moved into parameters, each with its column and place.
#[derive(Default)]
pub struct Loans(Vec<(Payload, usize, usize)>);

impl Loans {
    /// Once the host has the statement, the payloads go back, in case it must be sent again.
    pub fn give_back(self, mut params: Vec<Value>) {
        for (payload, column, place) in self.0 {
            if let Value::ByteStrings(column) = &mut params[column] {
                payload.replace(std::mem::take(&mut column[place]));
            }
        }
    }
}

/// Every entry of a batch makes the same calls in the same order, and the first makes the arrays.
pub struct Columns {
    values: Vec<Value>,
    cursor: usize,
    entries: usize,
    loans: Loans,
}

macro_rules! column {
    ($columns:ident, $case:ident) => {{
        let entries = $columns.entries;
        match $columns.advance(|| Value::$case(Vec::with_capacity(entries))) {
            Value::$case(column) => column,
            _ => unreachable!("the entries of a batch have one form"),
        }
    }};
}

impl Columns {
    pub fn new(entries: usize) -> Self {
        Self { values: Vec::new(), cursor: 0, entries, loans: Loans::default() }
    }

    pub fn next_entry(&mut self) -> &mut Self {
        self.cursor = 0;
        self
    }

    pub fn into_params(self) -> (Vec<Value>, Loans) {
        (self.values, self.loans)
    }

    /// An argument that is the same for the whole batch.
    pub fn shared_text(&mut self, text: &str) -> &mut Self {
        self.advance(|| Value::Text(text.into()));
        self
    }

    pub fn shared_bytes(&mut self, text: &str) -> &mut Self {
        self.advance(|| Value::Bytes(text.into()));
        self
    }

    pub fn shared_number(&mut self, number: u64) -> &mut Self {
        self.advance(|| Value::Integer(number as i64));
        self
    }

    pub fn text(&mut self, text: impl Into<String>) -> &mut Self {
        column!(self, Texts).push(text.into());
        self
    }

    pub fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        column!(self, Integers).push(number.into() as i64);
        self
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        column!(self, ByteStrings).push(bytes.as_ref().into());
        self
    }

    pub fn lend(&mut self, payload: &Payload) -> &mut Self {
        let column = column!(self, ByteStrings);
        let place = column.len();
        column.push(payload.take());
        self.loans.0.push((payload.clone(), self.cursor - 1, place));
        self
    }

    /// Five arguments for any number of keyed bodies: the entry's size, its first and last place,
    /// and the keys and bodies of all entries end to end.
    pub fn keyed(&mut self, pairs: &[(String, String)]) -> &mut Self {
        let before = match self.values.get(self.cursor + 3) {
            Some(Value::ByteStrings(keys)) => keys.len() as u64,
            _ => 0,
        };
        self.number(keyed_bytes(pairs) as u64)
            .number(before + 1)
            .number(before + pairs.len() as u64);
        column!(self, ByteStrings).extend(pairs.iter().map(|(key, _)| key.as_bytes().into()));
        column!(self, ByteStrings).extend(pairs.iter().map(|(_, body)| body.as_bytes().into()));
        self
    }

    fn advance(&mut self, make: impl FnOnce() -> Value) -> &mut Value {
        if self.cursor == self.values.len() {
            self.values.push(make());
        }
        self.cursor += 1;
        &mut self.values[self.cursor - 1]
    }
}

pub fn keyed_bytes(pairs: &[(String, String)]) -> usize {
    pairs.iter().map(|(key, body)| key.len() + body.len()).sum()
}
