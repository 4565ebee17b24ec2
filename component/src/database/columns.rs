//! Builds a statement's parameters. In a batch most are arrays, with one element for each entry.

use std::cell::RefCell;
use std::rc::Rc;

use crate::bindings::sql::Value;
use crate::id::TaskId;

/// Bytes that may be too large to copy.
pub type Payload = Rc<RefCell<Vec<u8>>>;

/// Keys, each with its request or response.
pub type Keyed = Rc<Vec<(String, String)>>;

/// Text that is sent as `bytea`.
pub struct Utf8(pub String);

pub fn payload(text: String) -> Payload {
    Payload::new(text.into_bytes().into())
}

pub fn keyed_bytes(pairs: &[(String, String)]) -> usize {
    pairs.iter().map(|(key, body)| key.len() + body.len()).sum()
}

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

    /// A parameter with one value for the whole statement, which the first entry supplies.
    pub fn given(&mut self, value: &impl Given) {
        self.advance(|| value.value());
    }

    /// A parameter with a value for each entry.
    pub fn each(&mut self, value: &impl Element) {
        value.push(self);
    }

    fn advance(&mut self, make: impl FnOnce() -> Value) -> &mut Value {
        if self.cursor == self.values.len() {
            self.values.push(make());
        }
        self.cursor += 1;
        &mut self.values[self.cursor - 1]
    }
}

/// The next parameter's array.
macro_rules! column {
    ($columns:ident, $case:ident) => {{
        let entries = $columns.entries;
        match $columns.advance(|| Value::$case(Vec::with_capacity(entries))) {
            Value::$case(column) => column,
            _ => unreachable!("the entries of a batch have one form"),
        }
    }};
}

pub trait Given {
    fn value(&self) -> Value;
}

pub trait Element {
    fn push(&self, columns: &mut Columns);
}

macro_rules! given {
    ($($source:ty, $it:ident => $value:expr;)*) => {$(
        impl Given for $source {
            fn value(&self) -> Value {
                let $it = self;
                $value
            }
        }
    )*};
}

given! {
    bool, it => Value::Boolean(*it);
    u32, it => Value::Integer((*it).into());
    u64, it => Value::Integer(*it as i64);
    i64, it => Value::Integer(*it);
    String, it => Value::Text(it.clone());
    TaskId, it => Value::Text((*it).into());
    Utf8, it => Value::Bytes(it.0.as_bytes().into());
    Vec<u8>, it => Value::Bytes(it.clone());
    Vec<u64>, it => Value::Integers(it.iter().map(|number| *number as i64).collect());
    Vec<String>, it => Value::Texts(it.clone());
    Vec<Vec<u8>>, it => Value::ByteStrings(it.clone());
}

impl<T: Given> Given for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

macro_rules! elements {
    ($($source:ty, $it:ident => $case:ident($value:expr);)*) => {$(
        impl Element for $source {
            fn push(&self, columns: &mut Columns) {
                let $it = self;
                column!(columns, $case).push($value);
            }
        }
    )*};
}

// The generated SQL turns -1 and the empty string back into null.
elements! {
    bool, it => Integers((*it).into());
    u32, it => Integers((*it).into());
    u64, it => Integers(*it as i64);
    Option<u64>, it => Integers(it.map_or(-1, |number| number as i64));
    String, it => Texts(it.clone());
    Option<String>, it => Texts(it.clone().unwrap_or_default());
    TaskId, it => Texts((*it).into());
    Utf8, it => ByteStrings(it.0.as_bytes().into());
    Option<Utf8>, it => ByteStrings(it.as_ref().map_or(Vec::new(), |text| text.0.as_bytes().into()));
    Vec<u8>, it => ByteStrings(it.clone());
    Option<Vec<u8>>, it => ByteStrings(it.clone().unwrap_or_default());
}

impl Element for Payload {
    fn push(&self, columns: &mut Columns) {
        let column = column!(columns, ByteStrings);
        let place = column.len();
        column.push(self.take());
        columns.loans.0.push((self.clone(), columns.cursor - 1, place));
    }
}

/// Five parameters: the entry's size, its first and last place, and the keys and bodies of all
/// entries end to end.
impl Element for Keyed {
    fn push(&self, columns: &mut Columns) {
        let before = match columns.values.get(columns.cursor + 3) {
            Some(Value::ByteStrings(keys)) => keys.len() as u64,
            _ => 0,
        };
        for number in [keyed_bytes(self) as u64, before + 1, before + self.len() as u64] {
            columns.each(&number);
        }
        column!(columns, ByteStrings).extend(self.iter().map(|(key, _)| key.as_bytes().into()));
        column!(columns, ByteStrings).extend(self.iter().map(|(_, body)| body.as_bytes().into()));
    }
}
