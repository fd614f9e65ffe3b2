//! The prompts that wait during a run, and the entries that carry them through a crash.
//!
//! The queue changes only by applying an entry that is already stored, so memory and file agree.

use agentd_protocol::{
    Block, Content, Delivery, EntryBody, Error, ErrorKind, Message, Object, QueuedPrompt, Sender,
    UserMessage, json::to_value, now_ms,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u32 = 1;
const MAX_PROMPTS: usize = 100;
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Queue(Vec<QueuedPrompt>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Change {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    add: Option<QueuedPrompt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
}

impl Queue {
    pub const CUSTOM_TYPE: &str = "agentd.queue";

    pub fn has(&self, id: &str) -> bool {
        self.0.iter().any(|prompt| prompt.id == id)
    }

    pub fn prompts(&self) -> &[QueuedPrompt] {
        &self.0
    }

    /// Takes in the `data` of a stored entry of [`Self::CUSTOM_TYPE`].
    pub fn apply(&mut self, data: &Value) {
        let change = Change::deserialize(data).unwrap_or_default();
        self.0.retain(|prompt| !change.remove.contains(&prompt.id));
        self.0.extend(change.add);
    }

    pub fn adding(&self, prompt: QueuedPrompt) -> Result<EntryBody, Error> {
        let size =
            |p: &QueuedPrompt| p.text.len() + p.images.iter().map(|i| i.data.len()).sum::<usize>();
        if self.0.len() >= MAX_PROMPTS
            || self.0.iter().chain([&prompt]).map(size).sum::<usize>() > MAX_BYTES
        {
            let limit = format!("{MAX_PROMPTS} prompts or {} MiB", MAX_BYTES >> 20);
            let problem = format!("the queue is full ({limit}); wait for the run, or clear it");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        Ok(Change { add: Some(prompt), ..Change::default() }.into_entry())
    }

    /// The prompts that are due at a point of delivery: the first of them, or `all`.
    /// Steering goes ahead of follow-ups.
    pub fn due(&self, point: Delivery, all: impl Fn(Delivery) -> bool) -> Vec<&QueuedPrompt> {
        let steering = self.0.iter().any(|prompt| prompt.delivery == Delivery::Steer);
        let kind = if steering { Delivery::Steer } else { point };
        let count = if all(kind) { usize::MAX } else { 1 };
        self.0.iter().filter(|prompt| prompt.delivery == kind).take(count).collect()
    }

    /// The messages go first: a write that is cut short may repeat a prompt, but not lose one.
    pub fn delivering(prompts: Vec<&QueuedPrompt>) -> Vec<EntryBody> {
        let messages = prompts.iter().map(|&prompt| Self::message(prompt.clone()));
        messages.chain(Self::removing(prompts.iter().copied())).collect()
    }

    pub fn removing<'a>(prompts: impl IntoIterator<Item = &'a QueuedPrompt>) -> Option<EntryBody> {
        let remove: Vec<_> = prompts.into_iter().map(|prompt| prompt.id.clone()).collect();
        (!remove.is_empty()).then(|| Change { remove, ..Change::default() }.into_entry())
    }

    pub fn message(
        QueuedPrompt { id, text, images, command, sender, .. }: QueuedPrompt,
    ) -> EntryBody {
        let text = (!text.is_empty()).then(|| Block::text(text));
        let content =
            Content::Blocks(text.into_iter().chain(images.into_iter().map(Block::Image)).collect());
        match sender.unwrap_or_default() {
            Sender { custom_type: Some(custom_type), hidden, details } => {
                EntryBody::CustomMessage { custom_type, content, display: !hidden, details }
            }
            Sender { .. } => Message::User(UserMessage {
                content,
                command,
                prompt_id: Some(id),
                timestamp: now_ms(),
                other: Object::new(),
            })
            .into(),
        }
    }
}

impl Change {
    fn into_entry(self) -> EntryBody {
        let data = Some(to_value(&Self { version: VERSION, ..self }));
        EntryBody::Custom { custom_type: Queue::CUSTOM_TYPE.into(), data }
    }
}

#[cfg(test)]
mod tests {
    use Delivery::{FollowUp, Steer};

    use super::*;

    fn prompt(id: &str, delivery: Delivery) -> QueuedPrompt {
        QueuedPrompt {
            id: id.into(),
            delivery,
            text: format!("text of {id}"),
            command: None,
            images: Vec::new(),
            sender: None,
        }
    }

    fn store(queue: &mut Queue, entry: EntryBody) {
        let EntryBody::Custom { data: Some(data), .. } = entry else { panic!("no queue entry") };
        queue.apply(&data);
    }

    fn queue_of(prompts: impl IntoIterator<Item = QueuedPrompt>) -> Queue {
        let mut queue = Queue::default();
        for prompt in prompts {
            let entry = queue.adding(prompt).unwrap();
            store(&mut queue, entry);
        }
        queue
    }

    fn ids<'a>(prompts: impl IntoIterator<Item = &'a QueuedPrompt>) -> Vec<&'a str> {
        prompts.into_iter().map(|prompt| prompt.id.as_str()).collect()
    }

    #[test]
    fn it_changes_only_when_an_entry_is_applied() {
        let mut queue = queue_of([prompt("a", FollowUp), prompt("b", Steer)]);
        let removal = Queue::removing(&queue.prompts()[..1]).unwrap();
        queue.adding(prompt("c", Steer)).unwrap();
        assert_eq!(ids(queue.prompts()), ["a", "b"]);
        store(&mut queue, removal);
        assert_eq!(queue.prompts(), [prompt("b", Steer)]);
        queue.apply(&serde_json::json!({ "remove": 7 }));
        assert_eq!(queue.prompts(), [prompt("b", Steer)]);
    }

    #[test]
    fn steering_goes_first_and_a_follow_up_only_at_the_end() {
        let mixed = queue_of([prompt("a", FollowUp), prompt("b", Steer), prompt("c", Steer)]);
        for point in [Steer, FollowUp] {
            assert_eq!(ids(mixed.due(point, |_| false)), ["b"]);
            assert_eq!(ids(mixed.due(point, |kind| kind == Steer)), ["b", "c"]);
        }
        let follow_ups = queue_of([prompt("a", FollowUp), prompt("b", FollowUp)]);
        assert_eq!(ids(follow_ups.due(Steer, |_| true)), [""; 0]);
        assert_eq!(ids(follow_ups.due(FollowUp, |kind| kind == Steer)), ["a"]);
        assert_eq!(ids(follow_ups.due(FollowUp, |_| true)), ["a", "b"]);
    }

    #[test]
    fn it_is_full_at_its_count_or_its_size() {
        let many = queue_of((0..MAX_PROMPTS).map(|id| prompt(&id.to_string(), FollowUp)));
        assert!(many.adding(prompt("more", Steer)).unwrap_err().is(ErrorKind::Limit));

        let sized = |bytes| QueuedPrompt { text: "x".repeat(bytes), ..prompt("big", FollowUp) };
        let large = Queue(vec![sized(MAX_BYTES - 1)]);
        assert!(large.adding(sized(1)).is_ok());
        assert!(large.adding(sized(2)).unwrap_err().is(ErrorKind::Limit));
    }

    #[test]
    fn a_delivery_stores_the_message_with_its_id_before_the_removal() {
        let mut queue = queue_of([prompt("a", FollowUp)]);
        let [message, removal] =
            Queue::delivering(queue.due(FollowUp, |_| false)).try_into().unwrap();
        let message = to_value(&message)["message"].take();
        assert_eq!(
            (&message["promptId"], &message["content"][0]["text"]),
            (&"a".into(), &"text of a".into())
        );
        store(&mut queue, removal);
        assert!(!queue.has("a"));
    }
}
