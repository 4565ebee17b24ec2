// Covers the whole repository: `npm run lint` applies it from the root.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target/", ".tools/", "**/node_modules/", "**/.venv/", "host/js/dist/", "host/js/generated/"] },
  js.configs.recommended,
  ...typescript.configs.strict.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-var": "error" },
  },
  { files: ["host/cli/src/ui/page/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.js", "**/*.mjs"],
    rules: { "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }] },
  },
];
