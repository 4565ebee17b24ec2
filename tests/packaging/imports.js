// Which files of a Rust crate use which, read from its source.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** A crate's files, by their paths under its `src` folder. */
export function sources(folder) {
  const files = globSync("**/*.rs", { cwd: folder }).sort();
  return new Map(files.map((file) => [file, readFileSync(join(folder, file), "utf8")]));
}

/** `a::{b, c::{self, d}}` gives `a::b`, `a::c` and `a::c::d`. */
function expand(tree) {
  const innermost = /([\w:]*)\{([^{}]*)\}/;
  let flat = tree.replaceAll(/\s+as\s+/g, "=").replaceAll(/\s/g, "");
  while (innermost.test(flat)) {
    flat = flat.replace(innermost, (_, prefix, names) =>
      names
        .split(",")
        .filter(Boolean)
        .map((name) => prefix + name),
    );
  }
  return flat.split(",").map((path) => path.replace(/::self\b/, ""));
}

function parse(file, text) {
  const code = text.replace(/^#\[cfg\(test\)\]\nmod \w+ \{[^]*/m, "").replaceAll(/^\s*\/\/.*$/gm, "");
  const names = new Map();
  const used = [];
  const rest = code.replaceAll(/^\s*(pub\S* )?use ([^;]*);/gm, (_, isExport, tree) => {
    for (const item of expand(tree)) {
      const [path, alias] = item.split("=");
      names.set(alias ?? path.split("::").at(-1), path);
      if (!isExport) used.push(path);
    }
    return "";
  });
  // A name that is re-exported counts as used only where the file itself mentions it.
  const mentioned = (rest.match(/\b\w+(::\w+)*/g) ?? []).filter((path) => path.includes("::") || /^[A-Z]/.test(path));
  const module = file.replace(/(^lib|\/mod)?\.rs$/, "");
  return { file, module, names, used: [...used, ...mentioned] };
}

/** For each file, the other files that define what it uses. Re-exports are followed to their source. */
export function importGraph(files) {
  const parsed = [...files].map(([file, text]) => parse(file, text));
  const modules = new Map(parsed.map((it) => [it.module, it]));
  const child = (parent, name) => modules.get(parent.module ? `${parent.module}/${name}` : name);

  function resolve(from, path, depth = 0) {
    let at = from;
    for (const name of path.split("::")) {
      const imported = at.names.get(name);
      if (name === "crate") at = modules.get("");
      else if (name === "super") at = modules.get(at.module.split("/").slice(0, -1).join("/"));
      else if (child(at, name)) at = child(at, name);
      else if (imported && depth < 8) {
        const source = resolve(at, imported, depth + 1);
        if (!source.isModule) return source;
        at = source.at;
      } else if (name !== "self") return { at, isModule: false };
    }
    return { at, isModule: true };
  }

  const uses = (it) => it.used.map((path) => resolve(it, path)).filter(({ at, isModule }) => !isModule && at !== it);
  return new Map(parsed.map((it) => [it.file, new Set(uses(it).map(({ at }) => at.file))]));
}

/** Each cycle that a depth-first walk closes, as `a -> b -> a`. */
export function cycles(graph) {
  const done = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) return [[...trail.slice(trail.indexOf(file)), file].join(" -> ")];
    if (done.has(file)) return [];
    done.add(file);
    return [...graph.get(file)].flatMap((next) => visit(next, [...trail, file]));
  };
  return [...graph.keys()].flatMap((file) => visit(file, []));
}
