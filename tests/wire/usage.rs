//! `agentctl usage`.

use crate::support::*;

fn spent(timestamp: &str, model: &str, cost: Value) -> Value {
    let mut entry = said("assistant", "x");
    entry["timestamp"] = timestamp.into();
    entry["message"]["model"] = model.into();
    entry["message"]["usage"] =
        json!({ "input": 100, "cacheRead": 300, "output": 10, "cost": cost });
    entry
}

fn history() -> World {
    let world = World::new([]);
    let summary = json!({ "type": "compaction", "timestamp": "2026-01-02T09:00:00Z", "summary": "s", "usage": { "input": 50, "cost": { "total": 0.25 } } });
    craft(
        &world,
        [
            spent("2026-01-01T23:30:00Z", "small", json!({ "total": 1.0 })),
            summary,
            spent("2026-01-02T10:00:00Z", "other", json!({ "total": 0, "unknown": true })),
        ],
    );
    world
}

fn columns(report: &Value, names: &[&str]) -> Value {
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>())
        .collect()
}

#[test]
fn spending_is_summed_by_each_dimension_and_an_unknown_price_is_never_zero() {
    let world = history();
    assert_eq!(
        columns(
            &world.report(&["usage", "--by", "model,session"]),
            &["model", "session", "requests", "input", "cost"]
        ),
        json!([["mock/other", "crafted", 1, 100, null], ["mock/small", "crafted", 2, 150, 1.25]])
    );
    assert_eq!(
        world.report(&[
            "usage",
            "--by",
            "project",
            "--since",
            "2026-01-01",
            "--until",
            "2026-01-01"
        ])["total"],
        json!({ "requests": 1, "input": 100, "output": 10, "cacheRead": 300, "cacheWrite": 0, "cacheHitRate": 0.75, "cost": 1.0, "knownCost": 1.0 })
    );
    assert_eq!(
        world.ctl_with(&[("TZ", "UTC")], &["usage"]).stdout,
        "DAY         REQUESTS  INPUT  CACHE READ  CACHE WRITE  OUTPUT  CACHE HITS               COST\n\
         2026-01-01         1    100         300            0      10         75%            $1.0000\n\
         2026-01-02         2    150         300            0      10         67%  $0.2500 + unknown\n\
         total              3    250         600            0      20         71%  $1.2500 + unknown\n"
    );
}

#[test]
fn days_are_the_askers_and_a_copy_does_not_pay_again() {
    let world = history();
    assert_eq!(world.ctl(&["session", "clone", "crafted"]).code, Some(0));
    let ahead = Process::spawn(world.agentctl(&["usage", "--json"]).env("TZ", "CET-1")).finish();
    assert_eq!(
        columns(&serde_json::from_str(&ahead.stdout).unwrap(), &["day", "requests"]),
        json!([["2026-01-02", 3]])
    );
    assert_eq!(world.ctl(&["usage", "--project", "elsewhere"]).stdout, "no usage is recorded\n");
    assert_eq!(world.ctl(&["usage", "--since", "01/02/2026"]).code, Some(2));
}

#[test]
fn a_file_that_is_no_session_is_named_and_pis_sessions_agree_with_their_stats() {
    let world = World::new([]).home_file("sessions/x/bad.jsonl", "oops\n");
    let path = world.home.join("sessions/x/pi.jsonl");
    std::fs::rename(adopt(&world, "pi/03-compaction.jsonl"), &path).unwrap();
    let (report, stats) =
        (world.report(&["usage"]), world.report(&["session", "stats", path.to_str().unwrap()]));
    assert_has(&report["warnings"][0], &["bad.jsonl"]);
    assert!(report["total"]["input"].as_u64() > Some(0));
    assert_eq!(
        ["input", "output"].map(|name| &report["total"][name]),
        ["input", "output"].map(|name| &stats["usage"][name])
    );
}

#[test]
fn what_an_upstream_provider_charges_for_the_users_own_key_counts_once() {
    for (is_own_key, cost) in [(true, 1.75), (false, 0.25)] {
        let usage = json!({ "prompt_tokens": 9, "cost": 0.25, "is_byok": is_own_key, "cost_details": { "upstream_inference_cost": 1.5 } });
        let ran = World::new([Reply::text("a").chunk(json!({ "usage": usage }))]).run();
        assert_eq!(ran.end()["usage"]["cost"]["total"], cost);
    }
}

#[test]
fn days_are_those_of_the_time_zone_that_a_frontend_names() {
    let world = history();
    let days = |zone: &str| {
        let params = json!({ "timeZone": zone }).to_string();
        world.ctl(&["call", "usage/report", &params])
    };
    let report = serde_json::from_str(&days("Asia/Tokyo").stdout).unwrap();
    assert_eq!(columns(&report, &["day", "requests"]), json!([["2026-01-02", 3]]));
    assert_has(&days("Nowhere/Else").stderr, &["no time zone"]);
}
