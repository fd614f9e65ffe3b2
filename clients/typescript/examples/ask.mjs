// Runs the first argument as a prompt in this folder, and refuses whatever needs permission.
import { connect } from "agentd-client/node";

const client = await connect();
const onDialog = () => ({ cancelled: true, automatic: true });
const session = await client.create({ cwd: "." }, { onDialog });
const call = () => new Date().toJSON();
await session.register([{ name: "clock", description: "Tells the time.", readOnly: true, call }]);
await session.prompt(process.argv[2]);
for await (const event of session.events()) {
  if (event.type === "text_delta") process.stdout.write(event.text);
  if (event.type === "run_end" && event.error) throw new Error(event.error);
  if (event.type === "run_end") await client.close();
}
