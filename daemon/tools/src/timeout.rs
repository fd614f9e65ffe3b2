//! A command's `timeout`. It is in seconds, and many models are used to milliseconds.

use agentd_agent::Output;
use agentd_protocol::Object;
use serde::{Deserializer, de::Error};
use serde_json::Value;

use crate::arguments;

pub(crate) const DEFAULT_SECONDS: f64 = 600.0;
pub(crate) const MAX_SECONDS: f64 = 86_400.0;
const HOUR_SECONDS: f64 = 3600.0;
/// In prepared arguments, the milliseconds that `timeout` was worked out from.
const GIVEN: &str = "timeoutGivenAs";

/// Wraps the `prepare` of a tool that the model calls, so that its `timeout` is in seconds.
pub(crate) fn prepare(
    mut given: Object,
    prepare_rest: impl FnOnce(Object) -> Result<Object, String>,
) -> Result<Object, String> {
    arguments::rename("", ["timeout", "timeoutMs"], &mut given)?;
    let number = |name: &str, value: Option<Value>| {
        arguments::number(value.unwrap_or_default()).map_err(|error| format!("{name}: {error}"))
    };
    let timeout = number("timeout", given.get("timeout").cloned())?;
    let named = number("timeoutMs", given.shift_remove("timeoutMs"))?;
    // Arguments that an extension has changed are prepared a second time.
    let earlier = number(GIVEN, given.shift_remove(GIVEN))?;
    let milliseconds = match (timeout, named) {
        (Some(seconds), Some(named)) if seconds != named / 1000.0 => {
            return Err("timeout: it is given twice. Give only `timeout`, in seconds.".into());
        }
        (_, Some(named)) => Some(named),
        (Some(seconds), None) if earlier.is_some_and(|it| it / 1000.0 == seconds) => earlier,
        (timeout, None) => timeout.filter(|&number| is_milliseconds(number)),
    };
    let Some(milliseconds) = milliseconds else { return prepare_rest(given) };
    given.insert("timeout".into(), (milliseconds / 1000.0).into());
    let mut prepared = prepare_rest(given)?;
    prepared.insert(GIVEN.into(), milliseconds.into());
    Ok(prepared)
}

/// Says so at the end of a result, if the timeout was not taken as it stood.
pub(crate) fn remark(prepared: &Object, output: &mut Output) {
    if let Some(given) = prepared.get(GIVEN).and_then(Value::as_f64) {
        output.append(&format!(
            "\n[The timeout {given} was taken as milliseconds: {} s. Give `timeout` in seconds.]",
            given / 1000.0
        ));
    }
}

/// For `deserialize_with`.
pub(crate) fn seconds<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    match arguments::number(value)? {
        Some(seconds) if seconds <= 0.0 || seconds > MAX_SECONDS => {
            Err(Error::custom(format!("must be seconds, above 0 and at most {MAX_SECONDS}")))
        }
        seconds => Ok(seconds),
    }
}

/// Whoever means more than an hour counts in hours or minutes, and not in thousands of seconds.
fn is_milliseconds(number: f64) -> bool {
    let is_round = number % 1000.0 == 0.0 && number % HOUR_SECONDS != 0.0;
    number > MAX_SECONDS || number > HOUR_SECONDS && is_round
}
