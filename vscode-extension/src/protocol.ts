/** What the server's commands take and return. docs/language-server.md describes each field. */
import type { Range } from "vscode-languageclient";

export const SECTION = "mlir-analyzer";

/** A document, or one function in it. */
export interface Place {
  uri: string;
  function?: string;
  line?: number;
  /** The passes of the last compile are meant, and not those of our own pipeline. */
  compiled?: boolean;
}

export interface Status {
  uri: string;
  target: string;
  pipeline: string;
  targetOrigin: "comment" | "editor" | "file" | "RUN lines" | "default";
  settingsFile: string | null;
}

export interface FunctionInfo {
  name: string;
  type: string;
  range: Range;
}

export interface Memory {
  allocations: number | null;
  copies: number | null;
  /** Null when there is no bound. */
  stackBytes: number | null;
}

export interface Note {
  range: Range;
  message: string;
}

export interface Finding extends Note {
  code: string;
  severity: "error" | "warning" | "info" | "hint";
}

/** In a log that is too large to analyse whole, `changed` and the figures are null. */
export interface Step extends Memory {
  name: string;
  changed: boolean | null;
  failed: boolean;
  culprit: string | null;
  range: Range | null;
  stops: Note[];
  findings: Finding[];
  /** For a real pass: what it ran on, and the figures of that before it. */
  op?: string;
  before?: Memory;
}

export interface Compiled {
  succeeded: boolean;
  verdict: string;
  notes: string[];
}

export interface Pipeline {
  kind: "pipeline" | "log" | "compile";
  compiled?: Compiled;
  target: string;
  function: string | null;
  input: Memory | null;
  steps: Step[];
}

export interface StepIR {
  name: string;
  before: string;
  after: string;
}

export interface RunOptions {
  inputs?: string[];
  timeout?: number;
  checkFixes?: boolean;
}

export interface KeptResult {
  name: string;
  path: string;
  isAbridged: boolean;
}

export interface RunResult {
  kept: KeptResult[];
  function: string | null;
  text: string;
  failure: { kind: string; message: string; line: number | null } | null;
}

export interface Commands {
  run: { argument: Place & RunOptions; result: RunResult };
  showPipeline: { argument: Place; result: Pipeline };
  showIR: { argument: Place & { step: string; occurrence: number }; result: StepIR };
  showResult: { argument: Place & { path: string }; result: { path: string } };
  listFunctions: { argument: Place; result: { functions: FunctionInfo[] } };
  checkPipeline: { argument: Place & { pipeline: string }; result: { problem: string | null } };
  compile: { argument: Place; result: Compiled | null };
  showMemory: { argument: Place & { width?: number }; result: { svg: string } };
  fixAll: { argument: Place; result: { fixed: Record<string, number> } };
}
