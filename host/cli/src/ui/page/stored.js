// Shows stored JSON. It is never parsed, so its numbers and key order stay, and it may be cut short.
import { element } from "./dom.js";
import { size } from "./format.js";

const TOKEN = /"(?:[^"\\]|\\.)*(?:"|\\?$)|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MAX_INDENT = 20;

/** @type {(label: string, value: { text: string, cut: boolean }) => Element[]} */
export function stored(label, { text, cut }) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, MAX_INDENT)))}`;
  const pieces = tokens.map((token, index) => {
    if (token === "{" || token === "[") return (depth++, token + newLine());
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    const kind = tokens[index + 1] === ":" ? "name" : token.startsWith('"') ? "string" : "literal";
    return element(`span.${kind}`, {}, token);
  });
  const note = `Only the first ${size(new Blob([text]).size)} are shown. The download has everything.`;
  return [
    element("pre", { tabindex: 0, role: "group", "aria-label": label }, pieces, cut && "…"),
    cut && element("p.cut", {}, note),
  ];
}
