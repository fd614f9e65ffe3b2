//! When traces are exported, their shape, and what stays out of them. `tests/interop/outbound` decodes
//! them with OpenTelemetry's own code.

use std::sync::Mutex;

use crate::support::{team::repository, *};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const AS_JSON: (&str, &str) = ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");

fn collector() -> Site {
    Site::serve(|_| Reply::json(200, json!({})))
}

/// Runs a prompt in a private daemon, which has to export before it ends.
fn traced(world: &World, site: &Site, variables: &[(&str, &str)], flags: &[&str]) -> Finished {
    let variables = [&[(ENDPOINT, &*site.url), AS_JSON], variables].concat();
    world.ctl_with(&variables, &[&["run"], flags].concat())
}

/// In the order of their ends.
fn spans(site: &Site) -> Vec<Value> {
    let of_request = |request: Request| {
        request.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
    };
    site.requests("/v1/traces").into_iter().flat_map(of_request).collect()
}

fn attribute(span: &Value, key: &str) -> String {
    let found = span["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key);
    let value = found.and_then(|found| found["value"].as_object()?.values().next());
    value.map(text).unwrap_or_default()
}

/// Each span's name, its parent's, and its kind of error.
fn outline(spans: &[Value]) -> Vec<String> {
    let line = |span: &Value| {
        assert_eq!(span["traceId"], spans[0]["traceId"]);
        let parent = spans.iter().find(|other| other["spanId"] == span["parentSpanId"]);
        let parent = parent.map_or("nothing".into(), |parent| text(&parent["name"]));
        let line = format!("{} in {parent} {}", text(&span["name"]), attribute(span, "error.type"));
        line.trim_end().into()
    };
    spans.iter().map(line).collect()
}

#[test]
fn a_run_is_one_trace_with_its_subagents_failures_and_tokens_and_no_content() {
    let world = World::new([
        Reply::status(500, "private complaint", &[]),
        Reply::calls(&[("subagent", json!({ "agent": "worker", "tasks": ["private task"] }))])
            .usage(100, 10),
        Reply::bash("echo private; exit 1").usage(20, 2),
        Reply::bash("rm -rf ../private"),
        Reply::text("private answer"),
        Reply::text("private end"),
    ]);
    let world = world.settings(json!({ "defaultTools": ["+subagents"] }));
    let site = collector();
    assert_eq!(
        traced(&world, &site, &[], &["--name", "private name", "private prompt"]).code,
        Some(0)
    );
    let spans = spans(&site);
    let expected = [
        "chat small in invoke_agent agentd 500",
        "chat small in invoke_agent agentd",
        "chat small in invoke_agent worker",
        "execute_tool bash in invoke_agent worker tool_error",
        "chat small in invoke_agent worker",
        "execute_tool bash in invoke_agent worker denied",
        "chat small in invoke_agent worker",
        "invoke_agent worker in invoke_agent agentd",
        "execute_tool subagent in invoke_agent agentd",
        "chat small in invoke_agent agentd",
        "invoke_agent agentd in nothing",
    ];
    assert_eq!(outline(&spans), expected);
    let tokens = [1, 2, 7, 10].map(|at| attribute(&spans[at], "gen_ai.usage.input_tokens"));
    assert_eq!(tokens, ["100", "20", "20", "120"]);
    assert!(site.requests("").iter().all(|request| !request.body.contains("private")));
}

#[test]
fn attempts_nest_under_their_prompt_and_that_under_the_callers_span() {
    let world = repository();
    let site = collector();
    let caller = [("TRACEPARENT", "00-0123456789abcdef0123456789abcdef-00000000000000ff-01")];
    traced(&world, &site, &caller, &["--attempts", "2", "do: echo new > new.txt"]);
    let mut runs = spans(&site);
    runs.retain(|span| attribute(span, "gen_ai.operation.name") == "invoke_agent");
    runs.sort_by_key(|span| text(&span["name"]));
    let expected = [
        "invoke_agent agentd in nothing",
        "invoke_agent attempt 1 in invoke_agent agentd",
        "invoke_agent attempt 2 in invoke_agent agentd",
    ];
    assert_eq!(outline(&runs), expected);
    let ids = [&runs[0]["traceId"], &runs[0]["parentSpanId"]];
    assert_eq!(ids, ["0123456789abcdef0123456789abcdef", "00000000000000ff"]);
}

#[test]
fn content_that_was_asked_for_is_masked_and_the_exporters_headers_reach_only_the_collector() {
    let password = "Vq7mZ2xK9pLw4RtY";
    let key = "Hn5cB8dF3gJs6AeU";
    let command = format!("cat notes; echo \"[$OTEL_EXPORTER_OTLP_HEADERS]\" # {password}");
    let world = World::new([Reply::bash(&command), Reply::text(&format!("it is {password}"))])
        .file(".env", format!("DB_PASSWORD={password}\n"))
        .file("notes", format!("noted {key} "));
    let site = collector();
    let headers = format!("authorization=Bearer%20{key},x-team=shop");
    let variables = [
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
        ("OTEL_EXPORTER_OTLP_HEADERS", &headers),
    ];
    traced(&world, &site, &variables, &["my prompt"]);
    let spans = spans(&site);
    assert_has(&attribute(&spans[0], "gen_ai.input.messages"), &["my prompt"]);
    assert_has(&attribute(&spans[1], "gen_ai.tool.call.arguments"), &["cat notes"]);
    assert_has(&attribute(&spans[1], "gen_ai.tool.call.result"), &["noted [redacted] []"]);
    assert_has(&attribute(&spans[3], "gen_ai.output.messages"), &["it is [redacted:DB_PASSWORD]"]);
    for request in site.requests("") {
        assert_eq!(request.header("authorization"), format!("Bearer {key}"));
        assert!(!request.body.contains(password) && !request.body.contains(key));
    }
    assert!(!world.model.request(1).body.contains(key));
}

#[test]
fn variables_switch_it_off_and_those_that_cannot_be_followed_are_named() {
    let site = collector();
    let cases = [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_TRACES_SAMPLER", "always_off", ""),
        ("TRACEPARENT", "00-0123456789abcdef0123456789abcdef-00000000000000ff-00", ""),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc", "not gRPC"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "private", "OTEL_EXPORTER_OTLP_HEADERS has an item"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "private", "TRACES_ENDPOINT is no URL"),
    ];
    let world = World::new(cases.map(|_| Reply::text("done")));
    for (name, value, warning) in cases {
        let finished = traced(&world, &site, &[(name, value)], &["go"]);
        assert_eq!((finished.code, site.requests("").len()), (Some(0), 0), "{name}");
        assert_eq!(finished.stderr.contains("no traces"), !warning.is_empty(), "{finished:?}");
        assert!(finished.stderr.contains(warning) && !finished.stderr.contains("private"));
    }
}

#[test]
fn a_frontends_variables_hold_for_its_own_sessions_and_a_served_daemons_for_all() {
    let world = World::new(texts(&["one", "two", "three"]));
    let site = collector();
    let variables = [(ENDPOINT, &*site.url), AS_JSON];
    Process::spawn(world.agentctl(&["run", "starts the daemon"]).envs(variables)).finish();
    world.ctl(&["run", "has none"]);
    world.ctl(&["daemon", "stop"]);
    assert_eq!(spans(&site).len(), 2);

    let _daemon = world.serve_as(world.agentd(&["serve"]).envs(variables));
    world.ctl(&["run", "has none"]);
    eventually("an export with no shutdown", || spans(&site).len() == 4);
}

#[test]
fn a_collector_that_hangs_holds_up_no_run_and_no_exit() {
    let gates = Mutex::new(Vec::new());
    let site = Site::serve(move |_| {
        let (reply, gate) = Reply::hang_up().gate();
        gates.lock().unwrap().push(gate);
        reply
    });
    let world = World::new([Reply::bash("true"), Reply::text("done")]);
    let patient = [("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"), ("OTEL_BSP_SCHEDULE_DELAY", "1")];
    let finished = traced(&world, &site, &patient, &["go"]);
    assert_eq!((finished.code, &*finished.stdout), (Some(0), "done\n"));
    assert_eq!(site.requests("").len(), 1);
}

#[test]
fn a_run_stays_one_trace_through_a_restart() {
    let world = World::new([Reply::bash("rm -rf ../other"), Reply::text("done")]);
    let site = collector();
    let _daemon = world.serve_as(world.agentd(&["serve"]).envs([(ENDPOINT, &*site.url), AS_JSON]));
    let mut frontend = world.session();
    frontend.prompt("go");
    let request = frontend.asked();
    frontend.call("daemon/restart", json!({}));
    frontend.respond(&request, json!({ "optionId": "allow" }));
    eventually("the run's span", || spans(&site).len() >= 4);
    assert_eq!(
        outline(&spans(&site)),
        [
            "chat small in invoke_agent agentd",
            "execute_tool bash in invoke_agent agentd",
            "chat small in invoke_agent agentd",
            "invoke_agent agentd in nothing"
        ]
    );
}
