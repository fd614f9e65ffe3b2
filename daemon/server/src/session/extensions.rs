//! A session's side of its extensions: when they start and end, and what they may do to it.

use std::sync::Arc;

use agentd_agent::{Change, Hook, Host, Queue, Run, Selected};
use agentd_llm::{Choice, Request};
use agentd_protocol::{text::clip, *};
use agentd_session::size;

use super::{Handle, Options, Session};
use crate::{
    assemble::Caps,
    blocking,
    extensions::{Extension, PI_PACKAGE, PI_VERSION, install_modules},
    shutting_down,
};

const MAX_BADGES: usize = 32;
const MAX_BADGE_BYTES: usize = 200;

/// What the session keeps for them.
#[derive(Default)]
pub struct Wishes {
    pub badges: Badges,
    wants_quit: bool,
    is_ending: bool,
}

impl Handle {
    /// Makes the extensions that the configuration names run. In a task of its own, so that an abort
    /// leaves none half started.
    pub async fn settle_extensions(&self) -> Result<(), Error> {
        let (basis, handle) = (self.call(Session::basis).await?, self.clone());
        if basis.lineage.is_some() {
            return Ok(());
        }
        let settling = tokio::spawn(async move {
            let settled = basis.live.extensions.settle(&basis, Some(handle.downgrade()));
            if basis
                .daemon
                .shutdown
                .run_until_cancelled(settled)
                .await
                .ok_or_else(shutting_down)??
            {
                handle.emit(Event::ExtensionsChanged);
            }
            Ok(())
        });
        settling.await.unwrap_or_else(|_| Err(shutting_down()))
    }

    /// As [`Self::settle_extensions`], and asks for what Pi's extensions lack.
    pub(super) async fn settle_extensions_for(&self, run: &Run) -> Result<(), Error> {
        self.settle_extensions().await?;
        let basis = self.call(Session::basis).await?;
        if !self.can_reach_person().await? || !basis.live.extensions.should_ask_for_modules() {
            return Ok(());
        }
        let question = Question {
            title: "Install the packages that Pi's extensions need?".into(),
            message: Some(format!(
                "npm would put {PI_PACKAGE} {PI_VERSION} and its dependencies, about 170 MB, in {}. No install script runs.",
                basis.daemon.location.home.display()
            )),
            ..Question::default()
        };
        if let Resolution::Answered { answer: Answer { option_id: Some(id), automatic: false, .. } } =
            self.ask(question).await?
            && id == "yes"
        {
            run.notice(Level::Info, "installing Pi's packages".into());
            match install_modules(&basis).await {
                Ok(_) => self.settle_extensions().await?,
                Err(error) => run.notice(Level::Error, error.message),
            }
        }
        Ok(())
    }

    pub(super) async fn can_reach_person(&self) -> Result<bool, Error> {
        let look = |session: &mut Session| {
            Ok((session.basis()?, session.can_ask() && session.policy().is_none()))
        };
        let (basis, can_ask) = self.call(look).await?;
        blocking(move || Ok(can_ask && basis.asks(&basis.config()))).await
    }

    pub async fn extension_hooks(&self) -> Result<Vec<Arc<dyn Hook>>, Error> {
        self.call(|session| Ok(session.live.extensions.hooks())).await
    }

    /// Outside a run's turns nothing would bring a frontend to the dialog, so it does not wait for one.
    pub async fn ask_for_extension(
        &self,
        id: Option<String>,
        question: Question,
    ) -> Result<Resolution, Error> {
        let look = |session: &mut Session| {
            Ok((
                session.basis()?,
                session.policy(),
                session.can_ask() || session.runs.outfit().is_some(),
            ))
        };
        let (basis, policy, may_wait) = self.call(look).await?;
        let asks = blocking(move || Ok(may_wait && basis.asks(&basis.config()))).await?;
        match policy.or((!asks).then_some(Policy::Deny)) {
            Some(policy) => Ok(Resolution::Answered { answer: question.answer_by(policy) }),
            None => self.ask_as(id, question).await,
        }
    }

