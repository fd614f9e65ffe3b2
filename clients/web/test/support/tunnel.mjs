// A port on loopback that leads to the daemon's, as an SSH tunnel's does, and that a test can cut.
import { once } from "node:events";
import { createConnection, createServer } from "node:net";

const silence = (socket) => socket.unpipe().pause();

/** Returns the page's URL through the tunnel, with its controls. */
export async function tunnel(t, url) {
  const through = new URL(url);
  const target = { host: through.hostname, port: Number(through.port) };
  const sockets = new Set();
  /** The two ends of each WebSocket. */
  const lines = [];
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    const far = createConnection(target);
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => (near.destroy(), far.destroy()));
    }
    near.pipe(far).pipe(near);
    near.once("data", (request) => `${request}`.startsWith("GET /rpc") && lines.push({ near, far }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  through.port = server.address().port;
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  t.after(() => (cut(), server.close()));
  return {
    url: through.href,
    cut,
    mend: () => (isCut = false),
    /** The open WebSockets stay open, and carry nothing more. */
    stall: () => lines.forEach(({ near, far }) => [near, far].forEach(silence)),
    /** They carry the page's messages, and no more of the daemon's. */
    mute: () => lines.forEach(({ far }) => silence(far)),
  };
}

/** Holds back the page's next request of a method. The result sends it, and waits for the reply. */
export async function holdBack(page, method) {
  const held = await page.evaluateHandle((method) => {
    const { promise, resolve } = Promise.withResolvers();
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (text) {
      const request = JSON.parse(text);
      if (request.method !== method) return send.call(this, text);
      WebSocket.prototype.send = send;
      const release = (answered) => {
        this.addEventListener("message", ({ data }) => {
          if (JSON.parse(data).id === request.id) answered();
        });
        this.send(text);
      };
      resolve(release);
    };
    return { promise };
  }, method);
  return () => held.evaluate(async ({ promise }) => new Promise(await promise));
}

/** Drops the connection once after each of these requests, before its reply. */
export function dropAfter(page, ...methods) {
  return page.evaluate((methods) => {
    const left = new Set(methods);
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (text) {
      send.call(this, text);
      if (left.delete(JSON.parse(text).method)) this.close();
    };
  }, methods);
}

/** The browser logs each attempt to connect that fails. */
export function excuseDrops(faults) {
  const isDrop = /^(WebSocket connection to|Failed to load resource: (net::ERR_|.* 401 ))/;
  const others = faults.filter((fault) => !isDrop.test(fault));
  faults.splice(0, Infinity, ...others);
}
