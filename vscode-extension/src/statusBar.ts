/** Shows the target in force for the file at hand, or why there is none. */
import * as vscode from "vscode";
import { sourceEditor } from "./documents";
import { SECTION } from "./protocol";
import type { Server } from "./server/server";

export function showStatusBar(context: vscode.ExtensionContext, server: Server): void {
  const item = vscode.window.createStatusBarItem("target", vscode.StatusBarAlignment.Right, 100);
  item.name = "MLIR Target";

  function show(text: string, tooltip: string, command: string): void {
    item.text = text;
    item.tooltip = tooltip;
    item.command = `${SECTION}.${command}`;
    const isStopped = server.state === "stopped";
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
    } else if (server.state === "stopped") {
      show(
        "$(warning) mlir-analyzer",
        "The server is not running. Click to start it.",
        "restartServer",
      );
    } else if (status) {
      const pipeline = status.pipeline ? `\nPipeline: ${status.pipeline}` : "";
      show(
        `$(target) ${status.target}`,
        `Verdicts are for ${status.target}. Click to switch.${pipeline}`,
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
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.window.onDidChangeVisibleTextEditors(update),
    // Giving a document another language closes it and opens it again.
    vscode.workspace.onDidOpenTextDocument(update),
  );
  update();
}
