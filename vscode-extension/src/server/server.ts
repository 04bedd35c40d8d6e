/** Keeps one language server running, and forwards commands to it. */
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { SOURCES } from "../documents";
import { type Level, SHOW_LOG, tell } from "../messages";
import { type Commands, type Place, SECTION, type Status } from "../protocol";
import { messageOf, withoutLinks } from "../text";
import { Crashes, MOST_CRASHES, WINDOW_MINUTES } from "./crashes";
import type { Launch, Locator } from "./locator";

export type State = "starting" | "running" | "stopped";

const LEVELS: Partial<Record<lsp.MessageType, Level>> = {
  [lsp.MessageType.Error]: "error",
  [lsp.MessageType.Warning]: "warning",
};

/** Logs what the library would announce: `Server` says those things itself, once. */
class QuietClient extends lsp.LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  state: State = "starting";
  private client?: lsp.LanguageClient;
  private crashes = new Crashes();
  /** Starts and stops wait for each other, so that there are never two servers. */
  private queue = Promise.resolve();
  private isStartDue = false;
  private readonly statuses = new Map<string, Status>();
  private readonly compiledUris = new Set<string>();
  private readonly changed = new vscode.EventEmitter<void>();
  /** Fires when the state, or the settings in force for a document, have changed. */
  readonly onDidChange = this.changed.event;
  private readonly compiled = new vscode.EventEmitter<string>();
  /** Fires with a document's URI when a compile of it has a verdict, and again with cures. */
  readonly onDidCompile = this.compiled.event;

  constructor(
    context: vscode.ExtensionContext,
    private readonly locator: Locator,
    private readonly log: vscode.LogOutputChannel,
  ) {
    context.subscriptions.push(
      this.changed,
      this.compiled,
      locator.onDidChange(() => this.restart()),
      this.onDidCompile((uri) => this.compiledUris.add(uri)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        this.statuses.delete(uri.toString());
        this.compiledUris.delete(uri.toString());
      }),
    );
  }

  statusOf(uri: string): Status | undefined {
    return this.statuses.get(uri);
  }

  hasCompiled(uri: string): boolean {
    return this.compiledUris.has(uri);
  }

  restart(): Promise<void> {
    this.crashes = new Crashes();
    // Granting trust changes the settings too, and one start will do for both.
    if (this.isStartDue) return this.queue;
    this.isStartDue = true;
    return this.enqueue(() => this.start());
  }

  stop(): Promise<void> {
    return this.enqueue(() => this.endClient());
  }

  async execute<Name extends keyof Commands>(
    name: Name,
    argument: Commands[Name]["argument"],
    token?: vscode.CancellationToken,
  ): Promise<Commands[Name]["result"]> {
    const client = await this.clientFor(argument.uri);
    const params = { command: `${SECTION}.${name}`, arguments: [argument] };
    const { type } = lsp.ExecuteCommandRequest;
    return (await client.sendRequest(type, params, token)) as Commands[Name]["result"];
  }

  /** Cancelling this, unlike cancelling a request, still gives the result as far as it got. */
  async executeWithProgress<Name extends keyof Commands>(
    name: Name,
    argument: Commands[Name]["argument"],
    title: string,
    stop: vscode.CancellationTokenSource,
  ): Promise<Commands[Name]["result"]> {
    const client = await this.clientFor(argument.uri);
    const workDoneToken = randomUUID();
    const params = { command: `${SECTION}.${name}`, arguments: [argument], workDoneToken };
    const passOn = () => {
      if (stop.token.isCancellationRequested && client.isRunning()) {
        const { type } = lsp.WorkDoneProgressCancelNotification;
        void client.sendNotification(type, { token: workDoneToken });
      }
    };
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    return vscode.window.withProgress(options, async (bar, button) => {
      const listeners = vscode.Disposable.from(
        button.onCancellationRequested(() => stop.cancel()),
        stop.token.onCancellationRequested(passOn),
        client.onProgress(lsp.WorkDoneProgress.type, workDoneToken, (value) => {
          // The server knows the token only from now on.
          if (value.kind === "begin") passOn();
          else if (value.message) bar.report({ message: withoutLinks(value.message) });
        }),
      );
      try {
        const { type } = lsp.ExecuteCommandRequest;
        return (await client.sendRequest(type, params)) as Commands[Name]["result"];
      } finally {
        listeners.dispose();
      }
    });
  }

  private async clientFor(uri: string): Promise<lsp.LanguageClient> {
    await this.queue;
    // The editor closes a document that is out of sight, though its diffs may still be shown.
    await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
    if (!this.client?.isRunning()) throw new Error("The mlir-analyzer server is not running.");
    return this.client;
  }

  private enqueue(work: () => Promise<void>): Promise<void> {
    this.queue = this.queue.then(work).catch((error: unknown) => {
      this.enter("stopped");
      tell("error", `mlir-analyzer did not start: ${messageOf(error)}`, SHOW_LOG);
    });
    return this.queue;
  }

  private async start(): Promise<void> {
    this.enter("starting");
    await this.endClient();
    this.isStartDue = false;
    const launch = await this.locator.locate();
    if (launch) {
      this.client = this.createClient(launch);
      await this.client.start();
    }
    this.enter(launch ? "running" : "stopped");
  }

  private async endClient(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    this.statuses.clear();
    this.compiledUris.clear();
    // A server that doesn't answer in time is killed by the library.
    await client?.dispose().catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  private createClient({ executable, cwd, env }: Launch): lsp.LanguageClient {
    const client = new QuietClient(
      SECTION,
      "MLIR Analyzer",
      { command: executable, args: ["serve"], options: { cwd, env } },
      {
        documentSelector: SOURCES,
        outputChannel: this.log,
        markdown: { isTrusted: false, supportHtml: false },
        initializationOptions: {
          ...vscode.workspace.getConfiguration().get<object>(SECTION),
          allowRun: vscode.workspace.isTrusted,
          clientShowsResults: true,
        },
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
          closed: () => {
            if (this.client === client && this.state === "running") this.recover();
            return {
              action: lsp.CloseAction.DoNotRestart,
              handled: true,
              message: "The server ended unexpectedly.",
            };
          },
        },
      },
    );
    client.onNotification(`${SECTION}/status`, (status: Status) => {
      this.statuses.set(status.uri, status);
      this.changed.fire();
    });
    client.onNotification(`${SECTION}/compiled`, ({ uri }: Place) => this.compiled.fire(uri));
    client.onNotification(lsp.ShowMessageNotification.type, ({ type, message }) =>
      tell(LEVELS[type] ?? "info", message),
    );
    return client;
  }

  private recover(): void {
    if (this.crashes.allowRestart(Date.now())) {
      void this.enqueue(async () => {
        // The library finishes clearing up after the crash before the next turn of the event loop.
        await new Promise(setImmediate);
        await this.start();
      });
      return;
    }
    this.enter("stopped");
    const text = `mlir-analyzer crashed ${MOST_CRASHES} times in ${WINDOW_MINUTES} minutes, and stays stopped.`;
    tell("error", text, { Restart: () => this.restart(), ...SHOW_LOG });
  }

  private enter(state: State): void {
    this.state = state;
    this.changed.fire();
  }
}
