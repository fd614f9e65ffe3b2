// Pi's RpcClient starts a script with Node, so this one stands in for Pi's.
import { spawn } from "node:child_process";

const agent = spawn("agentd", process.argv.slice(2), { stdio: "inherit" });
process.on("SIGTERM", () => agent.kill());
agent.on("exit", (code) => process.exit(code ?? 1));
