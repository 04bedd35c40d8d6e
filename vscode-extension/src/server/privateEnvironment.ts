/** A virtual environment of the extension's own, for the wheel that is packed in it. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, readdir, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import { type Surroundings, programOfEnvironment, programsOnPath } from "./discovery";
import { type ExecuteOptions, execute } from "./processes";

const PYTHON_NAMES = [
  "python3",
  "python",
  "python3.14",
  "python3.13",
  "python3.12",
  "python3.11",
  "py",
];
const CHECK_VERSION = "import sys; sys.exit(sys.version_info < (3, 11))";

export async function findPython(around: Surroundings): Promise<string> {
  const pythons = [
    ...(around.trusted ? around.interpreters : []),
    ...PYTHON_NAMES.flatMap((name) => programsOnPath(name, around)),
  ];
  for (const python of pythons.filter((file) => existsSync(file))) {
    try {
      await execute(python, ["-I", "-c", CHECK_VERSION], { cwd: around.cwd });
      return python;
    } catch {
      // Too old, or a shim with nothing behind it.
    }
  }
  throw new Error("it needs Python 3.11 or later, and there is none on PATH");
}

export class PrivateEnvironment {
  /** Written last, with the wheel's digest, so that a broken-off or outdated install doesn't count. */
  private readonly stamp: string;

  constructor(
    private readonly folder: string,
    private readonly wheelFolder: string,
  ) {
    this.stamp = path.join(folder, "installed-wheel");
  }

  get isInstalled(): boolean {
    return existsSync(this.stamp);
  }

  /** Undefined unless the wheel of this build of the extension is installed. */
  async executable(): Promise<string | undefined> {
    const wheel = await this.wheel();
    if (!wheel || !this.isInstalled) return undefined;
    const isCurrent = (await readFile(this.stamp, "utf8")) === (await digest(wheel));
    return isCurrent ? programOfEnvironment(this.folder) : undefined;
  }

  async install(python: string, watch: Omit<ExecuteOptions, "cwd">): Promise<void> {
    const wheel = await this.wheel();
    if (!wheel) throw new Error("this build of the extension has no wheel in it");
    await rm(this.folder, { recursive: true, force: true });
    await mkdir(this.folder, { recursive: true });
    const options = { ...watch, cwd: this.folder };
    await execute(python, ["-I", "-m", "venv", this.folder], options);
    const pip = ["-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", wheel];
    await execute(programOfEnvironment(this.folder, "python"), pip, options);
    await writeFile(this.stamp, await digest(wheel));
  }

  private async wheel(): Promise<string | undefined> {
    const names = await readdir(this.wheelFolder).catch((): string[] => []);
    const name = names.find((found) => found.endsWith(".whl"));
    return name && path.join(this.wheelFolder, name);
  }
}

async function digest(file: string): Promise<string> {
  return createHash("sha256")
    .update(await readFile(file))
    .digest("hex");
}
