//! Runs the first argument as a prompt in this folder, and refuses whatever needs permission.

use agentd_client::{Client, Incoming, protocol::method::*, protocol::*};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::shared().await?;
    client.initialize(InitializeParams::default()).await?;
    client.on::<DialogAsk, _>(async |dialog| Ok(dialog.question.answer_by(Policy::Deny)));
    let create = CreateParams { cwd: ".".into(), ..Default::default() };
    let id = client.call::<SessionCreate>(&create).await?.session_id;
    let attach = AttachParams { session_id: id.clone(), dialogs: true, ..Default::default() };
    client.attach(attach).await?;
    let text = std::env::args().nth(1).ok_or("give a prompt")?;
    let prompt = PromptParams { session_id: id.clone(), text, ..Default::default() };
    let prompt_id = client.call::<SessionPrompt>(&prompt).await?.prompt_id;
    client.wait(WaitParams { session_id: id, prompt_id });
    while let Some(incoming) = client.next().await {
        match incoming {
            Incoming::Event(SessionEvent { event: Event::TextDelta { text }, .. }) => {
                print!("{text}")
            }
            Incoming::PromptEnded(_, end) => {
                return end?.error.map_or(Ok(()), |error| Err(error.into()));
            }
            _ => {}
        }
    }
    Err("the daemon is gone".into())
}
