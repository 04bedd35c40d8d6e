/** The pipeline view: the passes of a file or function, or the dumps of a log. */
import * as vscode from "vscode";
import type { Range } from "vscode-languageclient";
import { fileName, reveal, sourceEditor } from "../documents";
import { type Pipeline, type Place, SECTION } from "../protocol";
import type { Server } from "../server/server";
import { messageOf, plural, withoutLinks } from "../text";
import type { Changes } from "./changes";
import type { Diffs } from "./diffs";
import { type Row, adjacentStep, nextBlamed, rowsOf } from "./rows";
import { Tree } from "./tree";

const VIEW = `${SECTION}.pipeline`;

export class PipelineView {
  private readonly tree = new Tree();
  private readonly view = vscode.window.createTreeView(VIEW, { treeDataProvider: this.tree });
  private place?: Place;
  private pipeline?: Pipeline;
  /** The step that was last opened. */
  private current?: number;
  private request?: vscode.CancellationTokenSource;
  private loaded = Promise.resolve();

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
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
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        if (uri.toString() === this.place?.uri) this.load(undefined);
      }),
      changes((isTouched) => {
        if (this.view.visible) this.follow(this.place !== undefined && isTouched(this.place.uri));
      }),
    );
    this.load(undefined);
  }

  async show(place: Place): Promise<void> {
    this.load(place);
    await this.loaded;
    await vscode.commands.executeCommand(`${VIEW}.focus`);
  }

  showAllFunctions(): void {
    if (this.place) this.load({ uri: this.place.uri });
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
    const { place, pipeline } = this;
    if (!place) return;
    const step = row.step === undefined ? undefined : pipeline?.steps[row.step];
    const editor = await reveal(place.uri, row.note && asRange(row.note.range));
    if (!step || row.step === undefined) return;
    this.current = row.step;
    if (step.range) editor.revealRange(asRange(step.range), vscode.TextEditorRevealType.AtTop);
    await this.diffs.open(place, row.step, step.name);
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

  /** Turns to the file that the user is in, or else stays with the function that is shown. */
  private follow(isStale: boolean): void {
    const uri = sourceEditor()?.document.uri.toString();
    if (uri && uri !== this.place?.uri) this.load({ uri });
    else if (isStale) this.load(this.place);
  }

  private load(place: Place | undefined): void {
    this.request?.cancel();
    const isAnother = place?.uri !== this.place?.uri || place?.function !== this.place?.function;
    this.place = place;
    if (isAnother || !place) {
      this.current = undefined;
      this.present(undefined, place ? undefined : "Open an MLIR file or a pass-dump log.");
    }
    if (place) {
      this.request = new vscode.CancellationTokenSource();
      this.loaded = this.fetch(place, this.request.token);
    }
  }

  private async fetch(place: Place, token: vscode.CancellationToken): Promise<void> {
    try {
      const pipeline = await vscode.window.withProgress({ location: { viewId: VIEW } }, () =>
        this.server.execute("showPipeline", place, token),
      );
      if (token.isCancellationRequested) return;
      // A line may come to lie in another function as the text changes, but a name will not.
      this.place = pipeline.function
        ? { ...place, function: pipeline.function }
        : { uri: place.uri };
      this.present(pipeline);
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
      showsLog: pipeline?.kind === "log",
      showsFunction: this.place?.function !== undefined,
      hasBlame: this.tree.rows.some((row) => row.isBlamed),
    };
    for (const [name, value] of Object.entries(flags)) {
      void vscode.commands.executeCommand("setContext", `${SECTION}.${name}`, value);
    }
  }

  private heading(): string | undefined {
    const { place, pipeline } = this;
    if (!place || !pipeline) return undefined;
    const functions = pipeline.function ? `@${pipeline.function}` : "All functions";
    const subject = pipeline.kind === "log" ? plural(pipeline.steps.length, "dump") : functions;
    return withoutLinks(`${subject} in ${fileName(place.uri)}, target ${pipeline.target}`);
  }
}

function asRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}
