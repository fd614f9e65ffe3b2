//! What guards a summary against the model that writes it, and the ways back to the original.

use crate::{compaction::long_session, support::*};

#[test]
fn a_constraint_survives_ten_compactions_word_for_word_within_the_budget() {
    let constraint = "Never touch port 8443, and keep \"legacy/\" as it is.";
    let world =
        cramped(100_000, 50, []).settings(json!({ "compaction": { "userMessageTokens": 500 } }));
    let _daemon = world.serve();
    let mut frontend = world.session();
    for round in 0..=10 {
        world.model.push(texts(&[&sized("reply", 100), "A summary that forgot."]));
        frontend.run(&if round == 0 {
            constraint.into()
        } else {
            sized(&format!("log{round}"), 3000)
        });
        frontend.operate("session/compact", json!({}));
    }
    let summary = text(&frontend.call("session/context", json!({}))["messages"][1]["summary"]);
    assert_has(
        &summary,
        &[&format!("<message>{constraint}</message>"), "<message>log10 ", "more are left out"],
    );
    assert!(summary.len() < 2400, "{}", summary.len());
}

#[test]
fn terms_from_nowhere_are_flagged_and_stay_flagged() {
    let invented = "1. Changed src/real.rs and src/made_up.rs, e.g. `realName`, `ghost` and fakeName.\n\
                    12. Port 8080, not 808 or 9090; 1,500 rows and/or keptThing.";
    let world = cramped(
        100_000,
        50,
        texts(&[invented, &sized("more", 100), "Still src/made_up.rs and src/real.rs."]),
    );
    craft(
        &world,
        [
            said("user", "fix ./src/real.rs: realName, port 8080, 1500 rows"),
            said("assistant", &sized("keptThing", 100)),
        ],
    );
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open("crafted");
    let (result, _) = frontend.operate("session/compact", json!({}));
    assert_eq!(result["unverified"], json!(["src/made_up.rs", "ghost", "fakeName", "808", "9090"]));
    assert_has(&world.model.messages(0)[0]["content"], &["lacks, say so"]);
    frontend.run("go");
    assert_has(&world.model.transcript(1)[0], &["<unverified>", "src/made_up.rs, ghost"]);
    assert_eq!(
        frontend.operate("session/compact", json!({})).0["unverified"],
        json!(["src/made_up.rs"])
    );
}

#[test]
fn a_summary_can_be_previewed_and_edited_before_it_takes_effect() {
    let (mut frontend, _daemon, world) =
        long_session(8, texts(&["draft one", "draft two", "draft three"]));
    let mut context = || frontend.call("session/context", json!({}))["messages"].take();
    let before = context();
    assert_eq!(world.ctl(&["session", "compact", "crafted", "--preview"]).stdout, "draft one\n");
    let edit = |editor| {
        Process::spawn(
            world
                .agentctl(&["session", "compact", "crafted", "--edit"])
                .env("EDITOR", editor)
                .env("TMPDIR", &world.root),
        )
        .finish()
    };
    assert_has(&edit("false").stderr, &["nothing was compacted", "kept in"]);
    assert_eq!(context(), before);

    assert_has(&edit("sed -i s/draft/edited/").stdout, &["compacted"]);
    assert!(text(&context()[0]["summary"]).starts_with("edited three\n\n<user-messages>"));
    assert_eq!(world.model.count(), 3);
}

#[test]
fn with_review_on_an_automatic_summary_waits_for_a_person() {
    let (mut frontend, _daemon, world) =
        long_session(8, [Reply::text("a").usage(99_000, 1), Reply::text("draft")]);
    let _world = world.settings(json!({ "compaction": { "review": true } }));
    frontend.prompt("go");
    let ask = frontend.asked();
    assert_eq!(
        (&ask["params"]["kind"], &ask["params"]["prefill"]),
        (&json!("editor"), &json!("draft"))
    );
    frontend.respond(&ask, json!({ "text": "corrected" }));
    assert_eq!(frontend.next("compaction_end")["outcome"]["summary"], "corrected");
}

