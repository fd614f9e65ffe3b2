// Bundles the host into dist/host.mjs, which the daemon embeds. With --check, fails if that is stale.
import { build } from "esbuild";
import { readFileSync } from "node:fs";
import { join } from "node:path";

const isCheck = process.argv.includes("--check");
const { outputFiles } = await build({
  absWorkingDir: join(import.meta.dirname, ".."),
  entryPoints: ["src/main.ts"],
  outfile: "dist/host.mjs",
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node22.19",
  banner: { js: "// Generated from clients/pi-host/src by `npm run build`." },
  write: !isCheck,
});

if (isCheck && readFileSync(outputFiles[0].path, "utf8") !== outputFiles[0].text) {
  console.error("clients/pi-host/dist/host.mjs is stale; run `npm run build` and commit it");
  process.exit(1);
}
