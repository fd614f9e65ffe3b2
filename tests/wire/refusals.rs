//! Servers that refuse what their vendors refuse, in the vendors' words, and the mends that get past them.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::support::{apis::*, *};

const CHAT: &str = "openai-completions";

/// A status and a body, if the server objects to the request.
type Objection = Option<(u16, Value)>;

fn error(message: &str) -> Objection {
    Some((400, json!({ "error": { "message": message, "type": "invalid_request_error" } })))
}

fn if_so(holds: bool, objection: Objection) -> Objection {
    if holds { objection } else { None }
}

/// It plays `script` to the requests that it takes, and then says "fine".
fn strict(
    api: &'static str,
    model: Value,
    script: Vec<Reply>,
    objects: impl Fn(&Request) -> Objection + Send + Sync + 'static,
) -> (World, Site) {
    let script = Mutex::new(script.into_iter());
    let site = Site::serve(move |request| match objects(request) {
        _ if request.method == "GET" => Reply::status(404, "", &[]),
        Some((status, body)) => Reply::json(status, body),
        None => script.lock().unwrap().next().unwrap_or_else(|| match api {
            MESSAGES => message_text("fine"),
            RESPONSES => response_text("fine"),
            GEMINI => candidate_text("fine"),
            _ => Reply::text("fine"),
        }),
    });
    let mut model = model;
    model["baseUrl"] = format!("{}/v1", site.url).into();
    (World::new([]).speaking(api, model), site)
}

fn posts(site: &Site) -> Vec<Request> {
    site.requests("").into_iter().filter(|request| request.method == "POST").collect()
}

/// The first prompt gets through and says what has changed. The next needs one request, and says nothing.
#[track_caller]
fn mended((world, site): (World, Site), change: &str) -> Value {
    let _daemon = world.serve();
    let mut frontend = world.session();
    let first = frontend.run("go");
    assert_eq!(first.last().unwrap()["text"], "fine", "{:?}", first.last());
    let told = notices(&first);
    assert_eq!(told.iter().filter(|notice| notice.contains(change)).count(), 1, "{told:?}");
    let before = posts(&site).len();
    let second = frontend.run("again");
    assert_eq!(second.last().unwrap()["text"], "fine");
    assert_eq!((notices(&second).len(), posts(&site).len()), (0, before + 1), "{change}");
    posts(&site).last().unwrap().json()
}

fn with_tools((world, site): (World, Site), tools: Value) -> ((World, Site), Mcp) {
    let mcp = Mcp::mirroring(tools);
    ((world.mcp(json!({ "s": mcp.entry(json!({ "exposure": "direct" })) })), site), mcp)
}