    pub async fn extension_state(&self) -> Result<ExtensionState, Error> {
        let look = |session: &mut Session| {
            let state = ExtensionState {
                session: session.log.describe(),
                name: session.log.name().map(Into::into),
                is_idle: !session.runs.is_in_turns(),
                has_queued: !session.queue.prompts().is_empty() && session.runs.is_in_turns(),
                can_ask: session.can_ask() && session.policy().is_none(),
                is_trusted: false,
                context_tokens: 0,
                system_prompt: String::new(),
                setup: None,
                tools: Vec::new(),
            };
            Ok((state, session.basis()?, session.runs.outfit().map(|outfit| outfit.hooks.clone())))
        };
        let (mut state, basis, running) = self.call(look).await?;
        blocking(move || {
            let mut config = basis.config();
            let kit = basis.kit(&mut config)?;
            let system = running.map_or_else(
                || kit.system(&basis.context),
                |hooks| agentd_agent::system(&hooks, &basis.context),
            );
            let offered = system.tools.iter().map(|tool| tool.name.clone()).collect();
            state.can_ask &= basis.asks(&config);
            state.is_trusted = config
                .findings
                .iter()
                .all(|finding| finding.kind != "trust" || finding.status == FindingStatus::Ok);
            state.setup = basis
                .agent(&mut config, &Caps::default())
                .ok()
                .map(|(_, setup, _)| Setup { tools: offered, ..setup });
            (state.context_tokens, state.system_prompt, state.tools) =
                (basis.context.size().total(), system.prompt(), system.tools);
            let of_extensions =
                basis.live.extensions.tools().into_iter().map(|loan| loan.definition());
            for tool in of_extensions.chain(kit.loadout.armoury.own().map(|tool| tool.definition()))
            {
                state.tools.extend(
                    Some(tool)
                        .filter(|tool| state.tools.iter().all(|known| known.name != tool.name)),
                );
            }
            Ok(state)
        })
        .await
    }

    pub async fn send_for(
        &self,
        extension: &Extension,
        params: SendParams,
    ) -> Result<Accepted, Error> {
        let SendParams { text, images, sender, delivery, when_idle, may_be_command } = params;
        let message = extension.message(Injection { text, images, sender })?;
        let entry = Queue::message(message.clone());
        if self.call(move |session| session.store_unprompted(entry, when_idle)).await? {
            return Ok(Accepted {
                prompt_id: String::new(),
                run_id: String::new(),
                queued: false,
                output: None,
            });
        }
        let QueuedPrompt { text, images, sender, .. } = message;
        let (text, attachments) =
            if may_be_command { (text, Vec::new()) } else { (String::new(), vec![text]) };
        let hold = when_idle != WhenIdle::Run;
        self.prompt_from(
            sender,
            PromptParams { text, attachments, images, delivery, hold, ..PromptParams::default() },
        )
        .await
    }

    /// A name that stands for nothing is passed over.
    pub async fn choose_tools(&self, names: Vec<String>) -> Result<Empty, Error> {
        let basis = self.call(Session::basis).await?;
        basis.live.extensions.choose_tools(&names);
        let armoury =
            blocking(move || Ok(basis.kit(&mut basis.config())?.loadout.armoury.clone())).await?;
        let own: Vec<_> = names.iter().flat_map(|name| armoury.recognise(name)).collect();
        self.call(move |session| {
            session.runs.outfit().inspect(|outfit| outfit.loadout.choose(own.clone()));
            session.set_options(Options {
                tools: Some(own),
                leaves_tools: true,
                adjustments: Vec::new(),
                ..session.options.clone()
            });
            Ok(Empty {})
        })
        .await
    }

    pub async fn complete(
        &self,
        CompletionParams { model, thinking, system, messages }: CompletionParams,
    ) -> Result<AssistantMessage, Error> {
        let basis = self.call(Session::basis).await?;
        let daemon = basis.daemon.clone();
        let (model, idle_timeout) = blocking(move || {
            let mut config = basis.config();
            let catalog = config.catalog(basis.env());
            let own = basis.selection(&mut config, &catalog).map(|selection| selection.model());
            let model =
                match model.filter(|name| !own.as_ref().is_ok_and(|own| own.name() == *name)) {
                    Some(name) => catalog
                        .choose(Choice::named(&name))
                        .map_err(|error| Error::new(ErrorKind::NoModel, error))?
                        .into(),
                    None => own?,
                };
            Ok((model, config.settings.http_idle_timeout_ms.0))
        })
        .await?;
        let estimated = size::of_text(&system) + messages.iter().map(size::of_message).sum::<u64>();
        let request = Request {
            model: &model,
            system: &system,
            tools: &[],
            messages: messages.iter().collect(),
            thinking: model.clamp(thinking.unwrap_or(ThinkingLevel::Off)),
            input_tokens: size::Size { counted: 0, estimated }.at_most(),
            cache_key: None,
            idle_timeout,
            taps: &[],
        };
        let reply = daemon.models.stream(&request, &drop, &daemon.shutdown).await.message;
        let (provider, model, usage) =
            (reply.provider.clone(), reply.model.clone(), Box::new(reply.usage.clone()));
        let spent = (usage.total() > 0).then(|| EntryBody::Usage {
            kind: "agentd.extension".into(),
            provider,
            model,
            usage,
            other: Object::new(),
        });
        self.append(Vec::from_iter(spent)).await.map(|()| reply)
    }
}

impl Session {
    pub fn store(
        &mut self,
        custom_type: String,
        data: Option<serde_json::Value>,
    ) -> Result<Empty, Error> {
        self.append(vec![EntryBody::Custom { custom_type, data }]).map(|()| Empty {})
    }

