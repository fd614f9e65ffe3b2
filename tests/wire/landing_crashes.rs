//! A daemon that is killed in a landing, or in its undoing.

use crate::support::{files::*, team::*, *};

#[test]
fn a_crash_during_the_check_leaves_the_branch_and_the_work_as_they_were() {
    let world = repository();
    let daemon = world.serve();
    world.agent("fix", "Fix\ndo: echo work > new.txt; mkdir built; echo aside > built/own");
    let check = format!("touch ~/checking; {}", pause("never"));
    let landing = Process::spawn(&mut world.agentctl(&["land", "fix", "--check", &check]));
    eventually("the check runs", || world.root.join("checking").exists());
    daemon.crash();
    assert_eq!((landing.finish().code, world.history().len()), (Some(1), 1));
    let aside = world.worktree_folder("fix").join("built/own");
    assert!(!aside.exists());

    world.succeeds(&["land", "fix", "--keep"]);
    assert_eq!(read(aside), "aside\n");
    assert_eq!(world.history(), ["Fix", "first"]);
    assert_eq!(world.read("new.txt"), "work\n");
}

/// The work of `one` has landed. An undo has crashed where it makes the branch again, after `claim`.
fn crashed_in_making_a_branch(claim: &str) -> World {
    let crashing_git = format!(
        r#"PATH=${{PATH#*:}}
case "$*" in *"update-ref -m agentd refs/heads/agentd/one "*)
    if rm ~/crash 2>/dev/null; then {claim}; kill -KILL $PPID; exit; fi
esac
exec git "$@""#
    );
    let world = repository().program("git", &crashing_git);
    world.agent("one", "One\ndo: touch one.txt");
    world.succeeds(&["land", "one"]);
    sh(&world, "touch ~/crash");
    assert_ne!(world.ctl(&["land", "one", "--undo"]).code, Some(0));
    assert!(world.has("one.txt") && !world.root.join("crash").exists());
    world
}

