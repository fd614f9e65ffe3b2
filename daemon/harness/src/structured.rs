//! Holds a run to ending in JSON that fits a schema. It works alike with every model, as it asks
//! in the conversation and leaves the request's prefix as it is.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use agentd_agent::{Carried, Finish, Hook, Run, Stop};
use async_trait::async_trait;
use serde_json::Value;

use crate::{message, schema::Schema};

const CUSTOM_TYPE: &str = "agentd.output";
const MAX_REPAIRS: u32 = 2;

pub struct Structured {
    schema: Arc<Schema>,
    repairs: AtomicU32,
}

impl Structured {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self { schema, repairs: AtomicU32::new(0) }
    }
}

#[async_trait]
impl Hook for Structured {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        let request = format!(
            "When the work is done, reply with one JSON value and nothing else. A program reads it, \
             and it must fit this JSON Schema:\n{}",
            self.schema.0
        );
        Ok(run.host.append(vec![message(CUSTOM_TYPE, request)]).await?)
    }

    /// A follow-up after the answer is not held to the schema.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        if run.tally().output.is_some() {
            return Ok(Finish::Done);
        }
        let parsed = parse(&run.tally().text);
        let checked = async {
            let value = parsed?;
            self.schema.check(&value).await.map(|()| value)
        };
        match checked.await {
            Ok(value) => {
                run.tally().output = Some(value);
                Ok(Finish::Done)
            }
            Err(problem) if self.repairs.fetch_add(1, Relaxed) < MAX_REPAIRS => {
                let request = format!(
                    "That reply does not fit the schema:\n{problem}\nSend the corrected JSON alone."
                );
                run.host.append(vec![message(CUSTOM_TYPE, request)]).await?;
                Ok(Finish::Continue)
            }
            Err(problem) => Err(Stop::failed(format!(
                "after {} tries the answer does not fit the output schema:\n{problem}",
                MAX_REPAIRS + 1
            ))),
        }
    }

    /// No script may take a reply that was not checked for the answer.
    async fn after_run(&self, run: &Run) {
        let mut tally = run.tally();
        if tally.output.is_none() {
            tally.text.clear();
        }
    }

    fn carry(&self, state: &mut Carried) {
        state.put("output", &self.repairs);
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        self.repairs.store(state.get("output")?, Relaxed);
        Ok(())
    }
}

/// The whole reply, or else its one fenced block. Of several, any could be a mere example.
fn parse(reply: &str) -> Result<Value, String> {
    let fenced = || match reply.split("\n```").collect::<Vec<_>>()[..] {
        [block, _] if block.starts_with("```") => block.split_once('\n'),
        [_, block, _] => block.split_once('\n'),
        _ => None,
    };
    serde_json::from_str(reply)
        .or_else(|error| {
            fenced().map_or(Err(error), |(_language, json)| serde_json::from_str(json))
        })
        .map_err(|error| format!("- it is not JSON: {error}"))
}
