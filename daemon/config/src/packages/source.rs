//! The ways to name a package. Reads no file.

use std::path::{Path, PathBuf};

use agentd_protocol::{paths::expand_home, socket::digest};

const MAX_BYTES: usize = 2000;

#[derive(Clone, PartialEq)]
pub enum Source {
    Npm {
        name: String,
        version: Option<String>,
    },
    /// As `npm pack` makes it.
    Tarball(PathBuf),
    Git {
        url: String,
        reference: Option<String>,
    },
    /// Used where it is.
    Path(PathBuf),
}

impl Source {
    /// A relative path starts from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_BYTES || text.contains(char::is_control) {
            return Err(format!(
                "a source is one line of at most {MAX_BYTES} bytes, such as npm:NAME, git:HOST/REPO@TAG or a path"
            ));
        }
        let path = |text: &str| {
            let path = base.join(expand_home(text));
            path.canonicalize().unwrap_or(path)
        };
        let is_packed =
            [".tgz", ".tar.gz"].iter().any(|end| text.ends_with(end)) && !text.contains("://");
        match text.split_once(':') {
            Some(("npm", rest)) if is_packed => {
                Ok(Self::Tarball(path(rest.trim_start_matches("file:"))))
            }
            Some(("npm", rest)) => npm(rest),
            Some(("git", rest)) if !rest.starts_with("//") => git(rest, base),
            _ if text.contains("://") || text.starts_with("git@") => git(text, base),
            _ if is_packed => Ok(Self::Tarball(path(text))),
            _ => Ok(Self::Path(path(text))),
        }
    }

    /// The same for every revision of one package, and for every way to reach it.
    pub fn identity(&self) -> String {
        match self {
            Self::Npm { name, .. } => format!("npm/node_modules/{name}"),
            Self::Git { url, .. } => {
                let place = url.split_once("://").map_or(&**url, |(_, place)| place);
                let place = place
                    .split_once('@')
                    .filter(|(user, _)| !user.contains('/'))
                    .map_or(place, |(_, place)| place);
                format!(
                    "git/{}",
                    place.replacen(':', "/", 1).trim_matches('/').trim_end_matches(".git")
                )
            }
            Self::Tarball(path) | Self::Path(path) => path.display().to_string(),
        }
    }

    /// Where it is downloaded to, beside the settings file that names it.
    pub fn folder(&self, base: &Path) -> PathBuf {
        let identity = self.identity();
        let last = identity.rsplit('/').next().unwrap_or_default();
        let name: String = last
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c))
            .take(40)
            .collect();
        base.join("packages").join(format!("{name}-{:08x}", digest(identity.as_ref()) as u32))
    }
}

fn npm(spec: &str) -> Result<Source, String> {
    let (name, version) = match spec.rsplit_once('@') {
        Some((name, version)) if !name.is_empty() => (name, Some(version)),
        _ => (spec, None),
    };
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
    };
    let is_name = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
        Some((scope, name)) => is_word(scope) && is_word(name),
        None => is_word(name),
    };
    if !is_name || version.is_some_and(|version| version.is_empty() || version.contains([':', '/']))
    {
        return Err("write it as npm:NAME or npm:NAME@VERSION".into());
    }
    Ok(Source::Npm { name: name.into(), version: version.map(Into::into) })
}

fn git(spec: &str, base: &Path) -> Result<Source, String> {
    let after_scheme = spec.find("://").map_or(0, |at| at + 3);
    let path_start = spec[after_scheme..].find('/').map_or(spec.len(), |at| after_scheme + at);
    let authority = &spec[after_scheme..path_start];
    if spec.starts_with("http") && authority.contains('@') {
        return Err("a user or a token in the URL would be written to the settings; give it to a git credential helper".into());
    }
    let path_start =
        if after_scheme == 0 { spec.find([':', '/']).unwrap_or(spec.len()) } else { path_start };
    let (place, reference) = match spec
        .rsplit_once('@')
        .filter(|(place, _)| place.len() > path_start && !place.ends_with('/'))
    {
        Some((place, reference)) => (place, Some(reference)),
        None => (spec, None),
    };
    let is_odd = |text: &str| text.is_empty() || text.starts_with('-') || text.contains("::");
    if is_odd(place) || reference.is_some_and(is_odd) || path_start + 1 >= place.len() {
        return Err("write it as git:HOST/REPO, with @TAG if you like, or give a git URL".into());
    }
    let url = match place {
        _ if place.starts_with(['/', '.', '~']) => {
            format!("file://{}", base.join(expand_home(place)).display())
        }
        _ if after_scheme > 0 || authority.contains('@') => place.into(),
        _ => format!("https://{place}"),
    };
    Ok(Source::Git { url, reference: reference.map(Into::into) })
}
