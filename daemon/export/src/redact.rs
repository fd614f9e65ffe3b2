//! Takes secrets and the user's identity out of entries, and counts what it took.
//!
//! It goes by patterns, so it lowers the risk of sharing and does not remove it.

use std::collections::BTreeMap;

use agentd_secrets::Secrets;
use regex_lite::{Captures, Regex, escape};
use serde_json::{Value, json};

/// The kind of secret, and its pattern. A group named `keep` is the part before the secret.
const SECRETS: &[(&str, &str)] = &[
    (
        "private keys",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|$)",
    ),
    (
        "tokens",
        r"\b(sk|pk|rk|gsk|xai|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[abprs])[-_][\w-]{16,}",
    ),
    ("tokens", r"\b((AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"),
    ("tokens", r"(?i)(?P<keep>\bbearer +|authorization: *(basic|token) +)[\w.~+/=-]{12,}"),
    ("passwords in URLs", r"(?P<keep>://[^\s:/@]*:)[^\s/\[][^\s/]*(?P<then>@)"),
    (
        "secret values",
        r"(?i)(?P<keep>\b(password|passphrase) is +[`'\x22]?)[a-z!@#%^*]{2,}\d[\w!@#%^*]{2,}",
    ),
    // In quotes, anything. Without them, what does not look like code: a call, a variable, a word.
    ("secret values", r#"(?i)(?P<keep>NAME\\?["']? *[:=] *\\?["'])[^"'\n\[\\][^"'\n\\]{5,}"#),
    (
        "secret values",
        r#"(?P<keep>(SECRET|PASSW(OR)?D|TOKEN|_KEY)\w* *[:=] *)[^\s"'$\[:=][^\s"'(]{5,}(?P<then>$|[\s"'])"#,
    ),
    (
        "secret values",
        r#"(?i)(?P<keep>NAME *[:=] *)[\w+/!@#%^*.-]{3,}\d[\w+/=!@#%^*.-]*(?P<then>$|[\s&;"'])"#,
    ),
    (
        "secret values",
        r#"(?im)(?P<keep>passw(or)?d *[:=] *)[^\s"'$\[(;,:=][^\s"'(;,]{7,}(?P<then>\r?$)"#,
    ),
];
/// What `NAME` stands for above. A member with such a key is a secret too.
const SECRET_NAME: &str = r"(secret|passw(or)?d|token|apikey|[_-]key)\w*";
/// Members that hold the session together. A user named `user` or `text` must not change them.
const STRUCTURE: &[&str] = &[
    "type",
    "role",
    "id",
    "parentId",
    "targetId",
    "firstKeptEntryId",
    "fromId",
    "timestamp",
    "toolCallId",
    "toolName",
    "stopReason",
    "customType",
    "api",
    "thinkingLevel",
    "mimeType",
];
/// Members whose content is anybody's, whatever its keys are called.
const FREE_FORM: &[&str] = &["arguments", "details", "data"];
/// A shorter name is more often a word than a person.
const MIN_NAME_BYTES: usize = 3;

#[derive(Default)]
pub struct Identity {
    pub home: Option<String>,
    /// Login, full name and email address.
    pub names: Vec<String>,
}

pub struct Redactor {
    keys: Secrets,
    /// The kind, what to find, and what to put in its place. Empty unless redacting was asked for.
    rules: Vec<(&'static str, Regex, &'static str)>,
    secret_key: Regex,
    pub(crate) removed: BTreeMap<String, usize>,
}

