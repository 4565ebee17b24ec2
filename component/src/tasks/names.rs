//! How the table spells a status and a cause.

use crate::bindings::sql::Value;
use crate::bindings::types::{Cause, Status};
use crate::database::{Column, Columns, Element, Given};

macro_rules! names {
    ($kind:ident { $($case:ident $name:literal)* }) => {
        impl $kind {
            fn name(self) -> &'static str {
                match self { $(Self::$case => $name),* }
            }
        }

        impl Column for $kind {
            fn from_value(value: Value) -> Option<Self> {
                match String::from_value(value)?.as_str() {
                    $($name => Some(Self::$case),)*
                    _ => None,
                }
            }
        }

        impl Given for $kind {
            fn value(&self) -> Value {
                Value::Text(self.name().into())
            }
        }
    };
}

names!(Status {
    Working "working" InputRequired "input_required" Completed "completed" Failed "failed"
    Cancelled "cancelled"
});

names!(Cause {
    Error "error" ToolError "tool-error" Interrupted "interrupted" Expired "expired"
    Unstorable "unstorable" NeverStarted "never-started" CancelledByOwner "cancelled-by-owner"
    CancelledByOperator "cancelled-by-operator"
});

impl Element for Status {
    fn push(&self, columns: &mut Columns) {
        columns.each(&String::from(self.name()));
    }
}

impl Element for Option<Cause> {
    fn push(&self, columns: &mut Columns) {
        columns.each(&self.map(|cause| String::from(cause.name())));
    }
}
