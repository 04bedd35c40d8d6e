/** Switches the target or the pipeline, in the place that decides it. */
import * as vscode from "vscode";
import { type DirectiveKey, asDirectiveValue, findDirective } from "./directives";
import { SECTION } from "./protocol";
import type { Server } from "./server/server";
import { withoutLinks } from "./text";

const SCOPES = {
  user: vscode.ConfigurationTarget.Global,
  workspace: vscode.ConfigurationTarget.Workspace,
  folder: vscode.ConfigurationTarget.WorkspaceFolder,
};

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
      description: "Let mlir-analyzer.toml or the RUN lines decide",
    });
  }
  const chosen = await vscode.window.showQuickPick(items, {
    title: title("Target", document, "target"),
  });
  if (chosen) await store(document, "target", chosen.value);
}

export async function setPipeline(server: Server, uri: string): Promise<void> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  const written = findDirective(document.getText(), "pipeline");
  const pipeline = await vscode.window.showInputBox({
    title: title("Pipeline", document, "pipeline"),
    prompt:
      "If bufferize is not among the passes, eliminate-empty-tensors and bufferize follow them.",
    placeHolder: "tile{sizes=4,4},peel,canonicalize",
    value: written
      ? document.getText().slice(written.start, written.end)
      : server.statusOf(uri)?.pipeline,
    ignoreFocusOut: true,
    // The box stays open, with its text, until the pipeline is valid.
    validateInput: async (typed) => {
      const { problem } = await server.execute("checkPipeline", { uri, pipeline: typed.trim() });
      return problem && withoutLinks(problem);
    },
  });
  if (pipeline !== undefined) await store(document, "pipeline", pipeline.trim());
}

/** The narrowest settings that hold the key already, or else those of the workspace or the user. */
function settingsFor(document: vscode.TextDocument, key: DirectiveKey): keyof typeof SCOPES {
  if (!vscode.workspace.workspaceFolders) return "user";
  const held = vscode.workspace.getConfiguration(SECTION, document).inspect(key);
  const isMultiRoot = vscode.workspace.workspaceFile !== undefined;
  return isMultiRoot && held?.workspaceFolderValue !== undefined ? "folder" : "workspace";
}

function title(what: string, document: vscode.TextDocument, key: DirectiveKey): string {
  if (findDirective(document.getText(), key)) return `${what} (set by this file's comment)`;
  return `${what} (${settingsFor(document, key)} setting)`;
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
  const settings = vscode.workspace.getConfiguration(SECTION, document);
  const scope = settingsFor(document, key);
  const { globalValue, workspaceValue } = settings.inspect<string>(key) ?? {};
  const wider = { user: "", workspace: globalValue, folder: workspaceValue ?? globalValue }[scope];
  // Only an empty value, not an absent one, hides the value of wider settings.
  await settings.update(key, value || (wider ? "" : undefined), SCOPES[scope]);
}
