// Bundles the page into dist/, which the daemon embeds. With --check, fails if dist/ is stale.
import { build } from "esbuild";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const root = join(import.meta.dirname, "..");
const read = (...path) => readFileSync(join(root, ...path), "utf8");

const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  // Lines of a bounded length keep `git grep` and editors usable.
  lineLimit: 2000,
  legalComments: "none",
  metafile: true,
  write: false,
});

const files = Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]));
files["app.js"] += notices(Object.keys(metafile.inputs));
files["index.html"] = read("src/index.html");

if (process.argv.includes("--check")) {
  const stale = Object.keys(files).filter((name) => read("dist", name) !== files[name]);
  if (stale.length > 0) {
    console.error(
      `clients/web/dist has a stale ${stale.join(", ")}; run \`npm run build\` and commit it`,
    );
    process.exit(1);
  }
} else {
  mkdirSync(join(root, "dist"), { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, "dist", name), text);
}

/** The licence of each package that has a file in the bundle. */
function notices(inputs) {
  const folders = inputs.flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const texts = [...new Set(folders)].sort().map((folder) => {
    const { name, version } = JSON.parse(read(folder, "package.json"));
    return `${name} ${version}\n\n${read(folder, "LICENSE").replaceAll("\r", "").trim()}`;
  });
  return `/*! This file includes these libraries.\n\n${texts.join("\n\n----\n\n")}\n*/\n`;
}