#[test]
fn a_crash_while_a_worktree_is_made_again_leaves_no_stray_branch() {
    for claim in [r#"git "$@""#, "true"] {
        let world = crashed_in_making_a_branch(claim);
        world.succeeds(&["land", "one", "--undo"]);
        world.succeeds(&["land", "one"]);
        assert_eq!(world.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main\n");
    }
}

#[test]
fn a_worktree_that_never_got_its_branch_does_not_take_a_later_namesakes() {
    let world = crashed_in_making_a_branch("true");
    let first = text(&world.report(&["session", "list"])[0]["sessionId"]);
    world.succeeds(&["worktrees", "remove", "one"]);
    world.agent("one", "Two\ndo: touch two.txt");
    assert_eq!(json_of(&world, &["worktrees", "remove", "one"])["state"], "saved");
    world.succeeds(&["run", "--session", &first, "Three\ndo: touch three.txt"]);
    world.succeeds(&["land", &first]);
    assert_eq!((world.has("two.txt"), world.has("three.txt")), (false, true));
}

#[test]
fn a_crash_while_the_merged_files_are_written_loses_none() {
    let world = repository();
    let daemon = world.serve();
    let folder = world.agent("fix", "Fix\ndo: sed -i 1s/line/top/ a.txt; echo work > zz.txt");
    sh(&world, "sed -i 20s/line/end/ a.txt; echo late > slow.txt; git add .; git commit -qm later");
    sh(&world, "echo 'slow.txt filter=slow' > .git/info/attributes");
    world.git(&["config", "filter.slow.smudge", "touch ~/writing; sleep 600"]);
    let landing = Process::spawn(&mut world.agentctl(&["land", "fix"]));
    eventually("it writes", || world.root.join("writing").exists());
    daemon.crash();
    drop(landing);
    assert!(read(folder.join("a.txt")).contains("end 20.") && !folder.join("slow.txt").exists());

    world.git(&["config", "--unset", "filter.slow.smudge"]);
    world.succeeds(&["land", "fix"]);
    assert_eq!(world.git(&["show", "--format=", "--name-status"]), "M\ta.txt\nA\tzz.txt\n");
    assert_has(&world.read("a.txt"), &["top 1.", "end 20."]);
}

#[test]
fn eight_agents_land_through_daemon_kills_and_the_branch_never_holds_a_failing_commit() {
    let both = |file| format!("mend: sed -i '/^[<=>|]/d; /^line 1\\.$/d' {file}");
    let first_line =
        |name, file| format!("do: sed -i '1s/^line 1.$/{name}/' {file}\n{}", both(file));
    let follow_rename = "mend: echo new | tee uses/*";
    let agents = [
        ("a1", first_line("a1", "a.txt")),
        ("a2", first_line("a2", "a.txt")),
        ("b1", first_line("b1", "b.txt")),
        ("b2", first_line("b2", "b.txt")),
        (
            "rename",
            format!("do: mv defines/old defines/new; echo new > uses/first\n{follow_rename}"),
        ),
        ("use", format!("do: echo old > uses/second\n{follow_rename}")),
        ("end", "do: sed -i 20s/line/end/ a.txt".into()),
        ("new", "do: echo new > new.txt".into()),
    ];
    let world = ready(project(obedient()).file("own.txt", "committed\n"));
    sh(&world, "echo draft >> own.txt; echo mine > notes.txt");
    let status = world.git(&["status", "--porcelain"]);
    let all_at_once = |arguments: &dyn Fn(&str, &str) -> Vec<String>| {
        let start = |(name, prompt): &(&str, String)| {
            Process::spawn(world.agentctl(&[]).args(arguments(name, prompt)))
        };
        Vec::from_iter(agents.iter().map(start))
    };

    // The first daemon dies while all eight are in a command.
    let mut daemon = world.serve();
    let waiting =
        format!("do: {}", script(&format!("touch ~/began.$AGENTD_WORKTREE; {}", pause("never"))));
    let begun = all_at_once(&|name, _| {
        ["run", "--detach", "-w", name, &format!("{name}\n{waiting}")].map(Into::into).into()
    });
    for run in begun {
        let run = run.finish();
        assert_eq!(run.code, Some(0), "{run:?}");
    }
    for (name, _) in &agents {
        eventually("it works", || world.root.join(format!("began.{name}")).exists());
    }
    daemon.crash();
    daemon = world.serve();
    assert_eq!(world.inbox().iter().filter(|item| item.starts_with("interrupted")).count(), 8);
    for run in
        all_at_once(&|name, prompt| ["run", "--session", name, prompt].map(Into::into).into())
    {
        let run = run.finish();
        assert_eq!(run.code, Some(0), "{run:?}");
    }

    // Later ones die amid the landings, each a little further after the branch has moved.
    let land = |name: &str, _: &str| vec!["land".to_owned(), name.to_owned()];
    for delay_ms in [0, 40, 150, 400] {
        let commits = world.history().len();
        let landings = all_at_once(&land);
        eventually("one more lands", || commits == 9 || world.history().len() > commits);
        std::thread::sleep(std::time::Duration::from_millis(delay_ms));
        daemon.crash();
        drop(landings);
        daemon = world.serve();
    }
    for landing in all_at_once(&land) {
        let landing = landing.finish();
        assert_eq!(landing.code, Some(0), "{landing:?}");
    }

    let mut landed = world.history();
    landed.sort();
    assert_eq!(landed, ["a1", "a2", "b1", "b2", "end", "first", "new", "rename", "use"]);
    assert_has(
        &world.sent_to_model(),
        &["since, in: a.txt", "since, in: b.txt", "old is not defined"],
    );
    world.assert_every_commit_passes();
    assert_eq!(sh(&world, "head -n2 a.txt | sort; head -n2 b.txt | sort"), "a1\na2\nb1\nb2\n");
    assert_eq!(sh(&world, "tail -n1 a.txt; cat new.txt uses/*"), "end 20.\nnew\nnew\nnew\n");
    assert_eq!(world.git(&["status", "--porcelain"]), status);
    assert_eq!(sh(&world, "cat own.txt notes.txt"), "committed\ndraft\nmine\n");
    assert_eq!(json_of(&world, &["worktrees"]), json!([]));
}
