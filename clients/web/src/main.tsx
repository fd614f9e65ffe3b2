// The entry: draws the page, connects, and starts what follows the daemon and the keyboard.
import { render } from "preact";
import { connect } from "./state/connection";
import { identify } from "./state/device";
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
void identify().then(async (mayConnect) => {
  if (!mayConnect) return;
  await connect();
  followRoute();
  await Promise.all([followSessions(), followInbox(), followJobs()]);
});