#[test]
fn a_parameter_that_is_refused_is_left_out_in_every_vendors_wording() {
    let unverified =
        "Your organization must be verified to generate reasoning summaries. Please go to: …";
    let mistral = json!({ "object": "error", "message": { "detail": [{ "type": "extra_forbidden",
        "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted", "input": {} }] } });
    let effort = json!({ "error": { "message": "Unsupported value: 'medium' is not supported with this model.",
        "type": "invalid_request_error", "param": "reasoning.effort", "code": "unsupported_value" } });
    let gemini = json!([{ "error": { "code": 400, "message": "Invalid JSON payload received. Unknown name \"top_k\": Cannot find field." } }]);
    let cases = [
        (RESPONSES, "summary", error(unverified)),
        (RESPONSES, "effort", Some((400, effort))),
        (
            RESPONSES,
            "effort",
            Some((400, json!({ "error": "Model m does not support parameter reasoningEffort." }))),
        ),
        (RESPONSES, "include", error("Unknown parameter: 'include'.")),
        (CHAT, "top_k", error("Unrecognized request argument supplied: top_k")),
        (CHAT, "top_k", error("Unsupported value: 'top_k' does not support 5 with this model.")),
        (CHAT, "top_k", error("property 'top_k' is unsupported")),
        (CHAT, "top_k", Some((400, gemini))),
        (
            CHAT,
            "top_k",
            error(
                "[{'type': 'extra_forbidden', 'loc': ('body', 'top_k'), 'msg': 'Extra inputs are not permitted'}]",
            ),
        ),
        (
            CHAT,
            "top_k",
            error("Malformed input request: #: extraneous key [top_k] is not permitted"),
        ),
        (CHAT, "stream_options", Some((422, mistral))),
        (
            CHAT,
            "reasoning_effort",
            error(
                "litellm.UnsupportedParamsError: x does not support parameters: ['reasoning_effort'], for model=m",
            ),
        ),
        (CHAT, "reasoning_effort", error("\"small\" does not support thinking")),
        (
            MESSAGES,
            "eager_input_streaming",
            error("tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
        ),
        (
            MESSAGES,
            "cache_control",
            error("system.0.cache_control: Extra inputs are not permitted"),
        ),
        (
            MESSAGES,
            "budget_tokens",
            error("\"thinking.type.enabled\" is not supported for this model."),
        ),
    ];
    for (api, name, objection) in cases {
        let objects = move |request: &Request| {
            if_so(request.body.contains(&format!("\"{name}\":")), objection.clone())
        };
        mended(
            strict(api, json!({ "samplingParams": { "top_k": 5 } }), vec![], objects),
            "the server of mock/small",
        );
    }
}

#[test]
fn a_role_a_beta_and_the_limits_name_are_changed_and_several_faults_are_mended_in_turn() {
    let compat = json!({ "compat": { "supportsDeveloperRole": true } });
    let last = mended(
        strict(CHAT, compat, vec![], |request| {
            let body = request.json();
            let limit = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
            let role =
                "messages[0].role: unknown variant `developer`, expected one of `system`, `user`";
            if_so(body["max_tokens"].is_number(), error(limit))
                .or(if_so(body["messages"][0]["role"] == "developer", error(role)))
        }),
        "other name",
    );
    assert_eq!(
        (&last["max_completion_tokens"], &last["messages"][0]["role"]),
        (&json!(16384), &json!("system"))
    );

    let compat = json!({ "compat": { "forceAdaptiveThinking": true, "bindsThinking": true } });
    let beta = "Unexpected value(s) `thinking-binding-controls-2026-08-01` for the `anthropic-beta` header.";
    let objects = |request: &Request| {
        if_so(request.header("anthropic-beta").contains("binding"), error(beta))
    };
    let last = mended(strict(MESSAGES, compat, vec![], objects), "lacks the beta");
    assert_eq!(last["thinking"], json!({ "type": "adaptive", "display": "summarized" }));
}

#[test]
fn routing_is_never_left_out_and_a_mend_that_does_not_help_is_forgotten() {
    let routing = json!({ "compat": { "openRouterRouting": { "data_collection": "deny" } } });
    let (world, site) =
        strict(CHAT, routing, vec![], |_| error("property 'provider' is unsupported"));
    assert_eq!(world.run().end()["outcome"], "failed");
    assert_eq!(posts(&site).len(), 1);

    let (world, site) =
        strict(CHAT, json!({}), vec![], |_| error("property 'reasoning_effort' is unsupported"));
    let mut ran = world.run();
    ran.frontend.run("again");
    let has_effort =
        posts(&site).iter().map(|it| it.body.contains("reasoning_effort")).collect::<Vec<_>>();
    assert_eq!((has_effort, notices(&ran.events).len()), (vec![true, false, true, false], 0));
}

#[test]
fn an_output_limit_above_the_credit_the_allowance_or_the_models_own_is_lowered() {
    let cases = [
        (
            402,
            "This request requires more credits, or fewer max_tokens. You requested up to 16384 tokens, but can only afford 9000.",
        ),
        (
            413,
            "Request too large for model `m` on tokens per minute (TPM): Limit 9000, Requested 17500, please reduce your message size",
        ),
        (
            429,
            "Request too large for m on tokens per min (TPM): Limit 9000, Requested 17500. The input or output tokens must be reduced",
        ),
        (
            429,
            "Request too large for model `m` on output tokens per minute (OTPM): Limit 9000, Requested 16384.",
        ),
        (
            400,
            "max_tokens is too large: 16384. This model supports at most 9000 completion tokens, whereas you provided 16384.",
        ),
        (
            400,
            "`max_tokens` must be less than or equal to `9000`, the maximum value for `max_tokens` is less than the `context_window`",
        ),
        (
            400,
            "max_tokens: 16384 > 9000, which is the maximum allowed number of output tokens for m",
        ),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 9000]"),
        (
            400,
            "This model's maximum context length is 9000 tokens. However, you requested 17500 tokens (1116 in the messages, 16384 in the completion).",
        ),
        (
            400,
            "'max_tokens' or 'max_completion_tokens' is too large: 16384. This model's maximum context length is 9000 tokens and your request has 1116 input tokens",
        ),
        (
            400,
            "You passed 1 input tokens and requested 16384 output tokens. However, the model's context length is only 9000 tokens",
        ),
        (
            400,
            "This model's maximum context length is 9000 tokens. However, you requested 16384 output tokens and your prompt contains at least 1 input tokens",
        ),
        (
            400,
            "max_tokens=16384 cannot be greater than max_model_len=max_total_tokens=9000. Please request fewer output tokens.",
        ),
        (
            400,
            "input length and `max_tokens` exceed context limit: 1116 + 16384 > 9000, decrease input length or `max_tokens` and try again",
        ),
    ];
    for (status, message) in cases {
        let refusal = Some((status, json!({ "error": { "message": message } })));
        let objects = move |request: &Request| {
            if_so(request.json()["max_tokens"].as_u64() > Some(9000), refusal.clone())
        };
        let last = mended(strict(CHAT, json!({}), vec![], objects), "the server of mock/small");
        assert!((2000..=9000).contains(&last["max_tokens"].as_u64().unwrap()), "{message}");
    }
}

