/** The pipeline view: the passes of a file or function, or the dumps of a log. */
import * as vscode from "vscode";
import { asRange, fileName, reveal, sourceEditor } from "../documents";
import type { Bookmarks, Subject } from "../functions/bookmarks";
import { type Pipeline, type Place, SECTION } from "../protocol";
import type { Server } from "../server/server";
import { messageOf, plural, withoutLinks } from "../text";
import type { Changes } from "./changes";
import type { Diffs } from "./diffs";
import { type Row, adjacentStep, nextBlamed, rowsOf, verdictOf } from "./rows";
import { Tree } from "./tree";

const VIEW = `${SECTION}.pipeline`;
const STORAGE_KEY = "pipelineSubjects";
const ROWS_BELOW_BLAME = 8;
const MOST_KEPT = 50;

export class PipelineView {
  private readonly tree = new Tree();
  private readonly view = vscode.window.createTreeView(VIEW, { treeDataProvider: this.tree });
  private subject?: Subject;
  private pipeline?: Pipeline;
  /** The step that was last opened. */
  private current?: number;
  private request?: vscode.CancellationTokenSource;
  private loaded = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly bookmarks: Bookmarks,
    private readonly diffs: Diffs,
    changes: Changes,
  ) {
    context.subscriptions.push(
      this.view,
      this.view.onDidChangeVisibility(({ visible }) => {
        if (visible) this.follow(true);
      }),
      vscode.window.onDidChangeActiveTextEditor(() => {
        if (this.view.visible) this.follow(false);
      }),
      vscode.workspace.onDidRenameFiles(({ files }) => {
        for (const { oldUri, newUri } of files) {
          const subject = this.chosen()[oldUri.toString()];
          if (subject) this.choose({ ...subject, uri: newUri.toString() });
        }
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        if (uri.toString() === this.subject?.uri) this.load(undefined);
      }),
      changes((isTouched) => {
        if (this.view.visible)
          this.follow(this.subject !== undefined && isTouched(this.subject.uri));
      }),
    );
    this.load(undefined);
  }

  async show(place: Place): Promise<void> {
    this.choose(await this.bookmarks.subjectAt(place));
    await this.loaded;
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    const blamed = place.compiled && nextBlamed(this.tree.rows);
    if (!blamed) return;
    // The view scrolls no further than it must, which would leave the findings out of sight.
    const { rows } = this.tree;
    const below = rows[Math.min(rows.indexOf(blamed) + ROWS_BELOW_BLAME, rows.length - 1)];
    if (below) await this.view.reveal(below, { select: false });
    await this.view.reveal(blamed);
  }

  showAllFunctions(): void {
    if (this.subject) this.choose({ uri: this.subject.uri });
  }

  async step(direction: 1 | -1): Promise<void> {
    await this.ready();
    await this.select(adjacentStep(this.tree.rows, this.current, direction));
  }

  async goToBlame(): Promise<void> {
    await this.ready();
    const row = nextBlamed(this.tree.rows, this.current);
    if (!row) vscode.window.setStatusBarMessage("No pass is to blame for a finding.", 5000);
    await this.select(row);
  }

  async open(row: Row): Promise<void> {
    const { subject, pipeline } = this;
    if (!subject || !pipeline) return;
    const step = row.step === undefined ? undefined : pipeline.steps[row.step];
    const editor = await reveal(subject.uri, row.note && asRange(row.note.range));
    if (!step || row.step === undefined) return;
    this.current = row.step;
    if (step.range) editor.revealRange(asRange(step.range), vscode.TextEditorRevealType.AtTop);
    await this.diffs.open(subject, pipeline, row.step);
  }

  private async ready(): Promise<void> {
    if (!this.view.visible) this.follow(true);
    await this.loaded;
  }

  private async select(row: Row | undefined): Promise<void> {
    if (!row) return;
    await this.view.reveal(row);
    await this.open(row);
  }

  /** Turns to the file that the user is in, and to the function last shown for it. */
  private follow(isStale: boolean): void {
    const uri = sourceEditor()?.document.uri.toString();
    if (uri && uri !== this.subject?.uri) this.load(this.subjectFor(uri));
    else if (isStale) this.load(this.subject);
  }

  /** What the user last chose to see of each file, by its URI. */
  private chosen(): Record<string, Subject> {
    return this.context.workspaceState.get(STORAGE_KEY, {});
  }

  /** The server forgets a compile when it restarts, or when the file is closed. */
  private subjectFor(uri: string): Subject {
    const subject = this.chosen()[uri];
    return subject && (!subject.compiled || this.server.hasCompiled(uri)) ? subject : { uri };
  }

  private choose(subject: Subject): void {
    const others = Object.entries(this.chosen()).filter(([uri]) => uri !== subject.uri);
    const kept = [...others.slice(-MOST_KEPT), [subject.uri, subject] as const];
    void this.context.workspaceState.update(STORAGE_KEY, Object.fromEntries(kept));
    this.load(subject);
  }

  private load(subject: Subject | undefined): void {
    this.request?.cancel();
    const isAnother = JSON.stringify(subject) !== JSON.stringify(this.subject);
    this.subject = subject;
    if (isAnother || !subject) {
      this.current = undefined;
      this.present(undefined, subject ? undefined : "Open an MLIR file or a pass-dump log.");
    }
    if (subject) {
      this.request = new vscode.CancellationTokenSource();
      this.loaded = this.fetch(subject, this.request.token);
    }
  }

  private async fetch(subject: Subject, token: vscode.CancellationToken): Promise<void> {
    try {
      const pipeline = await vscode.window.withProgress({ location: { viewId: VIEW } }, async () =>
        this.server.execute("showPipeline", await this.bookmarks.placeOf(subject), token),
      );
      if (!token.isCancellationRequested) this.present(pipeline);
    } catch (error) {
      if (token.isCancellationRequested) return;
      this.present(this.pipeline, `${this.pipeline ? "Out of date: " : ""}${messageOf(error)}`);
    }
  }

  private present(pipeline: Pipeline | undefined, message?: string): void {
    this.pipeline = pipeline;
    this.tree.show(pipeline ? rowsOf(pipeline) : []);
    this.view.message = message ? withoutLinks(message) : this.heading();
    const flags = {
      showsLog: pipeline !== undefined && pipeline.kind !== "pipeline",
      showsFunction: Boolean(this.subject?.bookmark ?? this.subject?.compiled),
      hasBlame: this.tree.rows.some((row) => row.isBlamed),
    };
    for (const [name, value] of Object.entries(flags)) {
      void vscode.commands.executeCommand("setContext", `${SECTION}.${name}`, value);
    }
  }

  private heading(): string | undefined {
    const { subject, pipeline } = this;
    if (!subject || !pipeline) return undefined;
    if (pipeline.compiled) return withoutLinks(`${fileName(subject.uri)}: ${verdictOf(pipeline)}`);
    const functions = pipeline.function ? `@${pipeline.function}` : "All functions";
    const shown = pipeline.kind === "log" ? plural(pipeline.steps.length, "dump") : functions;
    const heading = `${shown} in ${fileName(subject.uri)}, target ${pipeline.target}.`;
    return withoutLinks(`${heading} ${verdictOf(pipeline)}`.trimEnd());
  }
}
