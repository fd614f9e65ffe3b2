//! From what a user typed, or from nothing at all, to one model.

use std::cmp::Reverse;

use agentd_protocol::{
    ThinkingLevel,
    text::{nearest, wildcard},
};

use super::{
    BY_URL, Catalog,
    builtin::{VENDORS, lacks_price},
    cloud_of,
    keys::asks_for_key,
};
use crate::Model;

/// How many models an error names.
const MAX_SUGGESTED: usize = 12;
/// A number of this length in an id is a date, and no version.
const DATE_DIGITS: usize = 4;

/// Which model is wanted. With nothing set, the first that can be used.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub provider: Option<&'a str>,
    /// With a `provider`, an exact id. Otherwise `[PROVIDER/]PATTERN[:LEVEL]`.
    pub model: Option<&'a str>,
    pub base_url: Option<&'a str>,
    pub api: Option<&'a str>,
    /// Whether a model that is not listed is to be asked to think.
    pub thinks: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(
        "no model is configured. Export a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, store \
         one with\n`agentctl auth set PROVIDER`, run `agentctl login openai`, add a provider to models.json, or name a server:\n  \
         agentctl run --base-url http://127.0.0.1:8080/v1 --model NAME \"…\""
    )]
    None,
    #[error("there is no model {wanted:?}; `agentctl models` lists them{hint}")]
    Unknown { wanted: String, hint: String },
    #[error(
        "there is no provider {0:?}. Add it to models.json, or choose a --model from `agentctl models`"
    )]
    NoProvider(String),
    #[error("the provider {0} has no default model; name one, as in {0}/NAME")]
    NoDefault(String),
    #[error(
        "this session used {0} at a --base-url, which is never stored; give it again, or choose another --model"
    )]
    NeedsUrl(String),
    #[error("cannot use the model {model}: {problem}")]
    Unusable { model: String, problem: String },
}

impl ModelError {
    /// Whether a stored key would mend it.
    pub fn needs_key(&self) -> bool {
        match self {
            Self::None => true,
            Self::Unusable { problem, .. } => asks_for_key(problem),
            Self::Unknown { .. } | Self::NoProvider(_) | Self::NoDefault(_) | Self::NeedsUrl(_) => {
                false
            }
        }
    }
}

type Name<'a> = (&'a str, &'a str);

impl<'a> Choice<'a> {
    pub fn named(model: &'a str) -> Self {
        Self { model: Some(model), ..Self::default() }
    }

    /// Parts `MODEL:LEVEL`. Other suffixes, such as Ollama's `:8b`, belong to the id.
    pub fn level_of(model: &str) -> Option<(&str, ThinkingLevel)> {
        let (model, level) = model.rsplit_once(':')?;
        Some((model, level.parse().ok()?))
    }
}

impl Catalog {
    pub fn choose(&self, choice: Choice) -> Result<Model, ModelError> {
        let Some(wanted) = choice.model else { return self.first_usable(choice) };
        if let Some(provider) = choice.provider
            && choice.base_url.is_none()
        {
            return self.exactly((provider, wanted), choice);
        }
        let is_an_id =
            || self.listed().any(|(p, id)| id == wanted || wanted.split_once('/') == Some((p, id)));
        let (wanted, level) = match Choice::level_of(wanted) {
            Some((wanted, level)) if !is_an_id() => (wanted, Some(level)),
            _ => (wanted, None),
        };
        let thinks = level.map_or(choice.thinks, |level| level != ThinkingLevel::Off);
        Ok(Model { level, ..self.find(wanted, Choice { thinks, ..choice })? })
    }

    fn find(&self, wanted: &str, choice: Choice) -> Result<Model, ModelError> {
        let is_provider =
            |name: &str| name == BY_URL || self.providers().any(|known| known == name);
        let qualified = wanted.split_once('/').filter(|(provider, _)| is_provider(provider));
        if choice.base_url.is_some() {
            // Many servers have ids like `openai/…`, so that alone must not send them a vendor's key.
            let is_own =
                |(provider, id): &Name| self.own_models(provider).any(|(own, _)| own == *id);
            return self.usable(qualified.filter(is_own).unwrap_or((BY_URL, wanted)), choice);
        }
        let of_provider = self.providers().filter(|&name| qualified.is_some_and(|it| it.0 == name));
        let exact = of_provider
            .flat_map(|name| self.listed_by(name))
            .filter(|&name| Some(name) == qualified);
        // A router's ids start with vendors' names. One with no key must not hide a vendor that has one.
        let can_be_used = |name: &str| self.key_source(name).is_some() || !self.own(name).is_null();
        let names_usable_provider = qualified.is_some_and(|(provider, _)| can_be_used(provider));
        let whole_ids = self.listed().filter(|&(provider, id)| {
            id == wanted && (!names_usable_provider || can_be_used(provider))
        });
        let mut candidates: Vec<_> = exact.chain(whole_ids).collect();
        if candidates.is_empty() && is_provider(wanted) {
            return self.first_usable(Choice { provider: Some(wanted), ..choice });
        }
        if candidates.is_empty() {
            candidates = self
                .matching(qualified.map(|name| name.0), qualified.map_or(wanted, |name| name.1));
        }
        match (self.first_of(candidates, choice), qualified) {
            (Some(model), _) => model,
            (None, Some(name)) if !name.1.is_empty() && !name.1.contains('*') => {
                self.exactly(name, choice)
            }
            (None, _) => {
                Err(ModelError::Unknown { wanted: wanted.into(), hint: self.hint(wanted) })
            }
        }
    }