#[test]
fn another_model_can_write_the_summaries() {
    let (mut frontend, _daemon, world) = long_session(8, texts(&["S", "a"]));
    let world = world.settings(json!({ "compaction": { "model": "mock/other" } }));
    frontend.operate("session/compact", json!({}));
    frontend.run("go");
    assert_eq!([0, 1].map(|number| text(&world.model.body(number)["model"])), ["other", "small"]);
}

#[test]
fn recall_is_offered_after_a_compaction_and_finds_only_what_the_model_could_once_see() {
    let recall = |arguments: Value| ("recall", arguments);
    let calls = [
        recall(json!({ "query": "NEEDLE" })),
        recall(json!({ "id": "e0" })),
        recall(json!({ "id": "e0", "offset": 16_000 })),
        recall(json!({})),
    ];
    let world = cramped(
        100_000,
        50,
        [Reply::text("a"), Reply::text("S"), Reply::calls(&calls), Reply::text("done")],
    );
    let hidden = json!({ "role": "bashExecution", "command": "needle", "output": "", "excludeFromContext": true });
    let original = sized("the needle", 4500);
    craft(
        &world,
        [
            said("user", &original),
            json!({ "type": "message", "message": hidden }),
            said("assistant", "a withdrawn needle"),
            json!({ "type": "context_edit", "targetId": "e2", "replacement": null }),
        ],
    );
    let _daemon = world.serve();
    let mut frontend = world.connect();
    frontend.open("crafted");
    frontend.run(&sized("one", 100));
    frontend.operate("session/compact", json!({}));
    let results = results(&frontend.run("two"));
    let names = |number| {
        world.model.body(number)["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| text(&tool["function"]["name"]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [names(0), names(2)],
        ["read bash edit write enable_tools", "read bash edit write enable_tools recall"]
    );
    assert!(
        results[0].0.starts_with("e0 user: the needle") && results[0].0.lines().count() == 2,
        "{results:?}"
    );
    assert_eq!(results[1].0.replace("\n[Continue with offset=16000.]", &results[2].0), original);
    assert!(results[3].1);
}

#[test]
fn the_hybrid_strategy_masks_old_output_and_summarises_only_if_that_frees_too_little() {
    let hybrid = json!({ "compaction": { "strategy": "hybrid" } });
    let output = |name: &str| Reply::bash(&format!("echo {name}; printf %08000d 0"));
    let script = [
        output("one"),
        output("two"),
        output("three"),
        Reply::calls(&[("recall", json!({ "query": "two 000000" }))]),
        Reply::text("done"),
    ];
    let ran = cramped(8000, 100, script).settings(hybrid.clone()).run();
    let sent = ran.world.model.transcript(3);
    assert!(
        sent[2].contains("removed to save room")
            && sent[4].contains("recall")
            && sent[6].starts_with("tool: three")
    );
    assert_eq!(of_type(&ran.events, "compaction_end")[0]["outcome"]["results"], 2);
    assert_has(&ran.results()[3].0, &["toolResult: two 000"]);
    assert_eq!(of_type(&stored(&ran.frontend.path), "compaction").len(), 0);

    let mut ran = cramped(
        8000,
        100,
        [output("one"), Reply::text("a"), Reply::text("S"), Reply::text("done"), Reply::text("S")],
    )
    .settings(hybrid)
    .run();
    let events = ran.frontend.run(&sized("long", 4500));
    assert_eq!(of_type(&events, "compaction_end")[0]["outcome"]["result"], "summarized");
}

#[test]
fn a_repeated_instruction_is_carried_in_its_last_place() {
    let world = cramped(100_000, 50, texts(&["S"]));
    let prompts = ["use tabs", "use spaces", "use tabs"].map(|prompt| said("user", prompt));
    craft(&world, prompts.into_iter().chain([said("assistant", &sized("ok", 100))]));
    world.ctl(&["session", "compact", "crafted"]);
    let context = world.ctl(&["session", "context", "crafted"]).stdout;
    assert_has(
        &context,
        &[r":\n<message>use spaces</message>\n<message>use tabs</message>\n</user"],
    );
}
