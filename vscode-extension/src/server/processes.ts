import { spawn } from "node:child_process";

export interface ExecuteOptions {
  cwd: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/** Runs a program with no shell, and gives its output. An error quotes the last line that it printed. */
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
    child.on("error", reject);
    child.on("close", (status, ended) => {
      const lastLine = (printed.stderr.trim() || printed.stdout.trim()).split(/\r?\n/).at(-1);
      if (status === 0) resolve(printed.stdout);
      else
        reject(new Error(lastLine || `it ended with ${ended ?? `status ${status ?? "unknown"}`}`));
    });
  });
}