    pub fn set_badge(&mut self, Badge { key, text }: Badge) -> Result<Empty, Error> {
        let brief = |text: &str| {
            clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_BADGE_BYTES)
                .into_owned()
        };
        let (key, text) = (brief(&key), text.as_deref().map(brief).filter(|text| !text.is_empty()));
        let badges = &mut self.wishes.badges;
        let before = match &text {
            Some(_) if badges.len() >= MAX_BADGES && !badges.contains_key(&key) => {
                return Err(Error::new(
                    ErrorKind::Limit,
                    format!("a session has at most {MAX_BADGES} badges; clear some"),
                ));
            }
            Some(text) => badges.insert(key.clone(), text.clone()),
            None => badges.shift_remove(&key),
        };
        if before != text {
            self.emit(Event::Badge(Badge { key, text }));
        }
        Ok(Empty {})
    }

    pub fn reload_extensions(&mut self) -> Result<Empty, Error> {
        self.live.extensions.mark_stale();
        self.grant_wishes();
        Ok(Empty {})
    }

    pub fn quit(&mut self) -> Result<Empty, Error> {
        self.wishes.wants_quit = true;
        self.grant_wishes();
        Ok(Empty {})
    }

    /// Those that had to wait for an idle session.
    pub(super) fn grant_wishes(&mut self) {
        if self.ensure_idle().is_err() {
            return;
        }
        if std::mem::take(&mut self.wishes.wants_quit) {
            self.emit(Event::Quit);
        }
        if self.live.extensions.is_stale() {
            self.start_extensions();
        }
    }

    /// Ahead of any run, which would report what goes wrong here.
    pub(super) fn start_extensions(&mut self) {
        let Some(handle) = self.me.upgrade().filter(|_| self.ensure_idle().is_ok()) else { return };
        let is_reload = self.live.extensions.is_stale();
        tokio::spawn(async move {
            handle.settle_extensions().await?;
            let basis = handle.call(Session::basis).await?;
            let roster = basis.live.extensions.clone();
            for ExtensionInfo { path, error, .. } in roster.describe() {
                if let Some(error) = error.filter(|_| is_reload) {
                    let message = format!("{} did not load: {error}", path.display());
                    handle.emit(Event::Notice { level: Level::Error, message });
                }
            }
            let is_undecided =
                async { blocking(move || Ok(basis.config().project.undecided.is_some())).await };
            if !(roster.has_hook(HookName::ProjectTrust) && is_undecided.await?) {
                roster.begin().await;
            }
            Ok::<_, Error>(())
        });
    }

    /// Says whether the session has to wait for that. Their last hooks may still use it.
    pub(super) fn end_extensions(&mut self) -> bool {
        let roster = self.live.extensions.clone();
        if let Some(handle) =
            self.me.upgrade().filter(|_| !self.wishes.is_ending && roster.is_in_use())
        {
            self.wishes.is_ending = true;
            tokio::spawn(async move {
                roster.end().await;
                handle.send(|session| session.wishes = Wishes::default());
            });
        }
        self.wishes.is_ending
    }

    pub(super) fn has_extensions_to_end(&self) -> bool {
        self.live.extensions.is_in_use() && !self.wishes.is_ending
    }

    /// Before the choice is recorded. Nothing waits for the hooks.
    pub(super) fn tell_of_model(&mut self, selected: &Selected) -> Result<(), Error> {
        if !self.live.extensions.has_hook(HookName::ModelSelect) {
            return Ok(());
        }
        let context = self.log.context()?;
        let previous_model = context
            .chosen
            .as_ref()
            .or(context.model.as_ref())
            .map(|(provider, id)| format!("{provider}/{id}"));
        let about = ModelHook {
            model: selected.chosen.name(),
            thinking: selected.thinking(),
            previous_model,
            previous_thinking: context.thinking,
        };
        if (about.previous_model.as_ref(), about.previous_thinking)
            != (Some(&about.model), Some(about.thinking))
        {
            let (hooks, change) = (self.live.extensions.hooks(), Change::Model(about));
            tokio::spawn(async move {
                for hook in hooks {
                    hook.after_change(&change).await;
                }
            });
        }
        Ok(())
    }

    fn policy(&self) -> Option<Policy> {
        self.runs.caps.policy.filter(|_| self.runs.is_active())
    }

    /// Takes a message that is to cause no turn, unless the queue is the place for it.
    fn store_unprompted(&mut self, entry: EntryBody, when_idle: WhenIdle) -> Result<bool, Error> {
        match (when_idle, self.runs.is_active(), self.runs.is_in_turns()) {
            (WhenIdle::Run, ..) | (WhenIdle::Hold, false, _) => Ok(false),
            (WhenIdle::Store, _, true) if self.runs.takes_prompts() => Ok(false),
            (_, _, true) => self.hold(entry).map(|()| true),
            (_, _, false) => self.append(vec![entry]).map(|()| true),
        }
    }
}
