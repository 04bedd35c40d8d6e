// Builds the project's wheel into wheel/, for the extension to offer when it finds no server.
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import process from "node:process";

const python = process.env.PYTHON ?? (process.platform === "win32" ? "python" : "python3");
const flags = ["--no-deps", "--quiet", "--disable-pip-version-check", "--wheel-dir", "wheel"];

rmSync("wheel", { recursive: true, force: true });
if (spawnSync(python, ["-m", "pip", "wheel", ...flags, ".."], { stdio: "inherit" }).status !== 0) {
  process.stderr.write(
    `${python} could not build the wheel. Set PYTHON to Python 3.11 or later, with pip.\n`,
  );
  process.exit(1);
}
