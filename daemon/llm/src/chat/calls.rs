//! Sorts the fragments of a reply's tool calls into whole calls, however a server addresses them.

use agentd_protocol::{Event, Object, ToolCall};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{EXTRA_CONTENT, chunk::Fragment};
use crate::{
    Failure,
    draft::{MAX_CALLS, too_many_calls, whole_call},
};

#[derive(Default)]
pub(super) struct Calls(Vec<Open>);

#[derive(Default)]
struct Open {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Object,
}

impl Calls {
    /// Returns the delta to announce, if the fragment held anything.
    pub fn take(&mut self, fragment: Fragment) -> Result<Option<Event>, Failure> {
        let at = self.address(&fragment);
        let Fragment { index, id, function, extra_content } = fragment;
        let text = match function.arguments {
            Value::Null => String::new(),
            Value::String(text) => text,
            whole => whole.to_string(),
        };
        let only_adds_extra = extra_content.is_some() && at < self.0.len();
        if id.is_empty() && function.name.is_empty() && text.is_empty() && !only_adds_extra {
            return Ok(None);
        }
        if at == MAX_CALLS {
            return Err(too_many_calls());
        }
        if at == self.0.len() {
            self.0.push(Open { index, ..Open::default() });
        }
        let call = &mut self.0[at];
        if call.id.is_empty() {
            call.id = id;
        }
        let is_named_now = call.name.is_empty() && !function.name.is_empty();
        if is_named_now {
            call.name = function.name;
        }
        call.arguments.push_str(&text);
        if let Some(extra_content) = extra_content {
            call.extra_content = extra_content;
        }
        let is_news = is_named_now || !text.is_empty();
        Ok(is_news.then(|| Event::ToolCallDelta {
            index: at,
            call_id: call.id.clone(),
            name: call.name.clone(),
            text,
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> Vec<ToolCall> {
        let mut ids = Vec::new();
        let whole = |open: Open| {
            let mut call = whole_call(open.id, open.name, open.arguments, &mut ids);
            if !open.extra_content.is_empty() {
                call.other.insert(EXTRA_CONTENT.into(), open.extra_content.into());
            }
            call
        };
        self.0.into_iter().map(whole).collect()
    }

    /// The call that a fragment belongs to, or the number of calls if it starts one.
    fn address(&self, fragment: &Fragment) -> usize {
        let Fragment { index, id, function, .. } = fragment;
        let at_index = |call: &Open| index.is_none() || call.index == *index;
        let same_id =
            self.0.iter().rposition(|call| !id.is_empty() && call.id == *id && at_index(call));
        let Some(at) = same_id.or_else(|| self.0.iter().rposition(at_index)) else {
            return self.0.len();
        };
        // Some servers put every call at index 0, and others change the id on every fragment.
        let open = &self.0[at];
        let is_named = !function.name.is_empty() && !open.name.is_empty();
        let starts_anew = is_named
            && match open.arguments.trim() {
                "" => {
                    same_id.is_none()
                        && !id.is_empty()
                        && (index.is_none() || open.name != function.name)
                }
                json => {
                    let is_new = same_id.is_none() && !id.is_empty();
                    let opens_object =
                        function.arguments.as_str().is_some_and(|t| t.starts_with('{'));
                    (is_new || opens_object || function.arguments.is_object())
                        && json.ends_with('}')
                        && serde_json::from_str::<IgnoredAny>(json).is_ok()
                }
            };
        if starts_anew { self.0.len() } else { at }
    }
}
