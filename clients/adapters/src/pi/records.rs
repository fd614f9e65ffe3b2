//! Pi's lines of JSON, as values.

use agentd_protocol::json::merge;
use serde_json::{Value, json};

pub fn record(kind: &str, fields: Value) -> Value {
    let mut record = json!({ "type": kind });
    merge(&mut record, fields);
    record
}

/// Pi leaves out what it does not have.
pub fn without_nulls(mut record: Value) -> Value {
    if let Some(fields) = record.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    record
}
