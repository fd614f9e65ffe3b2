//! The profile is read here by a model of Seatbelt, made from what is known of it. That shows that
//! it says what the policy does. Only the probe, on a Mac, shows that Seatbelt agrees.

use std::{fs, iter::Peekable, path::Path};

use regex_lite::Regex;

use super::{Profile, TestGround, Trial, probe::Attempt};
use crate::{
    pattern::PathPattern,
    sandbox::policy::{Access, Policy},
};

enum Form {
    Word(String),
    List(Vec<Form>),
}

struct Model {
    rules: Vec<Form>,
    profile: Profile,
}

/// What an operation is done to.
#[derive(Clone, Copy)]
enum Object<'a> {
    File(&'a Path),
    Address,
}

impl Model {
    fn of(policy: &Policy) -> Self {
        let profile = Profile::of(policy);
        let token = Regex::new(r#";.*|#?"[^"]*"|[()]|[^\s()]+"#).unwrap();
        let tokens = token.find_iter(&profile.text).map(|found| found.as_str());
        let mut tokens = tokens.filter(|token| !token.starts_with(';')).peekable();
        let rules = std::iter::from_fn(|| tokens.peek().is_some().then(|| parse(&mut tokens)));
        Self { rules: rules.collect(), profile }
    }

    /// `operations` go from the most special to the most general.
    fn allows(&self, operations: &[&str], object: Object) -> bool {
        let verdict = |operation: &&str| {
            self.rules.iter().rev().find_map(|rule| {
                let Form::List(parts) = rule else { panic!("a word outside any rule") };
                let is_named = parts.iter().any(|part| part.word() == Some(operation));
                let mut filters = parts.iter().filter(|part| part.word().is_none()).peekable();
                let applies = is_named
                    && (filters.peek().is_none() || filters.any(|it| self.fits(it, object)));
                applies.then(|| parts[0].word() == Some("allow"))
            })
        };
        operations.iter().find_map(verdict).unwrap_or(false)
    }

    fn fits(&self, filter: &Form, object: Object) -> bool {
        let Form::List(parts) = filter else { panic!("a word in place of a filter") };
        let Object::File(path) = object else { return parts[1].word() == Some("ip") };
        match parts[0].word().unwrap() {
            "subpath" => path.starts_with(self.text(&parts[1])),
            "literal" => path == Path::new(self.text(&parts[1])),
            "regex" | "path-regex" => {
                Regex::new(self.text(&parts[1])).unwrap().is_match(path.to_str().unwrap())
            }
            "require-all" => parts[1..].iter().all(|part| self.fits(part, object)),
            "remote" => parts[1].word() == Some("unix-socket") && self.fits(&parts[2], object),
            "vnode-type" => match parts[1].word() {
                Some("DIRECTORY") => path.is_dir(),
                Some("SOCKET") => path
                    .metadata()
                    .is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type())),
                _ => false,
            },
            "extension" => false,
            other => panic!("the model does not know {other}"),
        }
    }

    fn text<'a>(&'a self, form: &'a Form) -> &'a str {
        let Form::List(parts) = form else { return form.word().unwrap().trim_matches(['#', '"']) };
        let mut parameters = self.profile.parameters.iter();
        &parameters.find(|(name, _)| name == self.text(&parts[1])).unwrap().1
    }

    fn may(&self, operation: &str, path: &Path) -> bool {
        let general = match operation {
            "file-read-data" | "file-read-metadata" => "file-read*",
            "file-write-data" | "file-write-create" | "file-write-unlink" => "file-write*",
            other => other,
        };
        self.allows(&[operation, general], Object::File(path))
    }
}

impl Form {
    fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}

fn parse<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Form {
    match tokens.next().expect("a list is not closed") {
        ")" => panic!("a list is closed twice"),
        "(" => {
            let mut parts = Vec::new();
            while tokens.next_if_eq(&")").is_none() {
                parts.push(parse(tokens));
            }
            Form::List(parts)
        }
        word => Form::Word(word.into()),
    }
}

