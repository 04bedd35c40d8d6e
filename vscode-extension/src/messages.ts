/** Every notification goes through here, since most of them quote the user's files. */
import * as vscode from "vscode";
import { SECTION } from "./protocol";
import { withoutLinks } from "./text";

export type Level = "error" | "warning" | "info";
export type Buttons = Record<string, () => unknown>;

export const SHOW_LOG: Buttons = {
  "Show Log": () => vscode.commands.executeCommand(`${SECTION}.showLog`),
};

export const OPEN_PATH_SETTING: Buttons = {
  "Set Path": () =>
    vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.path`),
};

/** Returns at once: a notification may stay unanswered for good. */
export function tell(level: Level, text: string, buttons: Buttons = {}): void {
  const show = {
    error: vscode.window.showErrorMessage,
    warning: vscode.window.showWarningMessage,
    info: vscode.window.showInformationMessage,
  }[level];
  const sentence = text.startsWith(SECTION) ? text : text.charAt(0).toUpperCase() + text.slice(1);
  void show(withoutLinks(sentence), ...Object.keys(buttons)).then((chosen) =>
    chosen ? buttons[chosen]?.() : undefined,
  );
}

/** Says whether the workspace is trusted. If not, tells the user why it must be. */
export function requireTrust(reason: string): boolean {
  if (!vscode.workspace.isTrusted) {
    tell("warning", `${reason}, so it needs a trusted workspace.`, {
      "Manage Trust": () => vscode.commands.executeCommand("workbench.trust.manage"),
    });
  }
  return vscode.workspace.isTrusted;
}
