// Lints the TypeScript clients, the examples and the scripts of the interop suites.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import imports, { createNodeResolver } from "eslint-plugin-import-x";
import globals from "globals";
import typescript from "typescript-eslint";

const SOURCES = [".ts", ".tsx"];

export default defineConfig(
  globalIgnores(["target/", "clients/*/dist/"]),
  js.configs.recommended,
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
  // These hand functions to the browser.
  { files: ["clients/web/{test,scripts}/**"], languageOptions: { globals: globals.browser } },
  { files: ["clients/**/*.{ts,tsx}"], extends: [typescript.configs.recommended] },
  {
    files: ["clients/*/src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: {
      parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname },
    },
  },
  // Modules depend one way, for their types too.
  {
    files: ["clients/*/src/**/*.{ts,tsx}"],
    plugins: { "import-x": imports },
    settings: {
      "import-x/extensions": SOURCES,
      "import-x/resolver-next": [
        createNodeResolver({ extensions: SOURCES, extensionAlias: { ".js": SOURCES } }),
      ],
    },
    rules: { "import-x/no-cycle": ["error", { includeTypes: true, ignoreExternal: true }] },
  },
);
