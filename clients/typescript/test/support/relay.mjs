// Relays to a daemon's socket, whose connections a test can cut and refuse.
import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import { WebSocketServer } from "ws";

/** Listens on a socket beside the daemon's. `connect` gives a client that goes through it. */
export async function socketRelay(t, daemon) {
  const path = `${daemon.socket}.relay`;
  const relay = await relayTo(t, daemon);
  const server = createServer((near) => {
    const far = relay.admit(() => near.destroy());
    near.on("error", () => {}).on("close", () => far?.destroy());
    if (far) near.pipe(far).pipe(near);
  });
  await once(server.listen(path), "listening");
  t.after(() => server.close());
  const env = { ...daemon.env, AGENTD_SOCKET: path };
  return { ...relay, connect: (options) => daemon.connect({ ...options, env, start: false }) };
}

/** Listens on loopback at `url`. `received` collects the messages from its clients. */
export async function webSocketRelay(t, daemon) {
  const relay = await relayTo(t, daemon);
  const received = [];
  const server = new WebSocketServer({
    host: "127.0.0.1",
    port: 0,
    verifyClient: ({ req }) => req.url === "/rpc?token=secret",
  });
  server.on("connection", (near) => {
    const far = relay.admit(() => near.terminate());
    near.on("error", () => {}).on("close", () => far?.destroy());
    near.on("message", (message, isBinary) => {
      if (isBinary) return near.terminate();
      received.push(JSON.parse(message));
      far?.write(`${message}\n`);
    });
    let rest = "";
    far?.setEncoding("utf8").on("data", (chunk) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const line of lines) near.send(line);
    });
  });
  await once(server, "listening");
  t.after(() => server.close());
  return { ...relay, received, url: `ws://127.0.0.1:${server.address().port}/rpc?token=secret` };
}

async function relayTo(t, daemon) {
  await daemon.start();
  const open = new Set();
  let [isCut, onRefused] = [false, undefined];
  const cut = (callback) => {
    [isCut, onRefused] = [true, callback];
    for (const far of open) far.destroy();
  };
  t.after(() => cut());
  return {
    /** Drops every connection, and refuses new ones until `mend`. It may be told of each. */
    cut,
    mend: () => (isCut = false),
    admit(hangUp) {
      if (isCut) return void (hangUp(), onRefused?.());
      const far = createConnection(daemon.socket);
      open.add(far);
      return far.on("error", () => {}).on("close", () => (open.delete(far), hangUp()));
    },
  };
}
