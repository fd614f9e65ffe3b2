//! What an extension asks or sends for a prompt is that prompt's work, under that prompt's policy.

use crate::support::{stage::*, *};

fn prompt(stage: &mut Stage, text: &str, policy: Option<&str>) -> Value {
    stage.user.call("session/prompt", json!({ "text": text, "onAsk": policy }))
}

fn send_follow_up(stage: &mut Stage) {
    stage.extension.call("extension/send", json!({ "text": "tidy up", "delivery": "followUp" }));
}

fn answer_to(stage: &mut Stage, accepted: &Value) -> String {
    text(&stage.user.call("prompt/wait", json!({ "promptId": accepted["promptId"] }))["text"])
}

fn removing(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script).file("old/a", "")
}

#[test]
fn what_a_command_sends_beside_a_run_is_its_own_work_and_not_the_runs() {
    let (held, gate) = Reply::stream().say("first").gate();
    let script = [held.finish("stop"), Reply::bash("git push --force"), Reply::text("second")];
    let mut stage = Stage::new(World::new(script), command("mine"));
    let first = stage.user.call("session/prompt", json!({ "text": "go", "onAsk": "allow" }));
    stage.user.until("text_delta");
    let beside = stage.user.prompt("/mine");
    let call = stage.request("command/run");
    stage.extension.send("dialog/open", json!({ "kind": "confirm", "title": "Sure?" }));
    assert_eq!(stage.user.choose("yes")["promptIds"], json!([beside["promptId"]]));
    stage.extension.call("extension/send", json!({ "text": "push", "delivery": "followUp" }));
    stage.extension.respond(&call, json!({}));
    drop(gate);
    assert_eq!(stage.user.choose("deny")["promptIds"], json!([beside["promptId"]]));
    let said = [first, beside].map(|accepted| {
        text(&stage.user.call("prompt/wait", json!({ "promptId": accepted["promptId"] }))["text"])
    });
    assert_eq!(said, ["first", "second"]);
}

#[test]
fn an_input_hook_asks_for_the_prompt_that_it_looks_at() {
    let (held, gate) = Reply::stream().say("first").gate();
    let mut stage = Stage::hooked([held.finish("stop"), Reply::text("second")], &["input"]);
    stage.user.call("session/prompt", json!({ "text": "go", "onAsk": "allow" }));
    stage.hook("input", json!({}));
    stage.user.until("text_delta");
    let joined = stage.user.prompt("more");
    drop(gate);
    stage.request("hook/input");
    stage.extension.send("dialog/open", json!({ "kind": "confirm", "title": "Sure?" }));
    assert_eq!(stage.user.choose("yes")["promptIds"], json!([joined["promptId"]]));
}

#[test]
fn a_follow_up_stays_its_prompts_work_when_another_prompt_gets_in_between() {
    for policy in [Some("deny"), None] {
        let (held, gate) = Reply::stream().say("begun").gate();
        let script = [
            held.finish("stop"),
            Reply::text("other"),
            Reply::bash("rm -rf old"),
            Reply::text("tidied"),
        ];
        let mut stage = Stage::new(removing(script), json!({}));
        let first = prompt(&mut stage, "go", policy);
        stage.user.until("text_delta");
        let other = prompt(&mut stage, "and this", Some("allow"));
        send_follow_up(&mut stage);
        drop(gate);
        if policy.is_none() {
            assert_eq!(stage.user.choose("deny")["promptIds"], json!([first["promptId"]]));
        }
        let said = [first, other].map(|accepted| answer_to(&mut stage, &accepted));
        assert_eq!(said, ["tidied", "other"]);
        assert!(stage.world.has("old"), "{policy:?}");
    }
}

#[test]
fn a_command_that_starts_a_run_is_answered_ahead_of_a_prompt_that_came_meanwhile() {
    let script = [Reply::bash("rm -rf old"), Reply::text("tidied"), Reply::text("other")];
    let mut stage = Stage::new(removing(script), command("mine"));
    let mine = prompt(&mut stage, "/mine", Some("deny"));
    let call = stage.request("command/run");
    let other = prompt(&mut stage, "and this", Some("allow"));
    send_follow_up(&mut stage);
    stage.extension.respond(&call, json!({}));
    let said = [mine, other].map(|accepted| answer_to(&mut stage, &accepted));
    assert_eq!(said, ["tidied", "other"]);
    assert!(stage.world.has("old"));
}

#[test]
fn a_command_that_outlasts_the_run_keeps_its_id_and_its_policy() {
    let (held, gate) = Reply::stream().say("begun").gate();
    let script = [held.finish("stop"), Reply::bash("rm -rf old"), Reply::text("tidied")];
    let mut stage = Stage::new(removing(script), command("mine"));
    prompt(&mut stage, "go", Some("allow"));
    stage.user.until("text_delta");
    let mine = prompt(&mut stage, "/mine", Some("deny"));
    let call = stage.request("command/run");
    drop(gate);
    stage.user.until("run_end");
    send_follow_up(&mut stage);
    stage.extension.respond(&call, json!({}));
    assert_eq!(answer_to(&mut stage, &mine), "tidied");
    assert!(stage.world.has("old"));
}
