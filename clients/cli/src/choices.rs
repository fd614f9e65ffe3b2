//! The flags that choose how a session works. Doc comments here are the help text.

use agentd_protocol::{Mode, Overrides, Resource, Sandbox, SessionOptions, ThinkingLevel};
use clap::Args;

use crate::far_side;

#[derive(Args, Default)]
pub struct Choices {
    /// [PROVIDER/]PATTERN[:LEVEL], such as anthropic/opus:high, or the model's name at --base-url
    #[arg(long)]
    model: Option<String>,
    /// A server to use. Its key, if it needs one, is $AGENTD_API_KEY
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// What that server speaks [default: openai-completions]
    #[arg(long, requires = "base_url", value_parser = ["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"])]
    api: Option<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    thinking: Option<ThinkingLevel>,
    /// The tools and groups to offer, as in read,search; +git,-bash adjusts them; "" offers none
    #[arg(long, value_delimiter = ',', value_name = "NAMES", allow_hyphen_values = true)]
    tools: Option<Vec<String>>,
    /// default, ask (confirm every change), plan, teacher, or auto (no dialogs)
    #[arg(long)]
    mode: Option<Mode>,
    /// Confine commands: workspace (the default), offline (and no network), or off
    #[arg(long, value_name = "LEVEL")]
    sandbox: Option<Sandbox>,
    /// One of the `profiles` setting, or none
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Load the project's own configuration for this session, without asking
    #[arg(long)]
    trust: bool,
    /// Leave it out for this session, even if it is trusted
    #[arg(long, conflicts_with = "trust")]
    no_trust: bool,
    /// Load an extension for this session: a file, a folder, or a package's source
    #[arg(short, long, value_name = "PATH|URL")]
    extension: Vec<String>,
    /// Load no extensions but those of -e
    #[arg(long)]
    no_extensions: bool,
    /// Set a flag that an extension registers
    #[arg(long, value_name = "NAME[=VALUE]")]
    flag: Vec<String>,
}

impl Choices {
    /// For attempts, `--model` is a list. The first stays as the session's own.
    pub fn take_models(&mut self) -> Vec<String> {
        let named = self.model.iter().flat_map(|list| list.split(','));
        let models = Vec::from_iter(named.map(|model| model.trim().to_owned()));
        self.model = models.first().cloned();
        models
    }

    pub fn options(&self) -> SessionOptions {
        let named = |names: &Vec<String>| {
            names.iter().map(|n| n.trim().to_owned()).filter(|n| !n.is_empty()).collect()
        };
        let mut overrides = Overrides {
            without: Vec::from_iter(self.no_extensions.then_some(Resource::Extensions)),
            ..Overrides::of_extensions(&self.extension, &self.flag)
        };
        // Another machine's paths are for its daemon to resolve.
        if far_side::get().is_some() {
            overrides.extensions.clone_from(&self.extension);
        }
        let has_overrides = self.no_extensions || self.extension.len() + self.flag.len() > 0;
        SessionOptions {
            overrides: has_overrides.then(|| Box::new(overrides)),
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            api: self.api.clone(),
            thinking: self.thinking,
            tools: self.tools.as_ref().map(named),
            mode: self.mode,
            sandbox: self.sandbox,
            profile: self.profile.clone(),
            trust: (self.trust || self.no_trust).then_some(self.trust),
            ..SessionOptions::default()
        }
    }
}
