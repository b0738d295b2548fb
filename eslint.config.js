import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["web/types/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      // Users' text reaches a page only as text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
  {
    files: ["web/test/**", "examples/chat/server.js", "examples/fleet/{backend,tokens,vans}.js"],
    languageOptions: { globals: globals.node },
  },
];
