/** Finds the server's executable. */
import { existsSync } from "node:fs";
import * as path from "node:path";
import { messageOf } from "../text";
import { execute } from "./processes";

const COMMAND = "mlir-analyzer";
const IS_WINDOWS = process.platform === "win32";
const PROBE_MILLISECONDS = 60_000;

export interface Surroundings {
  setting: string;
  trusted: boolean;
  folders: string[];
  /** The Python interpreters chosen for the folders. */
  interpreters: string[];
  searchPath: string;
  home: string;
  /** The executable of the private environment, if that is installed. */
  privateCopy?: string;
  /** The folder that programs start in. */
  cwd: string;
}

export interface Candidate {
  executable: string;
  source: string;
}

/** The setting names no working server. Using another one instead would hide that. */
export class BadSetting extends Error {}

export function programIn(folder: string, name: string): string {
  return path.join(folder, IS_WINDOWS ? `${name}.exe` : name);
}

export function programOfEnvironment(environment: string, name = COMMAND): string {
  return programIn(path.join(environment, IS_WINDOWS ? "Scripts" : "bin"), name);
}

/** Leaves out the entries of PATH whose contents an untrusted workspace could supply. */
export function programsOnPath(name: string, around: Surroundings): string[] {
  return around.searchPath
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder))
    .filter((folder) => around.trusted || !around.folders.some((root) => isInside(folder, root)))
    .map((folder) => programIn(folder, name));
}

function isInside(file: string, folder: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

/** The paths that a setting's value may stand for. Only a trusted workspace's folders count. */
function expand(setting: string, around: Surroundings): string[] {
  const given = setting.replace(/^~(?=[/\\])/, () => around.home);
  if (path.isAbsolute(given)) return [given];
  const relative = given.replace(/^\$\{workspaceFolder\}[/\\]/, "");
  return around.trusted ? around.folders.map((folder) => path.resolve(folder, relative)) : [];
}

function fromSetting(around: Surroundings): string[] {
  const { setting } = around;
  if (/[/\\]/.test(setting)) return expand(setting, around);
  return programsOnPath(setting.replace(/\.exe$/i, ""), around);
}

/** PATH for the server, and so for compilers: the given folders, PATH, then the Python environment. */
export function searchPathWith(toolPaths: string[], around: Surroundings): string {
  const first = around.trusted ? toolPaths.flatMap((folder) => expand(folder, around)) : [];
  const last = fromWorkspace(around).map((program) => path.dirname(program));
  return [...first, around.searchPath, ...last].filter(Boolean).join(path.delimiter);
}

function fromWorkspace({ trusted, interpreters, folders }: Surroundings): string[] {
  if (!trusted) return [];
  return [
    // On Windows, only a virtual environment keeps its interpreter beside its scripts.
    ...interpreters.map((python) => programIn(path.dirname(python), COMMAND)),
    ...(IS_WINDOWS ? interpreters.map((python) => programOfEnvironment(path.dirname(python))) : []),
    ...folders.flatMap((folder) =>
      [".venv", "venv"].map((name) => programOfEnvironment(path.join(folder, name))),
    ),
  ];
}

/** The executables that exist, best first. */
export function candidates(around: Surroundings): Candidate[] {
  const sources: Record<string, string[]> = around.setting
    ? { "the setting": fromSetting(around) }
    : {
        "the workspace's Python environment": fromWorkspace(around),
        PATH: programsOnPath(COMMAND, around),
        "the private environment": around.privateCopy ? [around.privateCopy] : [],
      };
  return Object.entries(sources).flatMap(([source, files]) =>
    files.filter((file) => existsSync(file)).map((executable) => ({ executable, source })),
  );
}

/** Each candidate is tried, because a version manager's shim or a moved environment exists but fails. */
export async function findServer(
  around: Surroundings,
  log: (line: string) => void,
): Promise<string | undefined> {
  let problem = around.trusted
    ? "there is no such file"
    : "there is no such file, or it is in this untrusted workspace";
  for (const { executable, source } of candidates(around)) {
    try {
      log(`Using ${await versionOf(executable, around.cwd)} from ${source}: ${executable}`);
      return executable;
    } catch (error) {
      problem = messageOf(error);
      log(`Passing over ${executable} from ${source}: ${problem}`);
    }
  }
  if (around.setting) {
    throw new BadSetting(
      `mlir-analyzer.path is "${around.setting}", which can't be used: ${problem}.`,
    );
  }
  return undefined;
}

async function versionOf(executable: string, cwd: string): Promise<string> {
  const signal = AbortSignal.timeout(PROBE_MILLISECONDS);
  const version = (await execute(executable, ["--version"], { cwd, signal })).trim();
  if (!version.startsWith(`${COMMAND} `)) throw new Error(`it is not ${COMMAND}`);
  return version;
}
