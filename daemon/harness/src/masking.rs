//! Keeps secrets out of what a tool's output reaches: the model, frontends, the session file and
//! saved output. It also keeps their placeholders out of files, and both out of what goes to the web.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use agentd_agent::{Effect, Hook, Output, Run, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{BashExecution, Block, ToolCall, subject_of, text::read_text};
use agentd_secrets::{Depth, Secrets, Sources, Watch, placeholder};
use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use serde_json::Value;

const NOTE: &str = "\n[Secrets are masked here. The real values are in place, and programs get them. Never write a mask back.]";
const MAX_FILE_BYTES: u64 = 16 << 20;

/// For one run, or one request.
#[derive(Clone)]
pub struct Masking {
    /// It knows a secret file's values once [`Self::learn`] has run.
    pub secrets: Secrets,
    watch: Arc<Watch>,
    sources: Arc<Sources>,
    has_searched: Arc<AtomicBool>,
}

impl Masking {
    pub fn new(secrets: Secrets, watch: Arc<Watch>, sources: Sources) -> Self {
        let secrets = secrets.with_watch(watch.clone());
        Self { secrets, watch, sources: Arc::new(sources), has_searched: Arc::default() }
    }

    /// Reads the secret files that have changed, and those that `texts` name. The first time, it
    /// searches the whole project for them. It blocks.
    pub fn learn(&self, texts: &[&str]) -> &Secrets {
        let has_searched = self.has_searched.swap(true, Ordering::Relaxed);
        self.watch.refresh(
            &self.sources,
            if has_searched { Depth::Near } else { Depth::Whole },
            texts,
        );
        &self.secrets
    }

    /// The same with no search, for what follows a prompt, since masking the prompt has searched.
    pub fn learn_nearby(&self, texts: &[&str]) -> &Secrets {
        self.watch.refresh(&self.sources, Depth::Near, texts);
        &self.secrets
    }

    /// For a command that the user ran, which passes no hook.
    pub async fn mask_execution(&self, execution: &mut BashExecution) {
        let saved = execution.full_output_path.clone().map(Into::into);
        self.mask_all(vec![&mut execution.command, &mut execution.output], saved).await;
    }

    /// For what a person writes to the model outside a prompt.
    pub async fn mask_text(&self, text: &mut String) {
        self.mask_all(vec![text], None).await;
    }

    /// Off the runtime's threads, with the file that has all of the output. Returns how many each
    /// text had. Should that go wrong, the texts are left empty.
    pub(crate) async fn mask_all(
        &self,
        mut texts: Vec<&mut String>,
        saved: Option<PathBuf>,
    ) -> Vec<usize> {
        let masking = self.clone();
        let mut taken: Vec<_> = texts.iter_mut().map(|text| std::mem::take(*text)).collect();
        let work = move || {
            let secrets = masking.learn(&taken.iter().map(String::as_str).collect::<Vec<_>>());
            if let Some(path) = saved {
                secrets.mask_file(&path);
            }
            let counts = taken.iter_mut().map(|text| secrets.mask(text)).collect();
            Ok((taken, counts))
        };
        let (masked, counts) = blocking(work).await.unwrap_or_default();
        for (place, text) in texts.into_iter().zip(masked) {
            *place = text;
        }
        counts
    }

    /// For a call that sends its arguments to the web. A mask is never turned back into its secret.
    async fn judge_outgoing(&self, call: &ToolCall) -> Verdict {
        let masking = self.clone();
        let mut arguments = Value::Object(call.arguments.clone());
        let look = move || {
            let secrets = masking.learn(&[]);
            for text in texts_in(&mut arguments) {
                let decoded = percent_decode_str(text).decode_utf8_lossy();
                // Base64 is found only where it starts, and a slash is one of its digits.
                let spellings = [
                    text.clone(),
                    decoded.replace('/', " "),
                    decoded.replace('+', " "),
                    decoded.to_string(),
                ];
                if decoded.contains(placeholder::PLAIN)
                    || placeholder::named_in(&decoded).next().is_some()
                {
                    return Ok(Some("a mask, which only stands in for a secret"));
                }
                if spellings.iter().any(|spelling| secrets.is_in(spelling)) {
                    return Ok(Some("a secret"));
                }
            }
            Ok(None)
        };
        match blocking(look).await {
            Ok(None) => Verdict::Allow,
            Ok(Some(what)) => Verdict::Deny(format!(
                "This call was denied: it holds {what}. No secret is sent to the web, so leave it out."
            )),
            Err(error) => Verdict::Deny(error.message),
        }
    }

