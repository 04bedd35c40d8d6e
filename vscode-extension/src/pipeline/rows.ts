/** What the pipeline view says about each step. All of it is plain text. */
import type { Memory, Note, Pipeline, Step } from "../protocol";
import { plural } from "../text";

const MOST_NAMED = 3;
const NO_PASSES = "A click on Compile and explain lists the passes, for a file of up to 64 KiB";

export type Mark = "input" | "fold" | "unchanged" | "changed" | "error" | "warning" | "info";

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
  const before = (step: Step, index: number) =>
    kind === "pipeline" ? (steps[index - 1] ?? input) : (step.before ?? null);
  const rows = steps.map((step, index) =>
    stepRow(step, index, before(step, index), verdictOn(step, kind)),
  );
  if (!input) return folded(rows);
  const description = totals(input);
  return [
    { id: "input", label: "input", description, tooltip: description, mark: "input", children: [] },
    ...rows,
  ];
}

/** Puts each run of passes that changed nothing beneath one row. */
function folded(rows: Row[]): Row[] {
  const runs: Row[][] = [];
  for (const row of rows) {
    const last = runs.at(-1);
    if (row.mark === "unchanged" && last?.[0]?.mark === "unchanged") last.push(row);
    else runs.push([row]);
  }
  return runs.flatMap((run): Row[] => {
    if (run.length === 1) return run;
    const label = `${run.length} passes`;
    const id = `fold${run[0]?.id ?? ""}`;
    const tooltip = `${label} that changed nothing`;
    return [{ id, label, description: "no change", tooltip, mark: "fold", children: run }];
  });
}

/** The verdict, as sentences. The view wraps these, where it would cut the end off a row. */
export function verdictOf({ kind, compiled, steps }: Pipeline): string {
  const culpritOf = ({ name, findings, culprit }: Step) =>
    kind === "pipeline" && findings.length ? passName(name) : culprit;
  const culprits = [...new Set(steps.flatMap((step) => culpritOf(step) ?? []))];
  const refuser = steps.find(({ failed }) => failed)?.name.replace(/^After | \(failed\)$/g, "");
  const named = culprits.slice(0, MOST_NAMED).map(breakable).join(", ");
  const more = culprits.length > MOST_NAMED ? ` and ${culprits.length - MOST_NAMED} more` : "";
  return [
    ...(compiled ? [compiled.verdict] : []),
    ...(named ? [`To blame: ${named}${more}`] : []),
    ...(refuser && !culprits.includes(refuser) ? [`Failed in ${breakable(refuser)}`] : []),
    ...(compiled?.notes ?? []).map((note) => note.charAt(0).toUpperCase() + note.slice(1)),
    ...(compiled && !steps.length ? [NO_PASSES] : []),
  ]
    .map((sentence) => `${sentence}.`)
    .join(" ");
}

/** Lets a line break between the words of a name that may be wider than the view. */
function breakable(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])/g, "\u200b");
}

/** The step after the current one, or before it, less those that are folded away. */
export function adjacentStep(
  rows: Row[],
  current: number | undefined,
  direction: 1 | -1,
): Row | undefined {
  const steps = rows.filter((row) => row.step !== undefined);
  if (direction < 0) steps.reverse();
  return steps.find(({ step = 0 }) => current === undefined || (step - current) * direction > 0);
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
  return [name === culprit || name === `After ${culprit}` ? "to blame" : `blame ${culprit}`];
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
  const isChanged = step.changed !== false;
  const changes = before ? differences(before, step) : [totals(step)].filter(Boolean);
  const description = [...verdict, ...changes].join(", ") || (isChanged ? "" : "no change");
  const worst = (["error", "warning", "info"] as const).find((level) =>
    step.findings.some((finding) => finding.severity === level),
  );
  return {
    // Under its old id, a step that gains children would stay folded.
    id: `${index}${children.length ? "+" : ""}`,
    label: step.name,
    description,
    tooltip: [step.name, step.op && `On ${step.op}`, totals(step) && `Leaves ${totals(step)}`]
      .filter(Boolean)
      .join("\n"),
    mark: step.failed ? "error" : (worst ?? (isChanged ? "changed" : "unchanged")),
    step: index,
    isBlamed: verdict.length > 0,
    children,
  };
}

function totals({ allocations, copies, stackBytes }: Memory): string {
  if (allocations === null || copies === null) return "";
  const counts = [plural(allocations, "allocation"), plural(copies, "copy", "copies")];
  return [...counts, ...(stackBytes === 0 ? [] : [stack(stackBytes)])].join(", ");
}

function differences(before: Memory, after: Memory): string[] {
  const signed = (change: number, one: string, many?: string) =>
    change ? [`${change > 0 ? "+" : "−"}${plural(Math.abs(change), one, many)}`] : [];
  return [
    ...signed((after.allocations ?? 0) - (before.allocations ?? 0), "allocation"),
    ...signed((after.copies ?? 0) - (before.copies ?? 0), "copy", "copies"),
    ...(after.stackBytes === before.stackBytes ? [] : [stack(after.stackBytes)]),
  ];
}

function stack(bytes: number | null): string {
  return bytes === null ? "unbounded stack" : `${bytes.toLocaleString("en-US")} B of stack`;
}
