// Builds dist/. npm runs this when it installs the folder, but does not fetch the compiler first.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const run = (command) => execSync(command, { stdio: "inherit" });

if (!existsSync("node_modules/typescript")) {
  // The flags undo those that the outer npm passes on.
  run("npm ci --include=dev --ignore-scripts --global=false --prefix .");
}
run("node node_modules/typescript/bin/tsc");
