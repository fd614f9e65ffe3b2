//! Replies as chat-completions servers really stream them.

use crate::support::*;

fn fragment(index: Value, id: Value, name: Value, arguments: &str) -> Value {
    json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } })
}

fn with_fragments(fragments: impl IntoIterator<Item = Value>) -> Ran {
    let reply = fragments.into_iter().fold(Reply::stream(), Reply::fragment).finish("tool_calls");
    World::new([reply, Reply::text("done")]).file("a.txt", "A").run()
}

#[test]
fn text_survives_comments_crlf_and_arriving_byte_by_byte() {
    let stream = ": OPENROUTER PROCESSING\r\n\r\nid:1\r\n\
                  data: {\"choices\":[{\"delta\":{\"content\":\"añ😀\"},\"finish_reason\":\"stop\"}]}\r\n\r\n\
                  data: [DONE]\r\n\r\n";
    let ran = World::new([Reply::stream().trickle(stream)]).run();
    assert_eq!((streamed(&ran.events), &ran.end()["outcome"]), ("añ😀".into(), &json!("done")));
}

#[test]
fn empty_chunks_are_passed_over() {
    let reply = (Reply::stream()
        .say("a")
        .raw("data: null\n\ndata:\n\n")
        .chunk(json!({ "id": "x" })))
    .chunk(json!({ "choices": [{ "content_filter_results": {} }], "usage": null, "error": null }))
    .delta(json!({ "content": null, "tool_calls": null }))
    .delta(json!({ "content": "b", "tool_calls": [] }))
    .raw(r#"data: {"choices":[{"delta":{"content":"\ud83d"},"finish_reason":"stop"}]}"#);
    let ran = World::new([reply]).run();
    assert_eq!((&ran.end()["text"], ran.world.model.count()), (&json!("ab\u{fffd}"), 1));
}

#[test]
fn an_undecodable_chunk_is_an_error_and_not_the_end() {
    let reply = Reply::stream().say("a").raw("data: {oops\n\n").finish("stop");
    let ran = World::new([reply]).settings(json!({ "retry": { "enabled": false } })).run();
    assert_eq!((&ran.end()["outcome"], &ran.end()["text"]), (&json!("failed"), &json!("")));
    assert_has(&ran.end()["error"], &["undecodable", "{oops"]);
}

#[test]
fn a_call_runs_even_when_the_reply_says_stop() {
    let call = fragment(json!(0), json!("a"), json!("read"), r#"{"path":"a.txt"}"#);
    let script = [Reply::stream().fragment(call).finish("stop"), Reply::text("done")];
    let ran = World::new(script).file("a.txt", "A").run();
    assert_eq!(ran.sent(1)[3], json!({ "role": "tool", "tool_call_id": "a", "content": "A" }));
}

#[test]
fn two_whole_calls_at_one_index_are_two_calls() {
    for ids in [["a", "b"], ["", ""], ["a", "a"]] {
        let ran = with_fragments([(ids[0], "x"), (ids[1], "y")].map(|(id, path)| {
            fragment(
                json!(0),
                json!(id),
                json!("write"),
                &json!({ "path": path, "content": path }).to_string(),
            )
        }));
        assert_eq!([ran.world.read("x"), ran.world.read("y")], ["x", "y"]);
        assert_ne!(ran.sent(1)[3]["tool_call_id"], ran.sent(1)[4]["tool_call_id"]);
    }
}

#[test]
fn a_call_whose_id_changes_with_each_fragment_is_one_call() {
    for later_name in [json!(null), json!("read")] {
        let ran = with_fragments([
            fragment(json!(0), json!("a"), json!("read"), "{\"pa"),
            fragment(json!(0), json!("b"), later_name.clone(), "th\":\"a."),
            fragment(json!(0), json!("c"), later_name, "txt\"}"),
        ]);
        assert_eq!(ran.results(), [("A".into(), false)]);
    }
}

#[test]
fn interleaved_calls_follow_their_index() {
    let ran = with_fragments([
        fragment(json!(0), json!("a"), json!("read"), "{\"path\":"),
        fragment(json!(1), json!("b"), json!("bash"), "{\"command\":"),
        fragment(json!(0), json!(null), json!(null), "\"a.txt\"}"),
        fragment(json!(1), json!(null), json!(null), "\"echo B\"}"),
    ]);
    assert_eq!(ran.results(), [("A".into(), false), ("B\n".into(), false)]);
}

#[test]
fn a_fragment_with_no_address_joins_the_latest_call() {
    let reply = (Reply::stream()
        .fragment(json!({ "index": 0, "id": "a", "function": { "name": "read" } })))
    .fragment(json!({ "function": { "arguments": "{\"path\":" } }))
    .say("between")
    .fragment(json!({ "function": { "arguments": "\"a.txt\"}" } }))
    .finish("tool_calls");
    let ran = World::new([reply, Reply::text("done")]).run();
    let function = json!({ "name": "read", "arguments": r#"{"path":"a.txt"}"# });
    let calls = json!([{ "id": "a", "type": "function", "function": function }]);
    assert_eq!(
        ran.sent(1)[2],
        json!({ "role": "assistant", "content": "between", "tool_calls": calls })
    );
}

#[test]
fn empty_arguments_are_an_empty_object_and_an_empty_id_is_replaced() {
    let ran = with_fragments([fragment(json!(0), json!(""), json!("read"), "")]);
    let (call, result) = (&ran.sent(1)[2]["tool_calls"][0], &ran.sent(1)[3]);
    assert_eq!(
        (&call["function"]["arguments"], &call["id"]),
        (&json!("{}"), &result["tool_call_id"])
    );
    assert!((1..=40).contains(&text(&call["id"]).len()));
    assert_eq!(ran.results(), [("Wrong arguments for read: missing field `path`".into(), true)]);
}

#[test]
fn broken_arguments_are_not_repaired_and_never_sent_back() {
    let broken = r#"{"path":"b.txt","content":"hel"#;
    let ran = with_fragments([fragment(json!(0), json!("a"), json!("write"), broken)]);
    assert!(!ran.world.has("b.txt") && ran.results()[0].1);
    assert_has(&ran.results()[0].0, &[broken]);
    assert_eq!(ran.sent(1)[2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn an_unknown_tool_gets_an_error_that_lists_the_real_ones() {
    let ran = run_calls(&[("fetch", json!({}))], |world| world);
    assert_has(&ran.results()[0].0, &["no tool \"fetch\"", "\"bash\""]);
    assert_eq!(ran.end()["outcome"], "done");
}

#[test]
fn calls_in_a_reply_that_was_cut_off_do_not_run() {
    let call = fragment(json!(0), json!("a"), json!("write"), r#"{"path":"b.txt","content":""}"#);
    let cut = || Reply::stream().fragment(call.clone()).finish("length");
    let ran = World::new([cut(), Reply::text("done")]).run();
    assert_has(&ran.sent(1)[3]["content"], &["cut off", "did not run"]);
    assert_eq!((ran.world.has("b.txt"), &ran.end()["outcome"]), (false, &json!("done")));

    let ran = World::new([cut(), cut(), cut(), cut()]).run();
    assert_eq!((ran.world.model.count(), &ran.end()["outcome"]), (3, &json!("limit")));
}

#[test]
fn a_reply_that_breaks_off_is_retried_and_its_text_dropped() {
    let partial = || Reply::stream().say("partial");
    let error = json!({ "error": { "code": 502, "message": "Provider returned error" } });
    for broken in [
        partial(),
        partial().raw("data: [DONE]\n\n"),
        partial().chunk(error),
        partial().finish("error"),
        partial().finish("network_error"),
    ] {
        let ran = World::new([broken, Reply::text("whole")]).run();
        assert_eq!((&ran.end()["text"], ran.sent(1)), (&json!("whole"), ran.sent(0)));
    }
}

#[test]
fn a_filtered_reply_fails_with_no_retry() {
    let ran = World::new([Reply::stream().say("partial").finish("content_filter")]).run();
    assert_eq!((&ran.end()["outcome"], &ran.end()["text"]), (&json!("failed"), &json!("")));
    assert_eq!(ran.world.model.count(), 1);
}

#[test]
fn a_switch_covers_servers_that_send_no_finish_reason() {
    let models =
        json!({ "models": [{ "id": "small", "compat": { "supportsFinishReason": false } }] });
    let ran = World::new([Reply::stream().say("all")]).provider(models).run();
    assert_eq!((&ran.end()["outcome"], &ran.end()["text"]), (&json!("done"), &json!("all")));
}

#[test]
fn a_web_page_in_place_of_a_stream_points_at_the_base_url() {
    let ran = World::new([Reply::status(200, "<html>hello</html>", &[])]).run();
    assert_has(&ran.end()["error"], &["check the base URL", "<html>"]);
}

#[test]
fn thinking_under_two_names_counts_once() {
    for delta in [
        json!({ "reasoning_content": "t", "reasoning": "t", "content": "x" }),
        json!({ "reasoning_content": "t", "content": "x" }),
        json!({ "reasoning_content": "", "reasoning": "t", "content": "x" }),
    ] {
        let ran = World::new([Reply::stream().delta(delta).finish("stop")]).run();
        let blocks = &messages(&ran.events, "assistant")[0]["content"];
        assert_eq!(
            (&blocks[0]["thinking"], &blocks[1]),
            (&json!("t"), &json!({ "type": "text", "text": "x" }))
        );
        assert_eq!(
            of_type(&ran.events, "thinking_delta"),
            [&json!({ "type": "thinking_delta", "text": "t" })]
        );
    }
}

#[test]
fn every_form_of_usage_gives_the_same_counts_and_cost() {
    let prices = json!({ "input": 1000, "output": 4000, "cacheRead": 125, "cacheWrite": 0 });
    for (mut usage, in_choice) in [
        (json!({ "prompt_tokens_details": { "cached_tokens": 800 } }), false),
        (json!({ "prompt_cache_hit_tokens": 800, "prompt_tokens_details": null }), false),
        (json!({ "cached_tokens": 800 }), true),
    ] {
        let counts = json!({
            "prompt_tokens": 1000,
            "completion_tokens": 50,
            "completion_tokens_details": { "reasoning_tokens": 20 },
        });
        agentd_protocol::json::merge(&mut usage, counts);
        let chunk = match in_choice {
            true => json!({ "choices": [{ "usage": usage }] }),
            false => json!({ "choices": [], "usage": usage }),
        };
        let models = json!({ "models": [{ "id": "small", "cost": prices }] });
        let ran = World::new([Reply::text("x").chunk(chunk)]).provider(models).run();
        let expected = json!({
            "input": 200, "output": 50, "cacheRead": 800, "cacheWrite": 0, "reasoning": 20, "totalTokens": 1050,
            "cost": { "input": 0.2, "output": 0.2, "cacheRead": 0.1, "cacheWrite": 0.0, "total": 0.5 },
        });
        assert_eq!(messages(&ran.events, "assistant")[0]["usage"], expected);
        assert_eq!(of_type(&ran.events, "turn_end")[0]["usage"], expected);
        assert_eq!(ran.end()["usage"], expected);
        assert_eq!(ran.world.model.body(0)["stream_options"], json!({ "include_usage": true }));
    }
}

#[test]
fn a_price_is_unknown_unless_configured_or_reported() {
    let ran = World::new([Reply::text("x").usage(10, 2)]).run();
    assert_eq!(ran.end()["usage"]["cost"]["unknown"], true);

    let charged = json!({ "usage": { "prompt_tokens": 10, "completion_tokens": 2, "cost": 0.25 } });
    let ran = World::new([Reply::text("x").chunk(charged)]).run();
    let cost = &ran.end()["usage"]["cost"];
    assert_eq!((&cost["total"], &cost["unknown"]), (&json!(0.25), &Value::Null));
}
