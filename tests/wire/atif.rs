//! Exporting a session as a trajectory. `tests/interop/harbor` has Harbor's own validator judge them.

use std::fs;

use crate::support::*;

const KEY: (&str, &str) = ("DEEPSEEK_API_KEY", "held-0123456789");

fn export(world: &World, session: &str, flags: &[&str]) -> Value {
    let export = ["session", "export", session, "out.json", "--format", "atif"];
    let finished = world.ctl_with(&[KEY], &[&export, flags].concat());
    assert_eq!(finished.code, Some(0), "{finished:?}");
    serde_json::from_str(&world.read("out.json")).unwrap()
}

fn steps(trajectory: &Value) -> &[Value] {
    trajectory["steps"].as_array().unwrap()
}

/// Each step as `source: message`.
fn outline(trajectory: &Value) -> Vec<String> {
    let line = |step: &Value| format!("{}: {}", text(&step["source"]), text(&step["message"]));
    steps(trajectory).iter().map(line).collect()
}

/// Without what differs from run to run.
fn lasting(step: &Value) -> Value {
    let mut step = step.clone();
    assert!(step.as_object_mut().unwrap().shift_remove("timestamp").is_some());
    assert!(step["extra"].as_object_mut().unwrap().shift_remove("entry_id").is_some());
    step
}

fn message(message: Value) -> Value {
    json!({ "type": "message", "message": message })
}

fn spending(words: &str, usage: Value) -> Value {
    let mut reply = said("assistant", words);
    reply["message"]["usage"] = usage;
    reply
}

