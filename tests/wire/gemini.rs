//! Google's Gemini API.

use crate::support::{apis::*, *};

fn gemini(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).speaking(GEMINI, json!({ "apiKey": "k" }))
}

fn touch() -> Value {
    json!({ "functionCall": { "name": "bash", "args": { "command": "touch ran" } } })
}

#[test]
fn each_signature_goes_back_on_its_own_part() {
    let mut call = touch();
    call["thoughtSignature"] = "Y2Fs-_w".into();
    let empty = json!({ "text": "", "thoughtSignature": "ZW1w-_k" });
    let parts = [
        json!({ "text": "Let me see.", "thought": true }),
        json!({ "text": "Wor", "thoughtSignature": "dGV4-_Q" }),
        json!({ "text": "king." }),
        call.clone(),
        empty.clone(),
    ];
    let ran = gemini([
        candidate(&parts, "STOP"),
        candidate(&[json!({ "text": "ok" }), empty.clone()], "STOP"),
    ])
    .run();
    assert_eq!(
        ran.world.model.body(1)["contents"][1],
        json!({ "role": "model", "parts": [{ "text": "Working.", "thoughtSignature": "dGV4-_Q" }, call, empty] })
    );
    assert_eq!((streamed(&ran.events), &ran.end()["text"]), ("Working.ok".into(), &json!("ok")));
    let Request { target, headers, .. } = ran.world.model.request(0);
    assert_eq!(
        [&target, &headers["x-goog-api-key"]],
        ["/v1/models/small:streamGenerateContent?alt=sse", "k"]
    );
}

#[test]
fn a_call_runs_only_if_the_reply_ended_well() {
    let blocked =
        Reply::chunks([json!({ "promptFeedback": { "blockReason": "PROHIBITED_CONTENT" } })]);
    for (reply, stop_reason, error, requests, runs) in [
        (candidate(&[touch()], "STOP"), "toolUse", "null", 2, true),
        (candidate(&[touch()], "MAX_TOKENS"), "length", "null", 2, false),
        (candidate(&[touch()], "MALFORMED_RESPONSE"), "error", "MALFORMED_RESPONSE", 2, false),
        (blocked, "error", "PROHIBITED_CONTENT", 1, false),
    ] {
        let ran = gemini([reply, candidate_text("ok")]).run();
        let first = messages(&ran.events, "assistant")[0];
        assert_has(&first["errorMessage"], &[error]);
        assert_eq!(
            (&first["stopReason"], ran.world.model.count(), ran.world.has("ran")),
            (&json!(stop_reason), requests, runs)
        );
    }
}

#[test]
fn parallel_calls_get_one_turn_of_responses_with_only_the_ids_that_the_model_gave() {
    let with_id =
        json!({ "functionCall": { "id": "g7", "name": "read", "args": { "path": "a.png" } } });
    let usage = json!({ "promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 10, "thoughtsTokenCount": 30 });
    let reply =
        candidate(&[touch(), json!({ "functionCall": { "name": "read" } }), with_id], "STOP");
    let ran = gemini([reply.chunk(json!({ "usageMetadata": usage })), candidate_text("ok")])
        .file("a.png", png(2, 2))
        .run();

    let calls = &messages(&ran.events, "assistant")[0]["content"];
    assert!(calls[0]["id"] != calls[1]["id"] && calls[1]["arguments"] == json!({}));
    let (results, contents) = (ran.results(), ran.world.model.body(1)["contents"].clone());
    assert_eq!(
        contents[2]["parts"],
        json!([
            { "functionResponse": { "name": "bash", "response": { "output": "(no output)" } } },
            { "functionResponse": { "name": "read", "response": { "error": results[1].0 } } },
            { "functionResponse": { "id": "g7", "name": "read", "response": { "output": results[2].0 } } },
        ])
    );
    assert_eq!(contents[3]["parts"][1]["inlineData"]["mimeType"], "image/png");
    assert_eq!(
        ["input", "cacheRead", "output"].map(|name| &ran.end()["usage"][name]),
        [400, 600, 40]
    );
}

#[test]
fn thinking_is_asked_for_by_level_or_by_budget() {
    for (level, compat, expected) in [
        ("high", json!({}), json!({ "includeThoughts": true, "thinkingLevel": "HIGH" })),
        (
            "low",
            json!({ "usesThinkingBudget": true }),
            json!({ "includeThoughts": true, "thinkingBudget": 777 }),
        ),
        ("off", json!({}), json!({ "thinkingBudget": 0 })),
    ] {
        let world =
            World::new([candidate_text("ok")]).speaking(GEMINI, json!({ "compat": compat }));
        let world = world.settings(json!({ "thinkingBudgets": { "low": 777 } }));
        world.ctl_with(&[], &["run", "--thinking", level, "go"]);
        assert_eq!(
            world.model.body(0)["generationConfig"],
            json!({ "maxOutputTokens": 16_384, "thinkingConfig": expected })
        );
    }
}

#[test]
fn a_limit_for_the_minute_is_waited_out_and_one_for_the_day_is_not() {
    let refusal = |quota: &str| {
        let details = json!([{ "violations": [{ "quotaId": quota }] }, { "retryDelay": "0.25s" }]);
        Reply::status(429, &json!({ "error": { "message": "You exceeded your current quota", "details": details } }).to_string(), &[])
    };
    let ran = gemini([refusal("RequestsPerMinute"), refusal("RequestsPerDay")]).run();
    let waits: Vec<_> =
        of_type(&ran.events, "retry").iter().map(|retry| retry["delayMs"].clone()).collect();
    assert_eq!((waits, ran.world.model.count()), (vec![json!(250)], 2));
}
