//! Ends the span of each run that has one.

use agentd_protocol::RunEnd;
use agentd_runtime::SessionHook;
use async_trait::async_trait;

use crate::session::WeakSession;

pub struct EndRunSpans(pub WeakSession);

#[async_trait]
impl SessionHook for EndRunSpans {
    async fn after_run(&self, end: &RunEnd) {
        let Ok(session) = self.0.get() else { return };
        let tracer = &session.services.tracer;
        if tracer.is_tracing(&end.run_id) {
            let view = session.handle.view().await.ok();
            tracer.run_ended(view.map(|view| view.about.session_id), end);
        }
    }
}
