/** What the pipeline view says about each step. All of it is plain text. */
import type { Memory, Note, Pipeline, Step } from "../protocol";
import { plural } from "../text";

export type Mark = "input" | "unchanged" | "changed" | "error" | "warning" | "info";

export interface Row {
  /** Stays the same across edits, so that the view keeps its selection. */
  id: string;
  label: string;
  description: string;
  tooltip: string;
  mark: Mark;
  /** Set on the row of a step, as an index into the pipeline's steps. */
  step?: number;
  isBlamed?: boolean;
  /** Set on the rows beneath a step. */
  note?: Note;
  children: Row[];
}

export function rowsOf({ kind, input, steps }: Pipeline): Row[] {
  // Neighbouring dumps may hold different functions, so a log shows totals and not differences.
  const before = (index: number) => (kind === "log" ? null : (steps[index - 1] ?? input));
  const rows = steps.map((step, index) =>
    stepRow(step, index, before(index), verdictOn(step, kind)),
  );
  if (!input) return rows;
  const description = totals(input);
  return [
    { id: "input", label: "input", description, tooltip: description, mark: "input", children: [] },
    ...rows,
  ];
}

/** The step after the current one, or before it. With no current one, the first or the last. */
export function adjacentStep(
  rows: Row[],
  current: number | undefined,
  direction: 1 | -1,
): Row | undefined {
  const steps = rows.filter((row) => row.step !== undefined);
  if (current === undefined || current >= steps.length) return steps.at(direction > 0 ? 0 : -1);
  return steps[current + direction];
}

/** Goes round from the last step to the first. */
export function nextBlamed(rows: Row[], current = -1): Row | undefined {
  const blamed = rows.filter((row) => row.isBlamed);
  return blamed.find(({ step = -1 }) => step > current) ?? blamed[0];
}

/** A step's name without its options. */
export function passName(name: string): string {
  return name.replace(/\{.*/s, "");
}

/** A dump that is taken before its pass shows the work of an earlier one. */
function verdictOn({ name, failed, findings, culprit }: Step, kind: Pipeline["kind"]): string[] {
  if (failed) return ["failed"];
  if (kind === "pipeline") return findings.length ? ["to blame"] : [];
  if (culprit === null) return [];
  return [name === `After ${culprit}` ? "to blame" : `blame ${culprit}`];
}

function stepRow(step: Step, index: number, before: Memory | null, verdict: string[]): Row {
  const children = [
    ...step.findings.map(
      (finding) =>
        ({
          note: finding,
          description: finding.code,
          mark: finding.severity === "hint" ? "info" : finding.severity,
        }) as const,
    ),
    ...step.stops.map(
      (stop) => ({ note: stop, description: "stopped the pass", mark: "info" }) as const,
    ),
  ].map((child, place): Row => ({
    ...child,
    id: `${index}.${place}`,
    label: child.note.message.split("\n", 1).join(),
    tooltip: `${child.note.message} (${child.description})`,
    children: [],
  }));
  const changes = before ? differences(before, step) : [totals(step)];
  const description = [...verdict, ...changes].join(", ") || (step.changed ? "" : "no change");
  const worst = (["error", "warning", "info"] as const).find((level) =>
    step.findings.some((finding) => finding.severity === level),
  );
  return {
    // Under its old id, a step that gains children would stay folded.
    id: `${index}${children.length ? "+" : ""}`,
    label: step.name,
    description,
    tooltip: `${step.name}\nLeaves ${totals(step)}`,
    mark: step.failed ? "error" : (worst ?? (step.changed ? "changed" : "unchanged")),
    step: index,
    isBlamed: verdict.length > 0,
    children,
  };
}

function totals({ allocations, copies, stackBytes }: Memory): string {
  const counts = [plural(allocations, "allocation"), plural(copies, "copy", "copies")];
  return [...counts, ...(stackBytes === 0 ? [] : [stack(stackBytes)])].join(", ");
}

function differences(before: Memory, after: Memory): string[] {
  const signed = (change: number, one: string, many?: string) =>
    change ? [`${change > 0 ? "+" : "−"}${plural(Math.abs(change), one, many)}`] : [];
  return [
    ...signed(after.allocations - before.allocations, "allocation"),
    ...signed(after.copies - before.copies, "copy", "copies"),
    ...(after.stackBytes === before.stackBytes ? [] : [stack(after.stackBytes)]),
  ];
}

function stack(bytes: number | null): string {
  return bytes === null ? "unbounded stack" : `${bytes.toLocaleString("en-US")} B of stack`;
}
