import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target/", "host/toolchain/embedded/", "**/dist/", "**/.wasmpane/"]),
  js.configs.recommended,
  { files: ["**/*.{ts,tsx}"], extends: [typescript.configs.recommended] },
  // Tests run in Node, and hand functions to a browser.
  { files: ["**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["guests/typescript/build/*.js"], languageOptions: { globals: globals.node } },
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
);
