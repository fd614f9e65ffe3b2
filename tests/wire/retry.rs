//! Failed attempts: which are retried, when, and what frontends and the file show of them.

use std::time::Duration;

use crate::support::*;

fn retries(events: &[Value]) -> Vec<[u64; 3]> {
    let numbers = |event: &Value| {
        ["attempt", "maxAttempts", "delayMs"].map(|key| event[key].as_u64().unwrap())
    };
    of_type(events, "retry").into_iter().map(numbers).collect()
}

#[test]
fn passing_failures_are_retried_stored_and_hidden() {
    for status in [408, 429, 500, 502, 503, 504, 520, 524, 529, 0] {
        let failure =
            || if status == 0 { Reply::hang_up() } else { Reply::status(status, "busy", &[]) };
        let mut ran =
            World::new([failure(), failure(), Reply::bash("echo ran"), Reply::text("done")]).run();
        assert_eq!(retries(&ran.events), [[1, 3, 1], [2, 3, 2]], "{status}");
        assert_eq!(ran.world.model.transcript(3), ["user: go", "assistant:", "tool: ran"]);
        assert_eq!((&ran.end()["outcome"], &ran.end()["turns"]), (&json!("done"), &json!(2)));
        ran.frontend.assert_quiet();

        let file = stored(&ran.frontend.path);
        let failed = file.iter().filter(|entry| entry["message"]["stopReason"] == "error");
        let hidden = of_type(&file, "context_edit").into_iter().map(|edit| &edit["targetId"]);
        assert_eq!(
            failed.map(|entry| &entry["id"]).collect::<Vec<_>>(),
            hidden.collect::<Vec<_>>()
        );
        assert_eq!(of_type(&file, "context_edit").len(), 2);
    }
}

#[test]
fn backoff_doubles_up_to_its_cap_and_then_gives_up() {
    let settings = json!({ "retry": { "maxRetries": 4, "baseDelayMs": 2, "maxAgentDelayMs": 5 } });
    let ran = World::new((0..5).map(|_| Reply::status(503, "busy", &[]))).settings(settings).run();
    assert_eq!(retries(&ran.events), [[1, 4, 2], [2, 4, 4], [3, 4, 5], [4, 4, 5]]);
    assert_eq!(ran.end()["error"], "HTTP 503: busy (gave up after 5 attempts)");
}

#[test]
fn a_refused_connection_and_an_unknown_host_are_retried() {
    // Bound and not listening, so the port is ours and refuses.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    // A label this long fails in the resolver itself, with no query sent.
    for host in [closed.local_addr().unwrap().to_string(), format!("{}.invalid", "x".repeat(70))] {
        let ran = World::new([])
            .provider(json!({ "baseUrl": format!("http://me:hunter2@{host}/v1?key=k") }))
            .run();
        assert_eq!(retries(&ran.events).len(), 3);
        assert_has(&ran.end()["error"], &[&format!("cannot reach http://{host}: ")]);
        assert!(!std::fs::read_to_string(&ran.frontend.path).unwrap().contains("hunter2"));
    }
}

#[test]
fn lasting_failures_get_one_request_and_show_the_providers_words() {
    for (status, error, said) in [
        (429, json!({ "code": "insufficient_quota", "message": "Pay up" }), "Pay up"),
        (429, json!({ "message": "Monthly usage limit reached" }), "Monthly usage limit reached"),
        (401, json!({ "message": "Bad key" }), "Bad key"),
        (400, json!({ "message": "Bad request req_5029 (503)" }), "req_5029"),
    ] {
        let ran =
            World::new([Reply::status(status, &json!({ "error": error }).to_string(), &[])]).run();
        assert_eq!((ran.world.model.count(), &ran.end()["outcome"]), (1, &json!("failed")));
        assert_has(&ran.end()["error"], &[&format!("HTTP {status}"), said]);
    }
}

#[test]
fn no_request_comes_sooner_than_the_provider_asked() {
    for (header, wait) in [("Retry-After: 1", 1000), ("retry-after-ms: 300", 300)] {
        let ran = World::new([Reply::status(429, "", &[header]), Reply::text("done")]).run();
        assert_eq!(retries(&ran.events), [[1, 3, wait]]);
        let model = &ran.world.model;
        assert!(model.request(1).at - model.request(0).at >= Duration::from_millis(wait));
    }
}

#[test]
fn a_very_long_wait_fails_the_run_and_says_how_long() {
    let ran = World::new([Reply::status(429, "later", &["Retry-After: 7200"])]).run();
    assert_has(&ran.end()["error"], &["7200 s", "maxRetryDelayMs"]);

    let date = "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT";
    assert_has(
        &World::new([Reply::status(503, "", &[date])]).run().end()["error"],
        &["asks for a wait"],
    );
}

#[test]
fn a_long_wait_can_be_sat_out_in_view_and_aborted() {
    let world = World::new([Reply::status(429, "later", &["Retry-After: 7200"])])
        .settings(json!({ "retry": { "provider": { "maxRetryDelayMs": 0 } } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    frontend.prompt("go");
    assert_eq!(frontend.next("retry")["delayMs"], 7_200_000);
    assert_eq!(
        world.connect().attach(&frontend.id, json!({}))["run"]["retry"]["delayMs"],
        7_200_000
    );
    frontend.call("session/abort", json!({}));
    assert_eq!((&frontend.next("run_end")["outcome"], world.model.count()), (&json!("aborted"), 1));
}

#[test]
fn a_stream_that_makes_no_progress_is_a_failed_attempt() {
    let (silent, _gate) = Reply::hang_up().gate();
    let chatty = Reply::stream()
        .say("a")
        .forever(": ping\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n");
    let settings = json!({ "httpIdleTimeoutMs": 300, "retry": { "maxRetries": 1 } });
    let ran = World::new([silent, chatty]).settings(settings).run();
    let errors: Vec<_> =
        messages(&ran.events, "assistant").iter().map(|m| text(&m["errorMessage"])).collect();
    assert_eq!(errors, ["no progress for 300ms (httpIdleTimeoutMs)"; 2]);
}

#[test]
fn a_kept_connection_that_turns_out_closed_is_no_failed_attempt() {
    let function = json!({ "name": "bash", "arguments": r#"{"command":"true"}"# });
    let kept = Reply::hang_up()
        .raw("HTTP/1.1 200 OK\r\nconnection: keep-alive\r\n\r\n")
        .fragment(json!({ "id": "a", "function": function }))
        .finish("tool_calls");
    let ran = World::new([kept, Reply::hang_up(), Reply::text("done")]).run();
    assert_eq!((retries(&ran.events), &ran.end()["text"]), (vec![], &json!("done")));
}