#[test]
fn a_server_that_counts_more_than_we_do_gets_a_shorter_reply_and_no_compaction() {
    let (world, site) = strict(CHAT, json!({ "contextWindow": 32000 }), vec![], |request| {
        let input = request.body.len() as u64 / 3;
        let output = request.json()["max_tokens"].as_u64().unwrap_or_default();
        let said = format!(
            "This model's maximum context length is 32000 tokens. However, you requested {output} output tokens and your prompt contains at least 1 input tokens"
        );
        if_so(input + output > 32000, error(&said))
    });
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.run(&sized("one", 8000));
    let events = frontend.run(&sized("two", 8000));
    assert_eq!(events.last().unwrap()["text"], "fine");
    assert!(
        posts(&site).iter().all(|request| request.json()["tools"].is_array()),
        "a summary was asked for"
    );
}

#[test]
fn a_property_name_that_is_refused_is_renamed_for_the_model_alone() {
    let call =
        json!({ "type": "tool_use", "id": "t1", "name": "mcp__s__t", "input": { "_filter": "x" } });
    let served = strict(MESSAGES, json!({}), vec![message(&[call], "tool_use")], |request| {
        let said = "tools.5.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'";
        if_so(request.json()["tools"].to_string().contains("$filter"), error(said))
    });
    let schema = json!({ "type": "object", "properties": { "$filter": { "type": "string" } }, "required": ["$filter"] });
    let (served, _mcp) = with_tools(served, json!([{ "name": "t", "inputSchema": schema }]));
    let last = mended(served, "plainer ones");
    assert_eq!(last["tools"][5]["input_schema"]["required"], json!(["_filter"]));
    assert_eq!(last["messages"][2]["content"][0]["content"][0]["text"], r#"{"$filter":"x"}"#);
}

#[test]
fn a_schema_that_is_refused_is_made_simpler_and_a_tool_that_still_is_gets_left_out() {
    let tools = json!([
        { "name": "a", "inputSchema": { "type": "object", "properties": { "list": { "type": "array" } } } },
        { "name": "b", "inputSchema": { "type": "object" } },
    ]);
    let script = vec![Reply::calls(&[("mcp__s__a", json!({ "list": "[1]" }))])];
    let served = strict(CHAT, json!({}), script, |request| {
        let tools = request.json()["tools"].clone();
        let is_bare = tools[5]["function"]["parameters"]["properties"]["list"]["type"] == "array";
        if_so(is_bare, error("Invalid schema for function 'mcp__s__a': In context=('properties', 'list'), array schema missing items."))
            .or(if_so(tools[6].is_object(), error("tools.6.custom.input_schema: JSON schema is invalid.")))
    });
    let (served, _mcp) = with_tools(served, tools.clone());
    let last = mended(served, "refuses the tool mcp__s__b");
    assert_eq!(last["messages"][3]["content"], r#"{"list":[1]}"#);

    let served = strict(GEMINI, json!({}), vec![], |request| {
        let said = "* GenerateContentRequest.tools[0].function_declarations[5].name: Invalid function name.";
        if_so(request.body.contains("mcp__s__a"), error(said))
    });
    let (served, _mcp) = with_tools(served, tools);
    assert_has(&mended(served, "refuses the tool mcp__s__a"), &["mcp__s__b"]);
}

#[test]
fn of_too_many_tools_the_servers_last_are_left_out() {
    let wordings = [
        "'tools' : maximum number of items is 128",
        "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 135 instead.",
    ];
    for said in wordings {
        let served = strict(CHAT, json!({}), vec![], move |request| {
            if_so(request.json()["tools"][128].is_object(), error(said))
        });
        let names: Vec<_> = (100..230).map(|number| format!("t{number}")).collect();
        let (served, _mcp) = with_tools(served, mcp_tools(&names)["tools"].clone());
        let tools = &mended(served, "128 tools at most")["tools"];
        assert_eq!(
            [&tools[0]["function"]["name"], &tools[127]["function"]["name"]],
            ["read", "mcp__s__t222"]
        );
    }
}

/// The model reads four images, which are from 1 to 4 pixels wide.
fn reading_images(objects: impl Fn(&[u32]) -> Objection + Send + Sync + 'static) -> (World, Site) {
    let read = |width: u32| Reply::calls(&[("read", json!({ "path": format!("{width}.png") }))]);
    let objects = move |request: &Request| objects(&widths(&request.json()));
    let (world, site) = strict(CHAT, json!({}), (1..=4).map(read).collect(), objects);
    ((1..=4).fold(world, |world, width| world.file(&format!("{width}.png"), png(width, 1))), site)
}

fn widths(body: &Value) -> Vec<u32> {
    use base64::Engine;
    let body = body.to_string();
    let images = body.split("base64,").skip(1).map(|rest| rest.split('"').next().unwrap());
    let bytes = images.map(|data| base64::engine::general_purpose::STANDARD.decode(data).unwrap());
    bytes.map(|bytes| image::load_from_memory(&bytes).unwrap().width()).collect()
}

#[test]
fn of_too_many_images_the_oldest_are_left_out() {
    let counted = [
        "Too many images provided.  This model supports up to 3 images",
        "Total number of images exceeds the maximum allowed of 3.",
        "Too much media: 0 document pages + 4 images > 3",
        "At most 3 image(s) may be provided in one prompt.",
        "Exceeded maximum number of images (3) allowed in the request.",
        "request contains 4 images, exceeding the maximum of 3 allowed per request",
    ];
    for said in counted {
        let last = mended(
            reading_images(move |widths| if_so(widths.len() > 3, error(said))),
            "3 images at most",
        );
        assert_eq!(widths(&last), [2, 3, 4]);
        assert_has(&last, &["An image was left out"]);
    }
    let too_large = || {
        Some((
            413,
            json!({ "error": { "type": "request_too_large", "message": "Request exceeds the maximum size" } }),
        ))
    };
    let last = mended(
        reading_images(move |widths| if_so(widths.len() > 3, too_large())),
        "oldest are left out",
    );
    assert_eq!(widths(&last), [3, 4]);
}

#[test]
fn an_image_that_is_refused_costs_that_image_alone() {
    let objects = |widths: &[u32]| if_so(widths.contains(&2), error("Could not process image"));
    assert_eq!(widths(&mended(reading_images(objects), "refused an image")), [1, 3, 4]);
}

#[test]
fn a_call_that_the_server_refuses_goes_back_to_the_model_twice_at_most() {
    let slip = json!({ "error": { "message": "tool call validation failed: parameters for tool read did not match schema",
        "code": "tool_use_failed", "status_code": 400, "failed_generation": "{}" } });
    let in_stream = || Reply::stream().say("Let me").chunk(slip.clone());
    let ran = World::new([in_stream(), Reply::json(400, slip.clone()), Reply::text("fine")]).run();
    assert_eq!(ran.end()["text"], "fine");
    assert_has(
        &ran.world.model.transcript(1)[1],
        &["Your tool call was refused", "did not match schema"],
    );

    let ran = World::new((0..4).map(|_| Reply::json(400, slip.clone()))).run();
    assert_eq!((&ran.end()["outcome"], ran.world.model.count()), (&json!("failed"), 3));
}

#[test]
fn the_refusal_of_a_call_teaches_nothing_about_the_request() {
    let quoting =
        json!({ "error": { "message": "error parsing tool call: raw='at most 2 tools'" } });
    let ran = World::new([Reply::json(500, quoting), Reply::text("fine")]).run();
    assert_eq!(ran.world.model.tools(1), ran.world.model.tools(0));
}

#[test]
fn a_value_that_is_refused_leaves_the_parameters_other_values_alone() {
    let refusal = json!({ "error": { "message": "Unsupported value", "param": "reasoning.effort", "code": "unsupported_value" } });
    let objects = move |request: &Request| {
        if_so(request.json()["reasoning"]["effort"] == "medium", Some((400, refusal.clone())))
    };
    let (world, site) = strict(RESPONSES, json!({}), vec![], objects);
    let mut ran = world.run();
    ran.frontend.call("session/configure", json!({ "thinking": "high" }));
    ran.frontend.run("again");
    let efforts: Value =
        posts(&site).iter().map(|it| it.json()["reasoning"]["effort"].clone()).collect();
    assert_eq!(efforts, json!(["medium", null, "high"]));
}

#[test]
fn a_refusal_that_names_no_tool_makes_every_schema_simpler() {
    let served = strict(CHAT, json!({}), vec![], |request| {
        let tools = request.json()["tools"].to_string();
        if tools.contains("JSON that fits") { None } else { error("JSON schema conversion failed") }
    });
    mended(served, "refuses a tool's schema");
}

#[test]
fn many_bad_schemas_take_few_requests() {
    let served = strict(CHAT, json!({}), vec![], |request| {
        let tools = request.json()["tools"].as_array().cloned().unwrap_or_default();
        let bare = tools
            .iter()
            .find(|tool| tool["function"]["parameters"]["properties"]["list"]["type"] == "array")?;
        error(&format!(
            "Invalid schema for function '{}': array schema missing items.",
            text(&bare["function"]["name"])
        ))
    });
    let schema = json!({ "type": "object", "properties": { "list": { "type": "array" } } });
    let tools =
        (0..40).map(|number| json!({ "name": format!("t{number}"), "inputSchema": schema }));
    let (served, _mcp) = with_tools(served, tools.collect());
    assert_eq!(
        mended(served, "schemas of MCP servers' tools")["tools"].as_array().unwrap().len(),
        45
    );
}

#[test]
fn a_session_that_is_above_the_tokens_a_minute_is_compacted_to_fit() {
    let limited = Arc::new(AtomicBool::new(false));
    let is_limited = limited.clone();
    let (world, _site) = strict(CHAT, json!({}), vec![], move |request| {
        let said = "Request too large for model `m` on tokens per minute (TPM): Limit 12000, Requested 20000";
        let tokens = request.body.len() as u64 / 4 + request.json()["max_tokens"].as_u64()?;
        let refusal = json!({ "error": { "message": said, "code": "rate_limit_exceeded" } });
        if_so(is_limited.load(Relaxed) && tokens > 12000, Some((413, refusal)))
    });
    let _daemon = world.serve();
    let mut frontend = world.session();
    for name in ["one", "two", "three"] {
        frontend.run(&sized(name, 5000));
    }
    limited.store(true, Relaxed);
    let events = frontend.run("go");
    assert_eq!(
        (&events.last().unwrap()["text"], of_type(&events, "compaction_start").len()),
        (&json!("fine"), 1)
    );
}
