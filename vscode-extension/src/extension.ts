/** Puts the parts together, and names their commands. */
import * as vscode from "vscode";
import { selectTarget, setPipeline } from "./choices";
import { compile } from "./compile";
import { adoptActiveLog, placeOf } from "./documents";
import { Bookmarks } from "./functions/bookmarks";
import { MemoryPlot } from "./memory";
import { tell } from "./messages";
import { watchChanges } from "./pipeline/changes";
import { Diffs } from "./pipeline/diffs";
import type { Row } from "./pipeline/rows";
import { PipelineView } from "./pipeline/view";
import { type Place, SECTION } from "./protocol";
import { Runner } from "./run";
import { Locator } from "./server/locator";
import { Server } from "./server/server";
import { showStatusBar } from "./statusBar";
import { messageOf, plural } from "./text";

type Origin = Place | vscode.Uri | undefined;

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("MLIR Analyzer", { log: true });
  const locator = new Locator(context, log);
  const server = new Server(context, locator, log);
  running = server;
  void server.restart();

  const changes = watchChanges(context, server);
  const bookmarks = new Bookmarks(context, server);
  const diffs = new Diffs(context, server, bookmarks, changes);
  const view = new PipelineView(context, server, bookmarks, diffs, changes);
  const runner = new Runner(context, server, bookmarks);
  const plot = new MemoryPlot(context, server, bookmarks, changes);
  showStatusBar(context, server, locator);

  const commands: Record<string, (argument: never) => unknown> = {
    run: (origin: Origin) => runner.run(placeOf(origin)),
    runWithInputs: (origin: Origin) => runner.runWithInputs(placeOf(origin)),
    runAndCheckFixes: (origin: Origin) => runner.run(placeOf(origin), { checkFixes: true }),
    showWholeResult: () => runner.showWholeResult(),
    saveResult: () => runner.saveResult(),
    showPipeline: async (origin: Origin) => {
      if (!origin) await adoptActiveLog();
      await view.show(placeOf(origin));
    },
    compile: (origin: Origin) => compile(server, view, placeOf(origin)),
    showMemory: (origin: Origin) => plot.show(placeOf(origin)),
    showAllFunctions: () => view.showAllFunctions(),
    previousStep: () => view.step(-1),
    nextStep: () => view.step(1),
    goToBlame: () => view.goToBlame(),
    openRow: (row: Row) => view.open(row),
    fixAll: (origin: Origin) => fixAll(server, placeOf(origin)),
    selectTarget: () => selectTarget(server, placeOf().uri),
    setPipeline: () => setPipeline(server, placeOf().uri),
    restartServer: () => server.restart(),
    installServer: () => locator.install(),
    showLog: () => log.show(),
  };
  for (const [name, handle] of Object.entries(commands)) {
    const registered = vscode.commands.registerCommand(
      `${SECTION}.${name}`,
      async (argument: never) => {
        try {
          await handle(argument);
        } catch (error) {
          tell("error", messageOf(error));
        }
      },
    );
    context.subscriptions.push(registered);
  }
  context.subscriptions.push(log);
  void vscode.commands.executeCommand("setContext", `${SECTION}.active`, true);
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

async function fixAll(server: Server, { uri }: Place): Promise<void> {
  const { fixed } = await server.execute("fixAll", { uri });
  const count = Object.values(fixed).reduce((sum, more) => sum + more, 0);
  vscode.window.setStatusBarMessage(`Applied ${plural(count, "safe fix", "safe fixes")}.`, 5000);
}
