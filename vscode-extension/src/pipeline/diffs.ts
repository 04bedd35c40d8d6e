/** Read-only documents with the IR before and after a step, which follow edits to their source. */
import * as vscode from "vscode";
import { columnBeside, fileName } from "../documents";
import type { Bookmarks, Subject } from "../functions/bookmarks";
import type { Pipeline, StepIR } from "../protocol";
import type { Server } from "../server/server";
import { asComment, messageOf } from "../text";
import type { Changes } from "./changes";
import { passName } from "./rows";

const SCHEME = "mlir-analyzer-ir";

/** What a diff is of. It is the query of both sides' URIs. */
interface Query extends Subject {
  /** A name and a count find the pass again after an edit of the pipeline has moved it. */
  step: string;
  occurrence: number;
}

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  /** By a URI's query, which both sides share. */
  private readonly answers = new Map<string, Promise<StepIR>>();
  private readonly lastGood = new Map<string, StepIR>();

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly bookmarks: Bookmarks,
    changes: Changes,
  ) {
    context.subscriptions.push(
      this.changed,
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      changes((isTouched) => this.refresh(isTouched)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        if (uri.scheme !== SCHEME) return;
        this.answers.delete(uri.query);
        this.lastGood.delete(uri.query);
      }),
    );
  }

  async open(subject: Subject, pipeline: Pipeline, index: number): Promise<void> {
    const names = pipeline.steps.slice(0, index + 1).map(({ name }) => passName(name));
    const step = names.pop() ?? "";
    const occurrence = names.filter((name) => name === step).length;
    const query: Query = { ...subject, step, occurrence };
    const side = (which: string) =>
      vscode.Uri.from({ scheme: SCHEME, path: `/${which}.mlir`, query: JSON.stringify(query) });
    const title = `${step} · ${pipeline.function ? `@${pipeline.function}` : fileName(subject.uri)}`;
    const options = { viewColumn: columnBeside(subject.uri), preview: true, preserveFocus: true };
    await vscode.commands.executeCommand(
      "vscode.diff",
      side("before"),
      side("after"),
      title,
      options,
    );
  }

  async provideTextDocumentContent({ path, query }: vscode.Uri): Promise<string> {
    const side = path === "/before.mlir" ? "before" : "after";
    const answer = this.answers.get(query) ?? this.fetch(JSON.parse(query) as Query);
    this.answers.set(query, answer);
    try {
      const ir = await answer;
      this.lastGood.set(query, ir);
      return ir[side];
    } catch (error) {
      // Half-typed code is the usual cause, and a diff that emptied would lose the reader's place.
      const old = this.lastGood.get(query);
      return old
        ? asComment(`Out of date: ${messageOf(error)}`) + old[side]
        : asComment(messageOf(error));
    }
  }

  private async fetch({ step, occurrence, ...subject }: Query): Promise<StepIR> {
    const place = await this.bookmarks.placeOf(subject);
    return this.server.execute("showIR", { ...place, step, occurrence });
  }

  private refresh(isTouched: (uri: string) => boolean): void {
    const stale = vscode.workspace.textDocuments
      .map((document) => document.uri)
      .filter((uri) => uri.scheme === SCHEME && isTouched((JSON.parse(uri.query) as Query).uri));
    for (const uri of stale) this.answers.delete(uri.query);
    for (const uri of stale) this.changed.fire(uri);
  }
}
