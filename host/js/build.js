// Transpiles the committed component into generated/, beside a copy of it and of its WIT.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { transpile } from "@bytecodealliance/jco-transpile";

const component = "../../component/built/toolkit.wasm";

const { files } = await transpile(component, {
  name: "toolkit",
  outDir: "generated",
  instantiation: "sync",
  wasiShim: false,
  noComponentErrorWrapping: true,
  perfSyncFastPath: true,
  validLiftingOptimization: true,
});

for (const folder of ["generated", "dist"]) rmSync(folder, { recursive: true, force: true });
for (const [path, bytes] of Object.entries(files)) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

// A bundler does not carry files that are read at run time, so the core modules are also written as
// JavaScript. workerd compiles nothing at run time, so there they are imported.
const cores = Object.keys(files).filter((path) => path.endsWith(".wasm"));
const table = (value) =>
  `export default {\n${cores.map((path, index) => `  "${basename(path)}": () => ${value(path, index)},\n`).join("")}};\n`;
const compile = (path) =>
  `new WebAssembly.Module(Buffer.from("${Buffer.from(files[path]).toString("base64")}", "base64"))`;
const imports = cores.map((path, index) => `import core${index} from "./${basename(path)}";\n`).join("");
writeFileSync("generated/modules.js", `import { Buffer } from "node:buffer";\n${table(compile)}`);
writeFileSync("generated/modules.workerd.js", imports + table((_, index) => `core${index}`));
writeFileSync(
  "generated/modules.d.ts",
  "declare const modules: Record<string, () => WebAssembly.Module>;\nexport default modules;\n",
);

cpSync(component, "generated/toolkit.wasm");
cpSync("../../wit", "generated/wit", { recursive: true });
cpSync("../../LICENSE", "LICENSE");
