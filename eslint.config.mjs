// Lints the TypeScript clients, the examples and the scripts of the interop suites.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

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
);
