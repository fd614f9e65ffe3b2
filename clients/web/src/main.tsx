// The entry: draws the page, connects, and starts what follows the daemon and the keyboard.
import { render } from "preact";
import { connect } from "./state/connection";
import { followInbox } from "./state/inbox";
import { followJobs } from "./state/jobs";
import { forgetOutdatedLandings } from "./state/landing";
import { followRoute } from "./state/open";
import { followSessions } from "./state/sessions";
import { App } from "./views/app";
import { listenForKeys } from "./views/commands";

render(<App />, document.body);
listenForKeys();
forgetOutdatedLandings();
void connect().then(() => {
  followRoute();
  return Promise.all([followSessions(), followInbox(), followJobs()]);
});
