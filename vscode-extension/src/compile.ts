/** Compile and explain: has the server run the user's compiler, and shows its passes. */
import * as vscode from "vscode";
import { fileName } from "./documents";
import { requireTrust, tell } from "./messages";
import type { PipelineView } from "./pipeline/view";
import { type Place, SECTION } from "./protocol";
import type { Server } from "./server/server";
import { messageOf, withoutLinks } from "./text";

export async function compile(server: Server, view: PipelineView, place: Place): Promise<void> {
  if (!requireTrust("Compiling runs a command that this workspace names")) return;
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(place.uri));
  if (document.isDirty && !document.isUntitled && !(await document.save())) return;
  // The verdict comes before the cures, which may take many more compiles.
  const verdict = server.onDidCompile((uri) => {
    if (uri !== place.uri) return;
    verdict.dispose();
    void view.show({ uri, compiled: true });
  });
  const title = withoutLinks(`Compiling ${fileName(place.uri)}`);
  try {
    await server.executeWithProgress("compile", place, title, new vscode.CancellationTokenSource());
  } catch (error) {
    const setting = messageOf(error).includes("not found on PATH") ? "toolPaths" : "compiler";
    tell("error", messageOf(error), {
      "Open Settings": () =>
        vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.${setting}`),
    });
  } finally {
    verdict.dispose();
  }
}