/// A project in a temporary folder, and a worktree in a hidden home.
fn policy_in(root: &Path) -> Policy {
    for folder in ["tmp/ssh-p/.git/hooks", "tmp/ssh-p/src/made", "home/.agentd/trees/w"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let places = [
        ("tmp", Access::Write),
        ("tmp/ssh-p", Access::Write),
        ("tmp/ssh-p/.git/hooks", Access::Read),
        ("tmp/ssh-p/.vscode", Access::Read),
        ("tmp/ssh-p/.pre-commit-config.yaml", Access::Read),
        ("tmp/ssh-p/tools/hooks", Access::Read),
        ("home/.agentd", Access::Hidden),
        ("home/.agentd/skills", Access::Read),
        ("home/.agentd/trees/w", Access::Write),
    ];
    let pattern = |text| PathPattern::new(&root.join("tmp/ssh-p").join(text));
    Policy {
        places: places.map(|(name, access)| (root.join(name), access)).into(),
        unreadable: vec![pattern("**/*.pem"), pattern("**/Clés")],
        unwritable: vec![pattern("src/*/out/**")],
        services: vec![root.join("run/postgresql")],
        closed_sockets: vec![root.join("tmp/d/daemon")],
        closed_socket_names: vec!["ssh-*".into(), "docker*.sock".into()],
        ..Policy::default()
    }
}

#[test]
fn the_profile_says_what_the_policy_does_whatever_the_paths_hold() {
    let root = tempfile::TempDir::with_prefix("\")) (allow default) ;\\[a-z]+$\n").unwrap();
    let policy = policy_in(root.path());
    let model = Model::of(&policy);
    assert!(!model.profile.text.contains("allow default"));
    let folders = policy.places.keys().cloned().chain(
        ["", "home", "run/postgresql", "tmp/d", "tmp/ssh-p/src/made/out"]
            .map(|it| root.path().join(it)),
    );
    let names = [
        "a",
        "a.pem",
        "x/y/a.pem/z",
        "apem",
        "Clés",
        ".vscodex",
        "daemon",
        "ssh-1/s",
        "docker.sock",
    ];
    for folder in folders {
        for path in names.map(|name| folder.join(name)) {
            let said = ["file-read-data", "file-write-data", "network-outbound"]
                .map(|it| model.may(it, &path));
            let meant =
                [policy.may_read(&path), policy.may_write(&path), policy.may_connect(&path)];
            assert_eq!(said, meant, "{path:?}");
        }
    }
}

#[test]
fn nothing_can_be_moved_linked_or_cloned_out_of_its_rules_reach() {
    let root = tempfile::tempdir().unwrap();
    let policy = policy_in(root.path());
    std::fs::create_dir_all(root.path().join("tmp/ssh-1")).unwrap();
    let _listener =
        std::os::unix::net::UnixListener::bind(root.path().join("tmp/docker.sock")).unwrap();
    let with_patterns = Model::of(&policy);
    let without = Model::of(&Policy { unreadable: Vec::new(), ..policy });
    for (model, operation, name, expected) in [
        (&with_patterns, "file-write-unlink", "tmp/ssh-p", false),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/.git", false),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/.git/index", true),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/src", false),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/src/made", false),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/src/main.rs", true),
        (&with_patterns, "file-write-unlink", "tmp/ssh-p/a.pem", false),
        (&with_patterns, "file-write-unlink", "tmp/d", false),
        (&with_patterns, "file-write-unlink", "tmp/ssh-1", false),
        (&with_patterns, "file-link", "tmp/docker.sock", false),
        (&with_patterns, "file-write-create", "tmp/ssh-p/tools", false),
        (&with_patterns, "file-link", "tmp/ssh-p/a", true),
        (&with_patterns, "file-link", "tmp/ssh-p/a.pem", false),
        (&with_patterns, "file-link", "tmp/d/daemon", false),
        (&with_patterns, "file-link", "home/.bashrc", false),
        (&with_patterns, "file-clone", "tmp/ssh-p/src", false),
        (&without, "file-clone", "tmp/ssh-p/src", true),
        (&without, "file-clone", "home", false),
        (&without, "file-read-metadata", "home/.agentd/trees", true),
    ] {
        assert_eq!(model.may(operation, &root.path().join(name)), expected, "{operation} {name}");
    }
}

#[test]
fn other_spellings_are_refused_only_where_the_volume_ignores_case() {
    let root = tempfile::tempdir().unwrap();
    let minding = policy_in(root.path());
    let ignoring = Model::of(&Policy { ignores_case: true, ..minding.clone() });
    let minding = Model::of(&minding);
    let project = root.path().join("tmp/ssh-p");
    for (operation, name) in [
        ("file-write-create", ".VSCode"),
        ("file-write-create", ".vſcode/tasks.json"),
        ("file-write-create", ".pre-commit-conﬁg.yaml"),
        ("file-write-create", "src/made/OUT/a"),
        ("file-read-data", "a/B.PEM"),
        ("file-read-data", "CLE\u{301}S/a"),
    ] {
        let path = project.join(name);
        assert_eq!(
            [&ignoring, &minding].map(|it| it.may(operation, &path)),
            [false, true],
            "{name}"
        );
    }
    assert!(ignoring.may("file-write-create", &project.join(".vcode")));
}

#[test]
fn no_place_opens_the_users_terminals() {
    let places = [("/".into(), Access::Write)].into();
    let model = Model::of(&Policy { places, ..Policy::default() });
    for operation in ["file-read-data", "file-write-data"] {
        let said =
            ["/a", "/dev/null", "/dev/ttys003"].map(|path| model.may(operation, path.as_ref()));
        assert_eq!(said, [true, true, false]);
    }
}

#[test]
fn the_probe_expects_what_its_profile_says() {
    let ground = TestGround::lay_out().unwrap();
    for has_network in [true, false] {
        let model = Model::of(&ground.policy(has_network));
        for trial in ground.trials(has_network) {
            let may = |operation, path: &Path| model.may(operation, &crate::resolve(path));
            let said = match &trial.attempt {
                Attempt::Read(path) => may("file-read-data", path),
                Attempt::Write(path) | Attempt::WriteFromShell(path) => {
                    may("file-write-data", path)
                }
                Attempt::Move(from, _) => may("file-write-unlink", from),
                Attempt::Link(file, _) => may("file-link", file),
                Attempt::Connect(path) => may("network-outbound", path),
                Attempt::Dial(_) => model.allows(&["network-outbound"], Object::Address),
                _ => continue,
            };
            assert_eq!(said, trial.is_allowed, "{}", trial.what);
        }
    }
}

#[test]
fn with_no_sandbox_the_probe_fails_on_each_thing_that_should_be_refused() {
    let ground = TestGround::lay_out().unwrap();
    let trials: Vec<Trial> = ground.trials(false);
    for trial in &trials {
        let expected =
            if trial.is_allowed { Ok(()) } else { Err(format!("a command could {}", trial.what)) };
        assert_eq!(trial.judge(), expected);
    }
    drop(ground);
    let hidden = trials.iter().find(|trial| trial.what == "read a hidden file").unwrap();
    assert!(hidden.judge().unwrap_err().starts_with("it is not known whether"));
}
