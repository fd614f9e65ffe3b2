//! The four wire formats: their names, and where and how a server of each is addressed.

use std::str::FromStr;

use reqwest::Url;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    /// As in `models.json` and in sessions.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai-completions",
            Self::Responses => "openai-responses",
            Self::Anthropic => "anthropic-messages",
            Self::Gemini => "google-generative-ai",
        }
    }

    pub fn url(self, base: &str, model: &str) -> Option<Url> {
        let method = format!("{}:streamGenerateContent", model.trim_start_matches("models/"));
        let path: &[&str] = match self {
            Self::Chat => &["chat", "completions"],
            Self::Responses => &["responses"],
            Self::Anthropic => &["v1", "messages"],
            Self::Gemini => &["models", &method],
        };
        let mut url = endpoint(base, path)?;
        if self == Self::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Some(url)
    }

    /// The list of models at the server that has this endpoint.
    pub fn list_url(self, endpoint: &Url) -> Option<Url> {
        let mut url = endpoint.clone();
        let mut path = url.path_segments_mut().ok()?;
        if self == Self::Chat {
            path.pop();
        }
        path.pop().push("models");
        drop(path);
        Some(url)
    }

    /// The header that carries a key, and what goes ahead of the key in it.
    pub fn key_header(self) -> (&'static str, &'static str) {
        match self {
            Self::Chat | Self::Responses => ("authorization", "Bearer "),
            Self::Anthropic => ("x-api-key", ""),
            Self::Gemini => ("x-goog-api-key", ""),
        }
    }
}

impl FromStr for Api {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || {
            let known = Self::ALL.map(Self::name).join(", ");
            format!("its api {name:?} is not supported; use one of {known}")
        };
        Self::ALL.into_iter().find(|api| api.name() == name).ok_or_else(unknown)
    }
}

/// A base that already ends in the endpoint's path, or in part of it, works too.
pub(crate) fn endpoint(base: &str, path: &[&str]) -> Option<Url> {
    let mut url = Url::parse(base.trim()).ok()?;
    let has = |count: &usize| {
        url.path().trim_end_matches('/').ends_with(&format!("/{}", path[..*count].join("/")))
    };
    let given = (1..=path.len()).rfind(has).unwrap_or(0);
    url.path_segments_mut().ok()?.pop_if_empty().extend(&path[given..]);
    matches!(url.scheme(), "http" | "https").then_some(url)
}