impl Redactor {
    /// The secrets that `keys` finds always go. The rest goes only with an `identity`.
    pub fn new(keys: Secrets, identity: Option<Identity>) -> Self {
        let mut rules = Vec::new();
        if let Some(Identity { home, mut names }) = identity {
            rules.extend(SECRETS.iter().map(|&(kind, pattern)| {
                (kind, pattern.replace("NAME", SECRET_NAME), "[redacted]")
            }));
            let home = home
                .as_deref()
                .map(|home| home.trim_end_matches('/'))
                .filter(|home| !home.is_empty());
            rules.extend(home.map(|home| ("home paths", format!(r"{}\b", escape(home)), "~")));
            rules.push(("home paths", r"(?P<keep>^|[^\w.])/(home|Users)/[\w.-]+".into(), "~"));
            names.retain(|name| name.len() >= MIN_NAME_BYTES);
            names.sort_by_key(|name| std::cmp::Reverse(name.len()));
            let whole = |name: &String| {
                format!("(?i)(?P<keep>^|[^a-z0-9]){}(?P<then>$|[^a-z0-9])", escape(name))
            };
            rules.extend(names.iter().map(|name| ("user names", whole(name), "[user]")));
        }
        let compile = |(kind, pattern, with): (_, String, _)| {
            (kind, Regex::new(&pattern).expect("the pattern is valid"), with)
        };
        let secret_key = Regex::new(&format!("(?i){SECRET_NAME}")).expect("the pattern is valid");
        Self {
            keys,
            secret_key,
            rules: rules.into_iter().map(compile).collect(),
            removed: BTreeMap::new(),
        }
    }

    /// The kind of secret that a text seems to hold.
    pub fn secret_in(keys: Secrets, text: &str) -> Option<String> {
        let mut redactor = Self::new(keys, Some(Identity::default()));
        redactor.clean_text(&mut text.into());
        redactor.removed.into_keys().find(|kind| kind != "home paths")
    }

    pub(crate) fn clean(&mut self, entry: &mut Value) {
        let mut open = vec![(entry, false)];
        while let Some((value, is_free)) = open.pop() {
            if !self.rules.is_empty() && value["type"] == "image" {
                *value = json!({ "type": "text", "text": "[image removed]" });
                self.count("images", 1);
            }
            match value {
                Value::String(text) => self.clean_text(text),
                Value::Array(items) => open.extend(items.iter_mut().map(|item| (item, is_free))),
                Value::Object(members) => {
                    if is_free {
                        for (key, member) in members.iter_mut() {
                            if member.is_string()
                                && !self.rules.is_empty()
                                && self.secret_key.is_match(key)
                            {
                                *member = "[redacted]".into();
                                self.count("secret values", 1);
                            }
                        }
                    }
                    let is_call =
                        members.contains_key("arguments") || members.contains_key("parameters");
                    let is_structure = |key: &str| {
                        STRUCTURE.contains(&key) || key == "parameters" || is_call && key == "name"
                    };
                    let members =
                        members.iter_mut().filter(|(key, _)| is_free || !is_structure(key));
                    open.extend(members.map(|(key, member)| {
                        (member, is_free || FREE_FORM.contains(&key.as_str()))
                    }));
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
    }

    fn clean_text(&mut self, text: &mut String) {
        let mut found = vec![("known secrets", self.keys.mask_values(text))];
        for (kind, pattern, with) in &self.rules {
            // A match takes the character after it, which the next one may need before it.
            for _pass in 0..2 {
                let mut count = 0;
                let replace = |captures: &Captures| {
                    let [keep, then] = ["keep", "then"]
                        .map(|name| captures.name(name).map_or("", |part| part.as_str()));
                    let is_done =
                        keep == "[" && then == "]" && captures[0].eq_ignore_ascii_case(with);
                    count += usize::from(!is_done);
                    if is_done { captures[0].to_owned() } else { format!("{keep}{with}{then}") }
                };
                *text = pattern.replace_all(text, replace).into_owned();
                found.push((kind, count));
                if count == 0 {
                    break;
                }
            }
        }
        found.push(("tokens", self.keys.mask(text)));
        for (kind, count) in found {
            self.count(kind, count);
        }
    }

    fn count(&mut self, kind: &str, count: usize) {
        if count > 0 {
            *self.removed.entry(kind.into()).or_default() += count;
        }
    }
}
