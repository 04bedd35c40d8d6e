/** Shows the server's plot of a function's buffers. A click on one goes to its op. */
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { columnBeside, fileName, reveal } from "./documents";
import type { Bookmarks, Subject } from "./functions/bookmarks";
import type { Changes } from "./pipeline/changes";
import { type Place, SECTION } from "./protocol";
import type { Server } from "./server/server";
import { messageOf } from "./text";

/** What media/memory.js sends. Lines and columns count from 1, and columns count characters. */
type Message = { kind: "draw"; width: number } | { kind: "go"; line: number; column: number };

export class MemoryPlot {
  private panel?: vscode.WebviewPanel;
  private subject?: Subject;
  private width?: number;
  private request?: vscode.CancellationTokenSource;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly bookmarks: Bookmarks,
    changes: Changes,
  ) {
    context.subscriptions.push(
      { dispose: () => this.panel?.dispose() as unknown },
      changes((isTouched) => {
        if (this.subject && isTouched(this.subject.uri)) void this.draw(true);
      }),
    );
  }

  async show(place: Place): Promise<void> {
    this.subject = await this.bookmarks.subjectAt(place);
    const viewColumn = columnBeside(place.uri);
    if (!this.panel) {
      this.panel = this.createPanel(viewColumn);
      return;
    }
    this.panel.reveal(viewColumn, true);
    await this.draw(false);
  }

  private createPanel(viewColumn: vscode.ViewColumn): vscode.WebviewPanel {
    const media = vscode.Uri.joinPath(this.context.extensionUri, "media");
    const panel = vscode.window.createWebviewPanel(
      `${SECTION}.memory`,
      "Memory",
      { viewColumn, preserveFocus: true },
      { enableScripts: true, localResourceRoots: [media] },
    );
    const { webview } = panel;
    const file = (name: string) =>
      webview.asWebviewUri(vscode.Uri.joinPath(media, name)).toString();
    const nonce = randomUUID();
    webview.html = `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
<link rel="stylesheet" href="${file("memory.css")}"></head>
<body><p id="note" role="status"></p><div id="plot"></div>
<script nonce="${nonce}" src="${file("memory.js")}"></script></body></html>`;
    // The page asks to be drawn when it is resized, and each time that it comes into sight.
    webview.onDidReceiveMessage((message: Message) => {
      if (message.kind === "go") return this.goTo(message.line, message.column);
      this.width = message.width;
      return this.draw(false);
    });
    panel.onDidDispose(() => {
      this.request?.cancel();
      this.panel = this.subject = undefined;
    });
    return panel;
  }

  /** While a function is half typed, the last plot of it stays, under a note. */
  private async draw(isUpdate: boolean): Promise<void> {
    const { panel, subject } = this;
    if (!panel?.visible || !subject) return;
    this.request?.cancel();
    const { token } = (this.request = new vscode.CancellationTokenSource());
    try {
      const place = await this.bookmarks.placeOf(subject);
      const { svg } = await this.server.execute(
        "showMemory",
        { ...place, width: this.width },
        token,
      );
      if (token.isCancellationRequested) return;
      panel.title = `Memory · ${place.function ? `@${place.function}` : fileName(place.uri)}`;
      await panel.webview.postMessage({ svg, note: "" });
    } catch (error) {
      if (token.isCancellationRequested) return;
      const note = messageOf(error);
      await panel.webview.postMessage(
        isUpdate ? { note: `Out of date: ${note}` } : { svg: "", note },
      );
    }
  }

  private async goTo(line: number, column: number): Promise<void> {
    if (!this.subject) return;
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(this.subject.uri));
    const { text, range } = document.lineAt(Math.min(line, document.lineCount) - 1);
    const before = Array.from(text.slice(0, 2 * column)).slice(0, column - 1);
    const start = range.start.translate(0, before.join("").length);
    await reveal(this.subject.uri, new vscode.Range(start, range.end));
  }
}
