/** Switches the target or the pipeline, in the place that decides it. */
import * as vscode from "vscode";
import { type DirectiveKey, asDirectiveValue, findDirective } from "./directives";
import { SECTION } from "./protocol";
import type { Server } from "./server/server";

const TARGETS = {
  any: "What goes wrong on any of these, or on older compilers",
  "mlir-19": "Upstream MLIR 19",
  "mlir-22": "Upstream MLIR 22",
  "iree-3": "IREE 3",
};

export async function selectTarget(server: Server, uri: string): Promise<void> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  const current = server.statusOf(uri)?.target;
  const items = Object.entries(TARGETS).map(([value, description]) => ({
    value,
    label: `${value === current ? "$(check)" : "$(blank)"} ${value}`,
    description,
  }));
  if (!findDirective(document.getText(), "target")) {
    items.push({
      value: "",
      label: "$(blank) Unset",
      description: "Let mlir-analyzer.toml decide",
    });
  }
  const chosen = await vscode.window.showQuickPick(items, {
    title: title("Target", document, "target"),
  });
  if (chosen) await store(document, "target", chosen.value);
}

export async function setPipeline(server: Server, uri: string): Promise<void> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  const pipeline = await vscode.window.showInputBox({
    title: title("Pipeline", document, "pipeline"),
    prompt:
      "If bufferize is not among the passes, eliminate-empty-tensors and bufferize follow them.",
    placeHolder: "tile{sizes=4,4},peel,canonicalize",
    value: server.statusOf(uri)?.pipeline,
  });
  if (pipeline !== undefined) await store(document, "pipeline", pipeline.trim());
}

function title(what: string, document: vscode.TextDocument, key: DirectiveKey): string {
  if (findDirective(document.getText(), key)) return `${what} (set by this file's comment)`;
  return `${what} (${vscode.workspace.workspaceFolders ? "workspace" : "user"} setting)`;
}

async function store(
  document: vscode.TextDocument,
  key: DirectiveKey,
  value: string,
): Promise<void> {
  const directive = findDirective(document.getText(), key);
  if (directive) {
    const range = new vscode.Range(
      document.positionAt(directive.start),
      document.positionAt(directive.end),
    );
    const edit = new vscode.WorkspaceEdit();
    edit.replace(document.uri, range, asDirectiveValue(value));
    await vscode.workspace.applyEdit(edit);
    return;
  }
  const settings = vscode.workspace.getConfiguration(SECTION);
  const forUser = !vscode.workspace.workspaceFolders;
  // Only an empty value, not an absent one, hides the user's setting from a workspace.
  const isNeeded = value !== "" || (!forUser && Boolean(settings.inspect(key)?.globalValue));
  await settings.update(key, isNeeded ? value : undefined, forUser);
}
