// Servers made with MCP's TypeScript SDK. The arguments are the folder it is installed in, a kind and two ports.
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [folder, kind, port, loginPort] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const { z } = require("zod");
const say = (text) => ({ content: [{ type: "text", text }] });

/** It speaks only revision 2026-07-28. */
function stateless() {
  const { McpServer, inputRequired, acceptedContent } = require("@modelcontextprotocol/server");
  const server = new McpServer({ name: "stateless", version: "1" });
  const sum = { inputSchema: z.object({ numbers: z.array(z.number()) }) };
  server.registerTool("sum", sum, ({ numbers }) => say(`${numbers.reduce((a, b) => a + b)}`));
  server.registerTool("greet", { inputSchema: z.object({}) }, (_, { mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "who");
    if (answer) return say(`Hello, ${answer.name}`);
    const form = {
      message: "Who?",
      requestedSchema: z.object({ name: z.string() }),
    };
    return inputRequired({
      inputRequests: { who: inputRequired.elicit(form) },
    });
  });
  return server;
}

/** With the SDK's own authorization server, which agrees to every login. */
function guarded() {
  const from = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
  const { DemoInMemoryAuthProvider } = from("examples/server/demoInMemoryOAuthProvider");
  const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = from("server/auth/router");
  const resource = new URL(`http://127.0.0.1:${port}/mcp`);
  const provider = new DemoInMemoryAuthProvider((asked) => asked?.href === resource.href);
  const issuerUrl = new URL(`http://127.0.0.1:${loginPort}`);
  const express = require("express");
  const app = express().use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl: resource }));
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resource);
  const { requireBearerAuth } = from("server/auth/middleware/bearerAuth");
  const guard = requireBearerAuth({ verifier: provider, resourceMetadataUrl });
  app.all("/mcp", guard, express.json(), async (request, response) => {
    const server = new (from("server/mcp").McpServer)({
      name: "guarded",
      version: "1",
    });
    server.registerTool("secret", {}, () => say("let in"));
    const transport = new (from("server/streamableHttp").StreamableHTTPServerTransport)({});
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  createServer(app).listen(Number(loginPort), "127.0.0.1");
  return app;
}

if (kind === "stdio") {
  require("@modelcontextprotocol/server/stdio").serveStdio(stateless, {
    legacy: "reject",
  });
} else if (kind === "stateless") {
  const { createMcpHandler } = require("@modelcontextprotocol/server");
  const { toNodeHandler } = require("@modelcontextprotocol/node");
  const handler = toNodeHandler(createMcpHandler(stateless, { legacy: "reject" }));
  createServer(handler).listen(Number(port), "127.0.0.1", () => console.log("ready"));
} else {
  createServer(guarded()).listen(Number(port), "127.0.0.1", () => console.log("ready"));
}
