//! Traces of runs, requests and tool calls, by OpenTelemetry's conventions for generative AI.

mod content;
mod exporter;
mod hook;
mod otlp;
mod runs;
mod span;
mod variables;

pub use self::{
    hook::{Subject, Tracing},
    runs::Tracer,
    variables::Settings,
};