    /// The ids that a pattern stands for: a vendor's default first, and then the highest version
    /// that has a price, as a limit on cost needs one.
    fn matching(&self, provider: Option<&str>, pattern: &str) -> Vec<Name<'_>> {
        let is_searched = |name: &&str| match provider {
            Some(wanted) => wanted == *name && (self.is_set_up(name) || cloud_of(name).is_some()),
            None => self.is_set_up(name),
        };
        let listed = self.providers().filter(is_searched).flat_map(|name| self.listed_by(name));
        let mut found: Vec<_> = listed.filter(|(_, id)| fits(pattern, id)).collect();
        let providers: Vec<_> = self.providers().collect();
        found.sort_by_cached_key(|&(provider, id)| {
            let is_default =
                VENDORS.get(provider).is_some_and(|vendor| vendor.default_model == Some(id));
            let numbers =
                id.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() < DATE_DIGITS);
            let version: Vec<u32> = numbers.filter_map(|digits| digits.parse().ok()).collect();
            (
                providers.iter().position(|&name| name == provider),
                Reverse((is_default, !lacks_price(provider, id), version)),
                id.len(),
            )
        });
        found
    }

    /// The user's own models in their order, and then the default one of each vendor with a key.
    fn first_usable(&self, choice: Choice) -> Result<Model, ModelError> {
        let providers =
            || self.providers().filter(|&name| choice.provider.is_none_or(|wanted| wanted == name));
        let own = providers().flat_map(|name| self.own_models(name).map(move |(id, _)| (name, id)));
        let defaults = providers()
            .filter(|name| choice.provider.is_some() || self.key_source(name).is_some())
            .filter_map(|name| Some((name, VENDORS.get(name)?.default_model?)));
        self.first_of(own.chain(defaults), choice).unwrap_or(Err(match choice.provider {
            Some(name) if providers().next().is_none() => ModelError::NoProvider(name.into()),
            Some(name) => ModelError::NoDefault(name.into()),
            None => ModelError::None,
        }))
    }

    /// If none is usable, why the first is not.
    fn first_of<'a>(
        &self,
        names: impl IntoIterator<Item = Name<'a>>,
        choice: Choice,
    ) -> Option<Result<Model, ModelError>> {
        let mut tried = names.into_iter().map(|name| self.usable(name, choice));
        Some(tried.next()?.or_else(|error| tried.find_map(Result::ok).ok_or(error)))
    }

    /// A known provider also takes an id that is not listed.
    fn exactly(&self, (provider, id): Name, choice: Choice) -> Result<Model, ModelError> {
        match provider {
            BY_URL => Err(ModelError::NeedsUrl(id.into())),
            _ if self.providers().any(|known| known == provider) => {
                self.usable((provider, id), choice)
            }
            _ => Err(ModelError::NoProvider(provider.into())),
        }
    }

    fn usable(&self, (provider, id): Name, choice: Choice) -> Result<Model, ModelError> {
        let unusable =
            |problem| ModelError::Unusable { model: format!("{provider}/{id}"), problem };
        self.resolve(provider, id, choice).map_err(unusable)
    }

    fn hint(&self, wanted: &str) -> String {
        let ready = self
            .listed()
            .filter(|(name, _)| !self.own(name).is_null() || self.key_source(name).is_some());
        let names: Vec<_> = ready.map(|(provider, id)| format!("{provider}/{id}")).collect();
        let spellings =
            names.iter().flat_map(|name| [&**name, name.split_once('/').map_or("", |n| n.1)]);
        match nearest(wanted, spellings) {
            Some(meant) => format!(". Did you mean {meant}?"),
            None if (1..=MAX_SUGGESTED).contains(&names.len()) => format!(": {}", names.join(", ")),
            None => String::new(),
        }
    }
}

/// With no `*`, the id must have the pattern as whole words.
fn fits(pattern: &str, id: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let id = id.to_lowercase();
    if pattern.contains('*') {
        return wildcard(&pattern, &id);
    }
    // `gemini-2.5-flash` reads as a whole id, which `gemini-2.5-flash-lite` must not stand in for.
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let is_whole_id =
        has_digit(&pattern) && pattern.rsplit('-').next().is_some_and(|last| !has_digit(last));
    let is_same_model = |word: &str| has_digit(word) || matches!(word, "" | "preview" | "latest");
    let words = |text: &str| format!("-{}-", text.replace('/', "-"));
    let id = words(&id);
    id.split_once(&words(&pattern))
        .is_some_and(|(_, rest)| !is_whole_id || rest.split('-').all(is_same_model))
}