    /// The placeholder that a call would write where there is none now. `written` is its new text.
    fn placeholder_written(&self, written: &str, file: Option<&Path>) -> Option<String> {
        let present =
            file.and_then(|file| read_text(file, MAX_FILE_BYTES).ok()).map(|(text, _)| text);
        let present = present.unwrap_or_default();
        let is_new = |mask: &&str| !present.contains(mask);
        // The plain one is ordinary text too, so it counts only where it could hide something.
        let plain = Some(placeholder::PLAIN)
            .filter(|mask| written.contains(mask) && self.secrets.is_in(&present));
        placeholder::named_in(written).chain(plain).find(is_new).map(Into::into)
    }
}

#[async_trait]
impl Hook for Masking {
    /// A command may move or remove a secret file, so its values are learnt first.
    async fn before_tool(&self, _: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        if tool.destination(&call.arguments).is_some() {
            return self.judge_outgoing(call).await;
        }
        let masking = self.clone();
        let subject = subject_of(&call.arguments).unwrap_or_default().to_owned();
        let mut written = String::new();
        if matches!(tool.effect(), Effect::Writes | Effect::Runs | Effect::Starts) {
            let mut arguments = Value::Object(call.arguments.clone());
            written = texts_in(&mut arguments).into_iter().map(|text| &**text).collect();
        }
        let files = tool.files(&call.arguments);
        let writes = tool.file_writes(&call.arguments);
        let look = move || {
            let named = writes.iter().map(|write| write.named.as_str());
            masking.learn(&named.chain([subject.as_str()]).collect::<Vec<_>>());
            if !written.contains(placeholder::PLAIN.trim_end_matches(']')) {
                return Ok(None);
            }
            if !writes.is_empty() {
                return Ok(writes.iter().find_map(|write| {
                    masking.placeholder_written(&write.text, Some(&write.real))
                }));
            }
            if !files.is_empty() {
                return Ok(files
                    .iter()
                    .find_map(|file| masking.placeholder_written(&written, Some(file))));
            }
            let words = subject.split(|it: char| it.is_whitespace() || "<>'\";|&(),".contains(it));
            let named = words.map(|word| masking.sources.cwd.join(word)).filter(|it| it.is_file());
            let mut files = [None].into_iter().chain(named.map(Some));
            Ok(files.find_map(|file| masking.placeholder_written(&written, file.as_deref())))
        };
        match blocking(look).await {
            Ok(None) => Verdict::Allow,
            Ok(Some(mask)) => Verdict::Deny(format!(
                "This call was denied: {mask} only stands in for a secret, and must not take its place. \
                 Leave the secret as it is and edit around it, have a program copy it, or ask the user to put it in."
            )),
            Err(error) => Verdict::Deny(error.message),
        }
    }

    fn before_output(&self, text: &mut String) {
        self.secrets.mask_piece(text);
    }

    async fn after_tool(&self, _: &Run, _: &ToolCall, output: &mut Output) {
        let saved = output.details.as_ref().and_then(|details| details["fullOutputPath"].as_str());
        let saved = saved.map(Into::into);
        let (shown, details) = texts_of(output);
        let length = shown.len();
        let counts = self.mask_all(shown.into_iter().chain(details).collect(), saved).await;
        if counts.iter().take(length).any(|&count| count > 0) {
            output.append(NOTE);
        }
    }
}

/// Masks an output with what is known already.
pub fn mask_output(secrets: &Secrets, output: &mut Output) {
    let (shown, details) = texts_of(output);
    for text in shown.into_iter().chain(details) {
        secrets.mask(text);
    }
}

/// Those that the model is shown, and the others.
fn texts_of(output: &mut Output) -> (Vec<&mut String>, Vec<&mut String>) {
    let shown = output.content.iter_mut().filter_map(|block| match block {
        Block::Text { text, .. } => Some(text),
        _ => None,
    });
    (shown.collect(), output.details.as_mut().map(texts_in).unwrap_or_default())
}

fn texts_in(value: &mut Value) -> Vec<&mut String> {
    let mut texts = Vec::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values_mut()),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    texts
}
