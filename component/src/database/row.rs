//! Reads the columns of a row, in order.

use crate::bindings::sql::Value;
use crate::error::{Error, ErrorKind, Result};
use crate::id::TaskId;

#[derive(Clone)]
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn next<T: Column>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_value).ok_or_else(unexpected)
    }
}

#[cold]
pub fn unexpected() -> Error {
    Error::new(ErrorKind::Internal, "the host returned a row of an unexpected form")
}

pub trait Column: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! columns {
    ($($target:ty { $($pattern:pat => $value:expr),* })*) => {$(
        impl Column for $target {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $($pattern => $value,)*
                    _ => None,
                }
            }
        }
    )*};
}

columns! {
    bool { Value::Boolean(flag) => Some(flag), Value::Null => Some(false) }
    i64 { Value::Integer(number) => Some(number) }
    u64 { Value::Integer(number) => number.try_into().ok() }
    u32 { Value::Integer(number) => number.try_into().ok() }
    TaskId { Value::Text(text) => TaskId::parse(&text).ok() }
    String { Value::Text(text) => Some(text), Value::Bytes(bytes) => String::from_utf8(bytes).ok() }
    Vec<u8> { Value::Bytes(bytes) => Some(bytes) }
    Vec<Vec<u8>> { Value::ByteStrings(all) => Some(all), Value::Null => Some(Vec::new()) }
    Vec<u64> {
        Value::Integers(all) => all.into_iter().map(|it| it.try_into().ok()).collect(),
        Value::Null => Some(Vec::new())
    }
    Vec<String> {
        Value::Texts(all) => Some(all),
        Value::ByteStrings(all) => all.into_iter().map(|it| String::from_utf8(it).ok()).collect(),
        Value::Null => Some(Vec::new())
    }
}

impl<T: Column> Column for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}
