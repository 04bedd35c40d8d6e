import { spawn } from "node:child_process";

export interface ExecuteOptions {
  cwd: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/** A program ended badly. The message is the last line that it printed. */
export class Failed extends Error {
  constructor(
    message: string,
    readonly output: string,
  ) {
    super(message);
  }
}

/** Runs a program with no shell, and gives its output. */
export function execute(program: string, args: string[], options: ExecuteOptions): Promise<string> {
  const { cwd, signal, onOutput } = options;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      cwd,
      signal,
      stdio: ["ignore", "pipe", "pipe"],
      windowsHide: true,
    });
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text: string) => {
        printed[stream] += text;
        onOutput?.(text);
      });
    }
    // A program that was aborted is waited for, so that its files can be removed afterwards.
    child.on("error", (error) => {
      if (error.name !== "AbortError" || child.pid === undefined) reject(error);
      else child.on("exit", () => reject(error));
    });
    child.on("close", (status, ended) => {
      const lastLine = (printed.stderr.trim() || printed.stdout.trim()).split(/\r?\n/).at(-1);
      const ending = `it ended with ${ended ?? `status ${status ?? "unknown"}`}`;
      if (status === 0) resolve(printed.stdout);
      else reject(new Failed(lastLine || ending, printed.stdout + printed.stderr));
    });
  });
}
