import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/uplot/", "**/testdata/", "**/herdlab-out/", "bin/", "dist/", ".tools/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  // Pages load their scripts as they are, with no build step.
  {
    files: ["**/*.js"],
    languageOptions: { globals: { ...globals.browser, uPlot: "readonly", herdlab: "readonly" } },
  },
  { files: ["**/*.mjs", "**/*.cjs", "docs/**/*.js"], languageOptions: { globals: globals.node } },
];
