//! Limits in money and tokens.

use crate::support::*;

/// Each reply is 1,000 tokens, which cost a dollar on `small`. `other` has no price.
fn priced(script: impl IntoIterator<Item = Reply>) -> World {
    let models =
        json!([{ "id": "small", "cost": { "input": 1000, "output": 1000 } }, { "id": "other" }]);
    World::new(script.into_iter().map(|reply| reply.usage(900, 100)))
        .provider(json!({ "models": models }))
}

fn busy(turns: usize) -> impl Iterator<Item = Reply> {
    (0..turns).map(|_| Reply::bash("true"))
}

#[test]
fn a_run_is_warned_once_and_then_stopped_before_its_next_request() {
    for (limit, amount, warning) in [
        ("--max-cost", "4.5", "used $4.0000 of $4.5"),
        ("--max-tokens", "4500", "used 4000 of 4500 tokens"),
    ] {
        let world = priced(busy(9));
        let finished = world.ctl_with(&[], &["run", limit, amount, "go"]);
        assert_has(&finished.stderr, &[warning, "stopped at the run's budget", limit]);
        assert_eq!(
            (finished.code, world.model.count(), finished.stderr.matches("budget: ").count()),
            (Some(3), 5, 1)
        );
    }
}

#[test]
fn work_that_is_finished_stays_done_and_a_sessions_budget_holds_across_restarts() {
    let world = priced(texts(&["a", "b", "c"]))
        .settings(json!({ "budget": { "session": { "cost": 1.5 } } }));
    let codes = [&["run", "go"][..], &["run", "-c", "go"], &["run", "-c", "go"], &["run", "go"]]
        .map(|arguments| world.ctl_with(&[], arguments).code.unwrap());
    assert_eq!((codes, world.model.count()), ([0, 0, 3, 0], 3));
}

#[test]
fn a_days_budget_covers_all_of_todays_sessions_even_deleted_ones_and_not_yesterdays() {
    let world = priced(texts(&["a", "b"]).into_iter().chain(busy(9)))
        .settings(json!({ "budget": { "day": { "tokens": 3000 } } }));
    let mut old = said("assistant", "long ago");
    old["message"]["usage"] = json!({ "input": 1_000_000 });
    craft(&world, [old]);
    world.ctl(&["run", "go"]);
    world.ctl(&["session", "delete", "."]);
    world.ctl_with(&[], &["run", "go"]);
    assert_has(
        &world.ctl(&["run", "--no-session", "go"]).stderr,
        &["day's budget (3000 of 3000 tokens)"],
    );
    assert_eq!((world.ctl(&["run", "go"]).code, world.model.count()), (Some(3), 4));
    assert_eq!((world.ctl(&["run", "go"]).code, world.model.count()), (Some(3), 4));
}

#[test]
fn retries_and_summaries_count() {
    let broken = || Reply::stream().say("x").finish("error");
    let ran = priced([broken(), broken(), broken()])
        .settings(json!({ "budget": { "run": { "cost": 2 } } }))
        .run();
    assert_eq!((&ran.end()["outcome"], ran.world.model.count()), (&json!("limit"), 2));

    let world = cramped(8000, 100, [Reply::text("summary").usage(5000, 100)])
        .settings(json!({ "budget": { "run": { "tokens": 5000 } } }));
    let path =
        craft(&world, [said("user", &sized("a", 1000)), said("assistant", &sized("b", 1000))]);
    let finished =
        world.ctl_with(&[], &["run", "--session", path.to_str().unwrap(), &sized("go", 4000)]);
    assert_has(&finished.stderr, &["compacted", "5100 of 5000 tokens"]);
    assert_eq!((finished.code, world.model.count()), (Some(3), 1));
}

#[test]
fn a_limit_that_could_not_be_kept_is_refused() {
    let unknown = "the price of mock/other is unknown";
    for (settings, arguments, why) in [
        (json!({}), &["--model", "other", "--max-cost", "1"][..], unknown),
        (json!({ "fallbackModels": ["other"], "budget": { "day": { "cost": 1 } } }), &[], unknown),
        (json!({ "compaction": { "model": "other" } }), &["--max-cost", "1"], unknown),
        (json!({ "budget": { "run": { "costs": 1 } } }), &[], "unknown field `costs`"),
        (json!({ "budget": { "run": { "cost": -1 } } }), &[], "number of dollars"),
        (json!({}), &["--max-cost", "NaN"], "give dollars"),
    ] {
        let world = priced([]).settings(settings);
        assert_has(&world.ctl_with(&[], &[&["run", "go"], arguments].concat()).stderr, &[why]);
        assert_eq!(world.model.count(), 0);
    }
    let uncounted = World::new(busy(9));
    assert_has(
        &uncounted.ctl_with(&[], &["run", "--max-tokens", "9999", "go"]).stderr,
        &["reported no usage"],
    );
    assert_eq!(uncounted.model.count(), 1);
}
