// The WebSocket transport: one message to a text frame.
import { AgentdError } from "./error.js";
import type { Dial } from "./peer.js";

/** The part of the standard `WebSocket` that is used. */
export type WebSocketClass = new (url: string) => {
  readonly readyState: number;
  send(message: string): void;
  close(): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
};

const CLOSING = 2;

export function dialWebSocket(url: URL, WebSocket: WebSocketClass): Dial {
  return (receiver) => {
    const socket = new WebSocket(url.href);
    let unsent: string[] | undefined = [];
    const end = () => {
      // The rest of the URL may hold a token.
      const problem = unsent
        ? `cannot connect to ${url.host}; check that the daemon runs, and the URL`
        : `the connection to ${url.host} dropped; a call under way may or may not have taken effect`;
      receiver.closed(new AgentdError("closed", problem));
    };
    socket.addEventListener("open", () => {
      for (const message of unsent ?? []) socket.send(message);
      unsent = undefined;
    });
    socket.addEventListener("message", ({ data }) => receiver.message(String(data)));
    socket.addEventListener("error", () => queueMicrotask(end));
    socket.addEventListener("close", () => queueMicrotask(end));
    const send = (message: string) => {
      // A browser logs an error for a send to a socket that is closing. The call fails at the close.
      if (socket.readyState >= CLOSING) return;
      if (unsent) unsent.push(message);
      else socket.send(message);
    };
    return { send, close: () => Promise.resolve(socket.close()) };
  };
}