#[test]
fn a_run_becomes_steps_with_what_the_model_was_sent_what_it_did_and_what_that_cost() {
    let call = |index: usize, name: &str, arguments: &str| json!({ "index": index, "id": format!("c{index}"), "function": { "name": name, "arguments": arguments } });
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 250, "prompt_tokens_details": { "cached_tokens": 500 } });
    let working = Reply::stream()
        .delta(json!({ "reasoning_content": "Look first." }))
        .say("Looking.")
        .fragment(call(0, "bash", r#"{"command":"printf one"}"#))
        .fragment(call(1, "read", r#"{"path":"absent"}"#))
        .finish("tool_calls")
        .chunk(json!({ "choices": [], "usage": usage }));
    let prices = json!({ "input": 1000, "output": 2000, "cacheRead": 500, "cacheWrite": 0 });
    let script = [
        Reply::status(503, "busy", &[]),
        working,
        Reply::enable("git"),
        Reply::text("Done.").usage(2000, 125),
    ];
    let world = World::new(script).speaking("openai-completions", json!({ "cost": prices }));
    world.ctl_with(&[], &["run", "--thinking", "high", "go"]);
    let trajectory = export(&world, ".", &[]);

    let system = format!("system: {}", text(&world.model.messages(0)[0]["content"]));
    let rest = ["user: go", "agent: ", "agent: Looking.", "agent: "];
    assert_eq!(outline(&trajectory)[0], system);
    assert_eq!(outline(&trajectory)[1..5], rest);
    let [.., failed, worked, enabled, change, last] = steps(&trajectory) else { panic!() };
    assert_eq!((&failed["extra"]["stop_reason"], failed.get("metrics")), (&json!("error"), None));
    assert_has(&failed["extra"]["error"], &["busy"]);
    let refusal = &world.model.messages(2)[4]["content"];
    let results = json!([
        { "source_call_id": "c0", "content": "one" },
        { "source_call_id": "c1", "content": refusal, "extra": { "is_error": true } },
    ]);
    assert_eq!(
        lasting(worked),
        json!({
            "step_id": 4,
            "source": "agent",
            "model_name": "mock/small",
            "reasoning_effort": "high",
            "message": "Looking.",
            "reasoning_content": "Look first.",
            "tool_calls": [
                { "tool_call_id": "c0", "function_name": "bash", "arguments": { "command": "printf one" } },
                { "tool_call_id": "c1", "function_name": "read", "arguments": { "path": "absent" } },
            ],
            "observation": { "results": results },
            "metrics": { "prompt_tokens": 1000, "completion_tokens": 250, "cached_tokens": 500, "cost_usd": 1.25 },
            "llm_call_count": 1,
            "extra": { "stop_reason": "toolUse" },
        })
    );
    assert_eq!(enabled.get("metrics"), None, "the server has counted nothing");
    assert_eq!(change["extra"]["tools"], json!(world.model.tools(3)));
    assert_eq!(last["message"], "Done.");
    assert_eq!(
        trajectory["final_metrics"],
        json!({ "total_prompt_tokens": 3000, "total_completion_tokens": 375, "total_cached_tokens": 500, "total_cost_usd": 3.5, "total_steps": 7 })
    );
    let (ours, sent) = (&trajectory["agent"]["tool_definitions"], &world.model.body(3)["tools"]);
    assert_eq!(ours, sent);
}

#[test]
fn only_the_active_branch_is_there_with_all_its_history_and_an_unknown_cost_is_left_out() {
    let world = World::new([]);
    let priced = json!({ "input": 10, "output": 1, "cost": { "total": 0.5 } });
    let unpriced =
        json!({ "input": 20, "output": 2, "cacheWrite": 5, "cost": { "unknown": true } });
    let shell = |command: &str, hidden: bool| {
        message(
            json!({ "role": "bashExecution", "command": command, "output": "out", "excludeFromContext": hidden }),
        )
    };
    craft(
        &world,
        [
            said("user", "first"),
            spending("left", priced.clone()),
            json!({ "type": "branch_summary", "parentId": "e0", "fromId": "e1", "summary": "It failed." }),
            spending("kept", priced.clone()),
            message(json!({ "role": "toolResult", "toolCallId": "lost", "content": "orphan" })),
            shell("ls", false),
            shell("private", true),
            json!({ "type": "compaction", "summary": "So far.", "firstKeptEntryId": "e3", "tokensBefore": 9, "usage": priced }),
            json!({ "type": "context_edit", "targetId": "e3", "replacement": { "content": "less" } }),
            json!({ "type": "custom_message", "customType": "agentd.verify", "content": "A check fails." }),
            spending("last", unpriced),
        ],
    );
    let trajectory = export(&world, "crafted", &[]);
    assert_eq!(
        outline(&trajectory),
        [
            "user: first",
            "system: Another branch was tried from here, and left.",
            "agent: kept",
            "user: !ls",
            "system: The start of the conversation was replaced by a summary.",
            "system: An earlier message was replaced in the model's context.",
            "system: A check fails.",
            "agent: last",
        ]
    );
    let steps = steps(&trajectory);
    let observed = steps.iter().map(|step| &step["observation"]["results"][0]["content"]);
    assert_eq!(
        json!(observed.collect::<Vec<_>>()),
        json!([null, "It failed.", null, "out", "So far.", "less", null, null])
    );
    assert_eq!(
        lasting(&steps[4])["extra"],
        json!({
            "context_management": { "type": "compaction", "boundary": "replace" },
            "first_kept_entry_id": "e3",
            "tokens_before": 9,
            "metrics": { "prompt_tokens": 10, "completion_tokens": 1, "cached_tokens": 0, "cost_usd": 0.5 },
        })
    );
    let extra = json!({ "cache_creation_input_tokens": 5 });
    assert_eq!(
        steps[7]["metrics"],
        json!({ "prompt_tokens": 25, "completion_tokens": 2, "cached_tokens": 0, "extra": extra })
    );
    assert_eq!(
        trajectory["final_metrics"],
        json!({ "total_prompt_tokens": 45, "total_completion_tokens": 4, "total_cached_tokens": 0, "total_steps": 8, "extra": extra })
    );
}

#[test]
fn subagents_are_inside_it_masked_and_counted_and_one_that_is_gone_is_named() {
    let delegate = |task: &str| {
        Reply::calls(&[("subagent", json!({ "agent": "worker", "tasks": [task] }))]).usage(1, 1)
    };
    let script = [
        delegate("outer"),
        delegate("inner"),
        Reply::text(&format!("The key is {}.", KEY.1)).usage(100, 1),
        Reply::text("relayed").usage(10, 1),
        Reply::text("done").usage(1, 1),
    ];
    let world = World::new(script).settings(json!({ "defaultTools": ["+subagents"] }));
    world.ctl_with(&[], &["run", "go"]);
    let root = export(&world, ".", &[]);
    let outer = &root["subagent_trajectories"][0];
    let inner = &outer["subagent_trajectories"][0];
    assert_eq!(outline(inner)[1..], ["user: inner", "agent: The key is [redacted]."]);
    let id = &outer["trajectory_id"];
    let result = |root: &Value| steps(root)[2]["observation"]["results"][0].clone();
    assert_eq!(
        result(&root)["subagent_trajectory_ref"],
        json!([{ "trajectory_id": id, "session_id": id, "extra": { "agent": "worker", "outcome": "done" } }])
    );
    let total = |trajectory: &Value| trajectory["final_metrics"]["total_prompt_tokens"].clone();
    assert_eq!([&root, outer, inner].map(total), [113, 111, 100]);

    world.ctl_with(&[], &["session", "delete", &text(id)]);
    let without = export(&world, &text(&root["session_id"]), &[]);
    assert_eq!(without.get("subagent_trajectories"), None);
    assert_eq!(result(&without).get("subagent_trajectory_ref"), None);
    assert_eq!(result(&without)["extra"], json!({ "missing_subagents": [id] }));
    assert_eq!(total(&without), 113);
}

#[test]
fn a_result_cannot_pull_in_a_session_that_is_no_subagent() {
    let world = World::new(texts(&["private"]));
    world.ctl_with(&[], &["run", "go"]);
    let other = world.report(&["session", "stats"])["sessionId"].take();
    let call = json!({ "type": "toolCall", "id": "c", "name": "subagent" });
    let details = json!({ "subagents": [{ "sessionId": other }, { "sessionId": "crafted" }] });
    craft(
        &world,
        [
            message(json!({ "role": "assistant", "content": [call] })),
            message(
                json!({ "role": "toolResult", "toolCallId": "c", "toolName": "subagent", "details": details }),
            ),
        ],
    );
    let trajectory = export(&world, "crafted", &[]);
    assert_eq!(trajectory.get("subagent_trajectories"), None);
    assert_eq!(
        steps(&trajectory)[0]["observation"]["results"][0]["extra"]["missing_subagents"],
        json!([other, "crafted"])
    );
}

#[test]
fn images_become_files_beside_it_and_redacting_works_as_for_the_other_formats() {
    let world = World::new([]);
    let image = |kind: &str, data: &str| json!({ "type": "image", "data": data, "mimeType": kind });
    let words = json!({ "type": "text", "text": format!("{} DB_PASSWORD=hunter-two", KEY.1) });
    let content =
        [words, image("image/png", "YWJj"), image("image/bmp", "YWJj"), image("image/png", "?")];
    craft(&world, [message(json!({ "role": "user", "content": content }))]);

    let redacted = export(&world, "crafted", &["--redact"]);
    let removed = "\n[image removed]".repeat(3);
    assert_eq!(outline(&redacted), [format!("user: [redacted] DB_PASSWORD=[redacted]{removed}")]);
    let printed = world.ctl_with(&[], &["session", "export", "crafted", "-", "--format", "atif"]);
    assert_has(&printed.stderr, &["images were not saved"]);
    assert!(!world.has("images"));

    let trajectory = export(&world, "crafted", &[]);
    let parts = &steps(&trajectory)[0]["message"];
    assert_eq!(parts[0]["text"], "[redacted] DB_PASSWORD=hunter-two");
    assert_eq!(parts[1]["source"]["media_type"], "image/png");
    assert_eq!(world.read(&text(&parts[1]["source"]["path"])), "abc");
    assert_has(&parts[2]["text"], &["left out"]);
    assert_has(&parts[3]["text"], &["left out"]);
    assert_eq!(fs::read_dir(world.project.join("images")).unwrap().count(), 1);
}

#[test]
fn a_file_of_pis_has_each_of_its_calls_answered_and_the_totals_of_its_stats() {
    let world = World::new([]);
    for name in ["01-tools", "03-compaction", "04-retry"] {
        let path = adopt(&world, &format!("pi/{name}.jsonl"));
        let path = path.to_str().unwrap();
        let trajectory = export(&world, path, &[]);
        let stats = world.report(&["session", "stats", path]);
        let count = |pointer: &str| -> usize {
            let lists = steps(&trajectory).iter().filter(|step| step["source"] == "agent");
            lists.filter_map(|step| step.pointer(pointer)?.as_array()).map(Vec::len).sum()
        };
        assert_eq!(stats["toolCalls"], count("/tool_calls"), "{name}");
        assert_eq!(stats["toolResults"], count("/observation/results"), "{name}");
        let totals = &trajectory["final_metrics"];
        assert_eq!(totals["total_completion_tokens"], stats["usage"]["output"], "{name}");
        assert_eq!(totals["total_cost_usd"], stats["usage"]["cost"]["total"], "{name}");
        assert_has(&outline(&trajectory)[0], &["system: You look after the code"]);
    }
}

#[test]
fn the_format_beats_the_files_name_and_the_protocol_refuses_a_trajectory_with_no_step() {
    let world = World::new(texts(&["hello"]));
    let _daemon = world.serve();
    let mut frontend = world.session();
    let params = json!({ "session": frontend.id, "format": "atif" });
    assert_has(&frontend.refused("session/export", params.clone()).1, &["has no message"]);
    frontend.run("go");
    let content = text(&frontend.call("session/export", params)["content"]);
    assert_eq!(
        outline(&serde_json::from_str(&content).unwrap())[1..],
        ["user: go", "agent: hello"]
    );

    world.ctl(&["session", "export", ".", "a.html", "--format", "jsonl"]);
    world.ctl(&["session", "export", ".", "b.jsonl", "--format", "html"]);
    assert_eq!(stored(&world.project.join("a.html"))[0]["type"], "session");
    assert_has(&world.read("b.jsonl"), &["default-src 'none'"]);
}
