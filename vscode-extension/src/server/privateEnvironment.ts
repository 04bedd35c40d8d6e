/** A virtual environment of the extension's own, for the wheel that is packed in it. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, readdir, rename, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import { type Surroundings, programOfEnvironment, programsOnPath } from "./discovery";
import { type ExecuteOptions, Failed, execute } from "./processes";

const PYTHON_NAMES = [
  "python3",
  "python",
  "python3.14",
  "python3.13",
  "python3.12",
  "python3.11",
  "py",
];
const PIP_INSTALL = ["-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input"];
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

/** Which folder holds the installed server. Replacing this record is what completes an install. */
interface Installed {
  folder: string;
  /** The digest of its wheel. */
  wheel: string;
  /** The folder before it, which another window's server may still be using. */
  previous?: string;
}

/** Each install goes into a new folder, so that one which fails leaves the last one working. */
export class PrivateEnvironment {
  private readonly record: string;

  constructor(
    private readonly home: string,
    private readonly wheelFolder: string,
  ) {
    this.record = path.join(home, "installed.json");
  }

  get isInstalled(): boolean {
    return existsSync(this.record);
  }

  /** Undefined unless the wheel of this build of the extension is installed. */
  async executable(): Promise<string | undefined> {
    const [wheel, installed] = [await this.wheel(), await this.installed()];
    if (!wheel || installed?.wheel !== (await digest(wheel))) return undefined;
    return programOfEnvironment(path.join(this.home, installed.folder));
  }

  async install(python: string, watch: Omit<ExecuteOptions, "cwd">): Promise<void> {
    const wheel = await this.wheel();
    if (!wheel) throw new Error("this build of the extension has no wheel in it");
    await mkdir(this.home, { recursive: true });
    const folder = await mkdtemp(path.join(this.home, "venv-"));
    const options = { ...watch, cwd: folder };
    try {
      await execute(python, ["-I", "-m", "venv", folder], options);
      await execute(programOfEnvironment(folder, "python"), [...PIP_INSTALL, wheel], options);
    } catch (error) {
      await remove(folder);
      throw error instanceof Failed ? new Error(explain(error), { cause: error }) : error;
    }
    const old = await this.installed();
    const installed: Installed = {
      folder: path.basename(folder),
      wheel: await digest(wheel),
      previous: old?.folder,
    };
    const draft = path.join(folder, "installed.json");
    await writeFile(draft, JSON.stringify(installed));
    await rename(draft, this.record);
    // Version 0.1.0 of the extension installed into `venv`.
    await remove(path.join(this.home, old?.previous ?? "venv"));
  }

  private installed(): Promise<Installed | undefined> {
    return readFile(this.record, "utf8")
      .then((text) => JSON.parse(text) as Installed)
      .catch(() => undefined);
  }

  private async wheel(): Promise<string | undefined> {
    const names = await readdir(this.wheelFolder).catch((): string[] => []);
    const name = names.find((found) => found.endsWith(".whl"));
    return name && path.join(this.wheelFolder, name);
  }
}

/** pip ends with "No matching distribution" whatever went wrong, so the cause is sought earlier. */
function explain({ message, output }: Failed): string {
  if (/Retrying \(Retry\(|Could not fetch URL|(?:Connection|Timeout|Proxy|SSL)Error/.test(output))
    return "pip could not reach the package index. Check the network, and pip's proxy settings";
  const missing = /satisfies the requirement (\S+).*\(from versions: none\)/.exec(output)?.[1];
  if (missing)
    return `the package index offered no ${missing} for this machine, or refused to answer`;
  if (output.includes("ensurepip is not"))
    return "this Python can't make virtual environments. On Debian and Ubuntu, install python3-venv";
  return message;
}

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 3 });
}

async function digest(file: string): Promise<string> {
  return createHash("sha256")
    .update(await readFile(file))
    .digest("hex");
}
