//! Turns the method table into an OpenRPC document and a JSON Schema.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    ErrorKind, Object, PROTOCOL_VERSION,
    json::to_value,
    method::{self, Describe, Method},
};

/// What `rpc.discover` returns.
pub fn openrpc() -> Object {
    let mut document = Document::describe("/components/schemas");
    let errors = ErrorKind::ALL.iter().map(|&(kind, meaning)| {
        let name = to_value(&kind).as_str().unwrap_or_default().to_owned();
        (name, json!({ "code": kind as i32, "message": meaning.trim() }))
    });
    let components = json!({
        "schemas": document.generator.take_definitions(true),
        "errors": errors.collect::<Object>(),
    });
    Object::from_iter([
        ("openrpc".into(), "1.3.2".into()),
        ("info".into(), json!({ "title": "agentd", "version": PROTOCOL_VERSION.to_string() })),
        ("methods".into(), document.methods.into()),
        ("components".into(), components),
    ])
}

/// Every params and result type as a named definition, for code generators.
pub fn json_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "agentd",
        "definitions": Document::describe("/definitions").generator.take_definitions(true),
    })
}

struct Document {
    generator: SchemaGenerator,
    methods: Vec<Value>,
}

/// The schemas of one method.
struct Schemas {
    /// A reference to its params.
    params: Schema,
    /// Its params, written out.
    fields: Schema,
    result: Schema,
}

impl Document {
    fn describe(definitions: &'static str) -> Self {
        let settings = SchemaSettings::draft07().with(|s| s.definitions_path = definitions.into());
        let mut document = Self { generator: settings.into_generator(), methods: Vec::new() };
        method::describe(&mut document);
        // It travels only as the data of an entry.
        document.generator.subschema_for::<crate::Checklist>();
        document
    }
}

impl Describe for Document {
    fn add<M: Method>(&mut self, served_by: &str, description: &str) {
        let schemas = Schemas {
            params: self.generator.subschema_for::<M::Params>(),
            fields: M::Params::json_schema(&mut self.generator),
            result: self.generator.subschema_for::<M::Result>(),
        };
        self.methods.push(method_object(M::NAME, served_by, description, schemas));
    }
}

fn method_object(name: &str, served_by: &str, description: &str, schemas: Schemas) -> Value {
    let fields = schemas.fields.to_value();
    let required = fields["required"].as_array().cloned().unwrap_or_default();
    let mut params: Vec<Value> = (fields["properties"].as_object().into_iter().flatten())
        .map(|(name, schema)| {
            let required = required.iter().any(|field| field == name);
            json!({ "name": name, "required": required, "schema": schema })
        })
        .collect();
    // OpenRPC wants the required parameters first.
    params.sort_by_key(|param| param["required"] == false);

    let mut method = json!({
        "name": name,
        "description": description,
        "x-servedBy": served_by,
        "x-params": schemas.params,
        "paramStructure": "by-name",
        "params": params,
    });
    // A method with no result is a notification.
    if schemas.result.get("type").is_none_or(|kind| kind != "null") {
        method["result"] = json!({ "name": "result", "schema": schemas.result });
    }
    method
}
