// The entry for every platform. Nothing that it imports may need Node.
import { Client } from "./client.js";
import { AgentdError } from "./error.js";
import type { ConnectionOptions } from "./link.js";
import { dialWebSocket, type WebSocketClass } from "./websocket.js";

export type { AttachOptions, Update } from "./attachment.js";
export type { DialogCallback, Tool } from "./callbacks.js";
export type { Client, Watcher } from "./client.js";
export type { InboxWatcher } from "./inbox.js";
export { AgentdError, type ErrorData, type ErrorKind } from "./error.js";
export type { ConnectionOptions, ConnectionState } from "./link.js";
export type * from "./protocol.js";
export { ERROR_CODES, PROTOCOL_VERSION } from "./protocol.js";
export type { PromptOptions, Session } from "./session.js";

export interface WebSocketOptions extends ConnectionOptions {
  /** In place of the global one, which Node has only from version 22 on. */
  WebSocket?: WebSocketClass;
}

/** Connects to a URL such as `ws://127.0.0.1:PORT/rpc?token=T`. It sends no folder or environment. */
export async function connectWebSocket(
  url: string | URL,
  options: WebSocketOptions = {},
): Promise<Client> {
  const WebSocket = options.WebSocket ?? globalThis.WebSocket;
  if (!WebSocket) {
    throw new AgentdError("config", "this platform has no WebSocket; pass one in the options");
  }
  return Client.over(dialWebSocket(new URL(url), WebSocket), {}, options);
}
