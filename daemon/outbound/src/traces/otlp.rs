//! OTLP's `ExportTraceServiceRequest`, in protobuf and in JSON.
//!
//! It writes the few fields that our spans have, which spares the build a code generator.
//! `tests/interop/outbound` reads both forms with OpenTelemetry's own decoder.

use std::time::{SystemTime, UNIX_EPOCH};

use agentd_protocol::VERSION;
use serde_json::{Value, json};

use super::span::{Attribute, Span};

const SCOPE: &str = "agentd";
const STATUS_ERROR: u64 = 2;

pub fn protobuf(resource: &[(String, String)], spans: &[Span]) -> Vec<u8> {
    let mut of_resource = Fields::default();
    for (key, value) in resource {
        of_resource = of_resource.message(1, key_value(key, &Attribute::Text(value.clone())));
    }
    let scope = Fields::default().bytes(1, SCOPE).bytes(2, VERSION);
    let mut of_scope = Fields::default().message(1, scope);
    for span in spans {
        of_scope = of_scope.message(2, span_fields(span));
    }
    let resource_spans = Fields::default().message(1, of_resource).message(2, of_scope);
    Fields::default().message(1, resource_spans).0
}

pub fn json(resource: &[(String, String)], spans: &[Span]) -> Vec<u8> {
    let attributes = Vec::from_iter(
        resource.iter().map(|(key, value)| json_attribute(key, &Attribute::Text(value.clone()))),
    );
    let spans = Vec::from_iter(spans.iter().map(json_span));
    let request = json!({ "resourceSpans": [{
        "resource": { "attributes": attributes },
        "scopeSpans": [{ "scope": { "name": SCOPE, "version": VERSION }, "spans": spans }],
    }] });
    request.to_string().into_bytes()
}

/// A protobuf message, written field by field. Each method takes the field's number first.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn integer(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn fixed64(mut self, field: u64, value: u64) -> Self {
        self = self.varint((field << 3) | 1);
        self.0.extend(value.to_le_bytes());
        self
    }

    fn bytes(mut self, field: u64, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        self = self.varint((field << 3) | 2).varint(value.len() as u64);
        self.0.extend(value);
        self
    }

    fn message(self, field: u64, inner: Self) -> Self {
        self.bytes(field, inner.0)
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

fn span_fields(span: &Span) -> Fields {
    let mut fields = Fields::default().bytes(1, span.trace_id).bytes(2, span.id);
    if let Some(parent) = span.parent {
        fields = fields.bytes(4, parent);
    }
    fields = fields.bytes(5, &span.name).integer(6, span.kind as u64);
    fields = fields.fixed64(7, nanoseconds(span.start)).fixed64(8, nanoseconds(span.end));
    for (key, value) in &span.attributes {
        fields = fields.message(9, key_value(key, value));
    }
    if let Some(error) = &span.error {
        fields = fields.message(15, Fields::default().bytes(2, error).integer(3, STATUS_ERROR));
    }
    fields
}

fn key_value(key: &str, value: &Attribute) -> Fields {
    let any = Fields::default();
    let any = match value {
        Attribute::Text(text) => any.bytes(1, text),
        Attribute::Flag(flag) => any.integer(2, u64::from(*flag)),
        Attribute::Count(count) => any.integer(3, signed(*count)),
        Attribute::Number(number) => any.fixed64(4, number.to_bits()),
        Attribute::Texts(texts) => {
            let mut array = Fields::default();
            for text in texts {
                array = array.message(1, Fields::default().bytes(1, text));
            }
            any.message(5, array)
        }
    };
    Fields::default().bytes(1, key).message(2, any)
}

fn json_span(span: &Span) -> Value {
    let attributes = span.attributes.iter().map(|(key, value)| json_attribute(key, value));
    let mut fields = json!({
        "traceId": hex(&span.trace_id),
        "spanId": hex(&span.id),
        "name": span.name,
        "kind": span.kind as u64,
        "startTimeUnixNano": nanoseconds(span.start).to_string(),
        "endTimeUnixNano": nanoseconds(span.end).to_string(),
        "attributes": Vec::from_iter(attributes),
    });
    if let Some(parent) = span.parent {
        fields["parentSpanId"] = hex(&parent).into();
    }
    if let Some(error) = &span.error {
        fields["status"] = json!({ "message": error, "code": STATUS_ERROR });
    }
    fields
}

fn json_attribute(key: &str, value: &Attribute) -> Value {
    let any = match value {
        Attribute::Text(text) => json!({ "stringValue": text }),
        Attribute::Flag(flag) => json!({ "boolValue": flag }),
        Attribute::Count(count) => json!({ "intValue": signed(*count).to_string() }),
        Attribute::Number(number) => json!({ "doubleValue": number }),
        Attribute::Texts(texts) => {
            let values = Vec::from_iter(texts.iter().map(|text| json!({ "stringValue": text })));
            json!({ "arrayValue": { "values": values } })
        }
    };
    json!({ "key": key, "value": any })
}

/// OTLP's integers are signed.
fn signed(count: u64) -> u64 {
    count.min(i64::MAX as u64)
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}
