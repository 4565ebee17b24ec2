//! Maps the component's values to and from the wire.

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::bindings::sql::Value;

type Failure = Box<dyn std::error::Error + Sync + Send>;

/// Keeps the driver's traits off the generated type.
#[derive(Debug)]
pub(super) struct Wire(pub Value);

impl Wire {
    pub fn sql_type(&self) -> Type {
        match self.0 {
            Value::Null => Type::UNKNOWN,
            Value::Boolean(_) => Type::BOOL,
            Value::Integer(_) => Type::INT8,
            Value::Text(_) => Type::TEXT,
            Value::Bytes(_) => Type::BYTEA,
            Value::Integers(_) => Type::INT8_ARRAY,
            Value::Texts(_) => Type::TEXT_ARRAY,
            Value::ByteStrings(_) => Type::BYTEA_ARRAY,
        }
    }
}

impl ToSql for Wire {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match &self.0 {
            Value::Null => Ok(IsNull::Yes),
            Value::Boolean(value) => value.to_sql_checked(ty, out),
            Value::Integer(value) => value.to_sql_checked(ty, out),
            Value::Text(value) => value.to_sql_checked(ty, out),
            Value::Bytes(value) => value.to_sql_checked(ty, out),
            Value::Integers(value) => value.to_sql_checked(ty, out),
            Value::Texts(value) => value.to_sql_checked(ty, out),
            Value::ByteStrings(value) => {
                // With room to spare, so that the next parameter does not double a large buffer.
                out.reserve(value.iter().map(Vec::len).sum::<usize>() + 4096);
                value.to_sql_checked(ty, out)
            }
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Wire {
    fn from_sql(ty: &Type, raw: &[u8]) -> Result<Self, Failure> {
        Ok(Self(match *ty {
            Type::BOOL => Value::Boolean(FromSql::from_sql(ty, raw)?),
            Type::INT8 => Value::Integer(FromSql::from_sql(ty, raw)?),
            Type::TEXT => Value::Text(FromSql::from_sql(ty, raw)?),
            Type::BYTEA => Value::Bytes(FromSql::from_sql(ty, raw)?),
            Type::INT8_ARRAY => Value::Integers(FromSql::from_sql(ty, raw)?),
            Type::TEXT_ARRAY => Value::Texts(FromSql::from_sql(ty, raw)?),
            Type::BYTEA_ARRAY => Value::ByteStrings(FromSql::from_sql(ty, raw)?),
            _ => return Err(format!("a column has the unsupported type {ty}").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
