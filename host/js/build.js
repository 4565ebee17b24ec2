// Transpiles the committed component into generated/, beside a copy of it and of its WIT.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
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
cpSync(component, "generated/toolkit.wasm");
cpSync("../../wit", "generated/wit", { recursive: true });
cpSync("../../LICENSE", "LICENSE");
