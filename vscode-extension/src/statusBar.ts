/** Shows the target in force for the file at hand, or why there is none. */
import * as path from "node:path";
import * as vscode from "vscode";
import { sourceEditor } from "./documents";
import { SECTION, type Status } from "./protocol";
import type { Locator } from "./server/locator";
import type { Server } from "./server/server";

export function showStatusBar(
  context: vscode.ExtensionContext,
  server: Server,
  locator: Locator,
): void {
  const item = vscode.window.createStatusBarItem("target", vscode.StatusBarAlignment.Right, 100);
  item.name = "MLIR Target";

  function show(text: string, tooltip: string, command: string): void {
    item.text = text;
    item.tooltip = tooltip;
    item.command = `${SECTION}.${command}`;
    const isStopped = server.state === "stopped" && !locator.isInstalling;
    item.backgroundColor = isStopped
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
    item.show();
  }

  function update(): void {
    const uri = sourceEditor()?.document.uri.toString();
    const status = uri && server.statusOf(uri);
    if (!uri) {
      item.hide();
    } else if (server.state === "stopped" && locator.isInstalling) {
      show("$(loading~spin) Installing mlir-analyzer", "Click for the log.", "showLog");
    } else if (server.state === "stopped") {
      show(
        "$(warning) mlir-analyzer",
        "The server is not running. Click to start it.",
        "restartServer",
      );
    } else if (status) {
      const pipeline = status.pipeline ? `\nPipeline: ${status.pipeline}` : "";
      const [short, long] = originOf(status);
      show(
        `$(target) ${status.target} (${short})`,
        `Verdicts are for ${status.target}, ${long}. Click to switch.${pipeline}`,
        "selectTarget",
      );
    } else {
      show(
        "$(loading~spin) mlir-analyzer",
        "The server is starting. Click for its log.",
        "showLog",
      );
    }
  }

  context.subscriptions.push(
    item,
    server.onDidChange(update),
    locator.onDidChangeInstalling(update),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.window.onDidChangeVisibleTextEditors(update),
    // Giving a document another language closes it and opens it again.
    vscode.workspace.onDidOpenTextDocument(update),
  );
  update();
}

/** Where the target comes from: for the status bar, and for its tooltip. */
function originOf({ targetOrigin, settingsFile }: Status): [short: string, long: string] {
  switch (targetOrigin) {
    case "comment":
      return ["comment", "as this file's mlir-analyzer comment says"];
    case "editor":
      return ["settings", "as the setting mlir-analyzer.target says"];
    case "file":
      return [path.basename(settingsFile ?? ""), `as ${settingsFile ?? ""} says`];
    case "RUN lines":
      return ["RUN lines", "since this file's RUN lines use that toolchain"];
    case "default":
      return ["default", "since nothing names a target"];
  }
}
