// Finds Pi's npm packages. Each is imported only when something needs it, as some take a second.
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

interface Jiti {
  import(path: string, options: { default: true }): Promise<unknown>;
  esmResolve(specifier: string, options: { try: true }): string | undefined;
}

const SCOPE = "@earendil-works";
const FORMER_SCOPE = "@mariozechner";
const SCOPED = [
  "pi-coding-agent",
  "pi-agent-core",
  "pi-tui",
  "pi-ai",
  "pi-ai/compat",
  "pi-ai/models",
  "pi-ai/oauth",
  "pi-ai/providers/all",
];
const TYPEBOX = ["typebox", "typebox/compile", "typebox/value"];

export class Packages {
  readonly #folder: string;
  readonly #require: NodeJS.Require;
  readonly #resolver: Jiti;
  readonly #loader: Jiti;

  constructor(home: string) {
    const modules = resolve(process.env.AGENTD_PI_MODULES ?? "", "node_modules");
    const folder = join(modules, SCOPE, "pi-coding-agent");
    if (!process.env.AGENTD_PI_MODULES || !existsSync(folder)) {
      throw new Error(`Pi's packages are not in ${modules}; run \`agentctl extensions setup\``);
    }
    // Offline, Pi's tools do not download the programs that they lack.
    const quiet = { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };
    Object.assign(process.env, quiet, { PI_CODING_AGENT_DIR: home });

    this.#folder = realpathSync(folder);
    const base = join(this.#folder, "package.json");
    this.#require = createRequire(base);
    const { createJiti } = this.#require("jiti") as {
      createJiti: (base: string, options: object) => Jiti;
    };
    // Its default is a folder that other users can write to.
    const fsCache = join(home, "cache", "jiti");
    this.#resolver = createJiti(base, { fsCache: false });
    this.#loader = createJiti(base, { fsCache, moduleCache: false, alias: this.#aliases() });
  }

  importDefault(path: string): Promise<unknown> {
    return this.#loader.import(realpathSync(path), { default: true });
  }

  /** `specifier` may also be a path from the folder of Pi's main package. */
  require<T>(specifier: string): T {
    return this.#require(this.#resolve(specifier) ?? specifier) as T;
  }

  #resolve(specifier: string): string | undefined {
    const url = this.#resolver.esmResolve(specifier, { try: true });
    return url && fileURLToPath(url);
  }

  #aliases(): Record<string, string> {
    const aliases: Record<string, string> = {};
    const add = (names: string[], path?: string) => {
      if (path) for (const name of names) aliases[name] = path;
    };
    const scoped = (name: string) => [`${SCOPE}/${name}`, `${FORMER_SCOPE}/${name}`];
    for (const name of TYPEBOX) add([name, `@sinclair/${name}`], this.#resolve(name));
    for (const name of SCOPED) add(scoped(name), this.#resolve(`${SCOPE}/${name}`));
    // Extensions get a wider pi-ai than other programs do, with `Type` in it.
    add(scoped("pi-ai"), this.#resolve("./dist/core/extensions/pi-ai-extension-view.js"));
    return aliases;
  }
}
