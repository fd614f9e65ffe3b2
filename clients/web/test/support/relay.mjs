#!/usr/bin/env node
// An extension whose command `/relay {method, params}` makes that request of the daemon.
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, error } = JSON.parse(line);
  if (method === "extension/start") send({ id, result: { commands: [{ name: "relay" }] } });
  // The request takes the command's id, so its reply says which command to answer.
  else if (method === "command/run") send({ id, ...JSON.parse(params.arguments) });
  else if (!method) send(error ? { id, error } : { id, result: {} });
}
