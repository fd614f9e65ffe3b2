//! OpenAI's Responses API.

use crate::support::{apis::*, *};

fn gpt(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).speaking(RESPONSES, json!({}))
}

fn input(world: &World, request: usize) -> Vec<Value> {
    world.model.body(request)["input"].as_array().unwrap().clone()
}

fn reasoning() -> Value {
    json!({ "type": "reasoning", "id": "rs_1", "summary": [{ "type": "summary_text", "text": "Plan." }], "encrypted_content": "secret" })
}

#[test]
fn reasoning_is_completed_from_the_last_event_and_goes_back_ahead_of_its_call() {
    let mut bare = reasoning();
    bare["encrypted_content"] = Value::Null;
    let note = json!({ "type": "message", "role": "assistant", "id": "msg_1", "phase": "commentary", "status": "completed", "content": [{ "type": "output_text", "text": "On it.", "annotations": [] }] });
    let call = function_call("call_1", "fc_1");
    let usage = json!({ "input_tokens": 100, "input_tokens_details": { "cached_tokens": 60 }, "output_tokens": 9 });
    let last = json!({ "type": "response.completed", "response": { "output": [reasoning(), note, call], "usage": usage } });
    let ran =
        gpt([items(&[bare, note.clone(), call.clone()]).chunk(last), response_text("ok")]).run();

    let result =
        json!({ "type": "function_call_output", "call_id": "call_1", "output": "(no output)" });
    assert_eq!(input(&ran.world, 1)[2..], [reasoning(), note, call, result]);
    let body = ran.world.model.body(0);
    assert_eq!(
        json!([
            body["store"],
            body["include"],
            body["reasoning"],
            body["input"][0]["role"],
            body["tools"][0]["strict"]
        ]),
        json!([false, ["reasoning.encrypted_content"], { "effort": "medium", "summary": "auto" }, "developer", false])
    );
    assert_eq!(["input", "cacheRead", "output"].map(|name| &ran.end()["usage"][name]), [40, 60, 9]);
    assert_eq!(
        (streamed(&ran.events), ran.world.model.request(0).target),
        ("On it.ok".into(), "/v1/responses".into())
    );
}

#[test]
fn each_way_that_a_response_ends_is_told_apart_and_no_broken_call_runs() {
    let call = [function_call("call_1", "fc_1")];
    let ending = |kind: &str, response: Value| json!({ "type": format!("response.{kind}"), "response": response });
    let incomplete = |reason| {
        ending(
            "incomplete",
            json!({ "status": "incomplete", "incomplete_details": { "reason": reason } }),
        )
    };
    let failed =
        |code| ending("failed", json!({ "error": { "code": code, "message": "It broke." } }));
    let opened = Reply::chunks([
        json!({ "type": "response.output_item.added", "output_index": 0, "item": call[0] }),
    ]);
    for (reply, stop_reason, error, requests) in [
        (items(&call), "error", "before its last event", 2),
        (items(&call).chunk(failed("bio_policy")), "error", "It broke. [bio_policy]", 1),
        (items(&call).chunk(failed("server_error")), "error", "It broke. [server_error]", 2),
        (items(&call).chunk(incomplete("max_output_tokens")), "length", "null", 2),
        (items(&call).chunk(incomplete("content_filter")), "error", "content filter", 1),
        (opened.chunk(ending("completed", json!({}))), "error", "middle of a tool call", 2),
    ] {
        let ran = gpt([reply, response_text("ok")]).run();
        let first = messages(&ran.events, "assistant")[0];
        assert_has(&first["errorMessage"], &[error]);
        assert_eq!(
            (&first["stopReason"], ran.world.model.count(), ran.world.has("ran")),
            (&json!(stop_reason), requests, false)
        );
    }
}

#[test]
fn reasoning_that_led_to_nothing_is_not_sent_back_and_the_limit_is_never_under_16() {
    let (stuck, _gate) = items(&[reasoning()]).gate();
    let world = World::new([stuck, response(&[reasoning()]), response_text("ok")])
        .speaking(RESPONSES, json!({ "maxTokens": 5 }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("one");
    frontend.next("thinking_delta");
    frontend.call("session/abort", json!({}));
    frontend.until("run_end");
    frontend.run("two");
    frontend.run("three");
    let roles: Vec<_> = input(&world, 2).iter().map(|item| item["role"].clone()).collect();
    assert_eq!(
        (json!(roles), &world.model.body(2)["max_output_tokens"]),
        (json!(["developer", "user", "user", "user"]), &json!(16))
    );
}

#[test]
fn items_lose_their_ids_when_their_reasoning_cannot_go_back_and_images_stay_in_their_result() {
    let stored_there = json!({ "type": "reasoning", "id": "rs_1", "summary": [] });
    let mut call = function_call("call_1", "fc_1");
    (call["name"], call["arguments"]) = ("read".into(), r#"{"path":"a.png"}"#.into());
    let world = World::new([response(&[stored_there, call]), response_text("ok")]);
    let ran = world
        .speaking(RESPONSES, json!({ "compat": { "supportsDeveloperRole": false } }))
        .file("a.png", png(2, 2))
        .run();
    let sent = input(&ran.world, 1);
    assert_eq!(
        json!([sent[0]["role"], sent[2]["type"], sent[2]["id"]]),
        json!(["system", "function_call", null])
    );
    assert_has(&sent[3]["output"], &["input_image", "data:image/png;base64,"]);
}
