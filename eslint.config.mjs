import js from "@eslint/js";
import typescript from "./tsconfig.json" with { type: "json" };

export default [
  { ignores: ["**/.*/", ...typescript.exclude] },
  js.configs.recommended,
  { rules: { "no-undef": "off" } }, // TypeScript checks that, and knows the browser's globals.
];
