// A scripted model on loopback that streams OpenAI Chat Completions, and can pause in mid-reply.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** A piece of a reply that calls a tool. */
export const toolCall = (name, args = {}) => ({ name, arguments: JSON.stringify(args) });

/** A piece of a reply that is reasoning. */
export const thinking = (text) => ({ thinking: text });

/** A piece of a reply that reports its tokens. `cached` is a part of `input`. */
export const usage = (input, cached, output) => ({
  usage: {
    prompt_tokens: input,
    completion_tokens: output,
    prompt_tokens_details: { cached_tokens: cached },
  },
});

/** In place of a reply, an HTTP error. */
export const failure = (status, message) => ({ status, message });

/** A piece of a reply at which the stream waits for `open()`. */
export function gate() {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(promise, { open: () => resolve() });
}

/**
 * Each reply of `script` is a piece or a list of them: text, or one of the above. More may be
 * pushed later. `requests` collects the bodies that the model is sent.
 */
export async function startModel(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    const reply = body && script[requests.push(body) - 1];
    // A 400 is not retried, so a run that outlasts its script fails at once.
    if (reply === undefined) return response.writeHead(400).end("the script has no replies left");
    if (reply.status) return response.writeHead(reply.status).end(reply.message);
    await stream([reply].flat(), requests.length, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    script,
    requests,
    baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
}

async function stream(pieces, serial, response) {
  const send = (delta, reason = null) => {
    const choices = [{ index: 0, delta, finish_reason: reason }];
    response.write(`data: ${JSON.stringify({ choices })}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  let index = 0;
  for (const piece of pieces) {
    if (piece instanceof Promise) {
      await piece;
    } else if (typeof piece === "string") {
      send({ content: piece });
    } else if (piece.thinking) {
      send({ reasoning_content: piece.thinking });
    } else if (piece.usage) {
      response.write(`data: ${JSON.stringify({ choices: [], usage: piece.usage })}\n\n`);
    } else {
      const id = `call_${serial}_${index}`;
      send({ tool_calls: [{ index: index++, id, type: "function", function: piece }] });
    }
  }
  send({}, index > 0 ? "tool_calls" : "stop");
  response.end("data: [DONE]\n\n");
}
