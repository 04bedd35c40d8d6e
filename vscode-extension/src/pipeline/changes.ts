import * as vscode from "vscode";
import { isSource } from "../documents";
import type { Server } from "../server/server";

const PAUSE_MILLISECONDS = 300;

export type Changes = vscode.Event<(uri: string) => boolean>;

/** Fires once typing pauses, with a test for the documents whose passes may now give other results. */
export function watchChanges(context: vscode.ExtensionContext, server: Server): Changes {
  const settled = new vscode.EventEmitter<(uri: string) => boolean>();
  let touched = new Set<string>();
  let timer: NodeJS.Timeout | undefined;

  function touch(documents: readonly vscode.TextDocument[]): void {
    const sources = documents.filter(isSource);
    if (!sources.length) return;
    for (const document of sources) touched.add(document.uri.toString());
    clearTimeout(timer);
    timer = setTimeout(() => {
      const uris = touched;
      touched = new Set();
      settled.fire((uri) => uris.has(uri));
    }, PAUSE_MILLISECONDS);
  }

  context.subscriptions.push(
    settled,
    { dispose: () => clearTimeout(timer) },
    server.onDidChange(() => touch(vscode.workspace.textDocuments)),
    server.onDidCompile((uri) =>
      touch(vscode.workspace.textDocuments.filter((document) => document.uri.toString() === uri)),
    ),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) touch([document]);
    }),
    // A settings file that turns a rule on or off shows only in the diagnostics.
    vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      const changed = new Set(uris.map(String));
      touch(
        vscode.workspace.textDocuments.filter((document) => changed.has(document.uri.toString())),
      );
    }),
  );
  return settled.event;
}
