import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["assets/vendor"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  // The type checker knows the browser's names, and reports those that are undefined.
  { rules: { "no-undef": "off" } },
];
