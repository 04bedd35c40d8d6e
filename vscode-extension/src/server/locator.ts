/** Describes this window to the search for a server, and offers to install one when that fails. */
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { OPEN_PATH_SETTING, SHOW_LOG, tell } from "../messages";
import { SECTION } from "../protocol";
import { messageOf } from "../text";
import { BadSetting, type Surroundings, findServer, searchPathWith } from "./discovery";
import { PrivateEnvironment, findPython } from "./privateEnvironment";

/** The part of the Python extension's interface that we use. */
interface PythonApi {
  environments: {
    getActiveEnvironmentPath(folder?: vscode.Uri): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

export interface Launch {
  executable: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export class Locator {
  private readonly changed = new vscode.EventEmitter<void>();
  /** Fires when the search may now have another outcome. */
  readonly onDidChange = this.changed.event;
  private readonly environment: PrivateEnvironment;
  private python?: PythonApi;
  isInstalling = false;
  private readonly installing = new vscode.EventEmitter<void>();
  /** Fires when an install starts or ends. */
  readonly onDidChangeInstalling = this.installing.event;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const folder = context.globalStorageUri.fsPath;
    this.environment = new PrivateEnvironment(folder, context.asAbsolutePath("wheel"));
    context.subscriptions.push(
      this.changed,
      this.installing,
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.changed.fire()),
      vscode.workspace.onDidChangeConfiguration((event) => {
        const keys = [`${SECTION}.path`, `${SECTION}.toolPaths`];
        if (keys.some((key) => event.affectsConfiguration(key))) this.changed.fire();
      }),
    );
  }

  /** Finds a server, or else tells the user why there is none. */
  async locate(): Promise<Launch | undefined> {
    const around = await this.surroundings();
    try {
      const executable = await findServer(around, (line) => this.log.info(line));
      const toolPaths = vscode.workspace.getConfiguration(SECTION).get<string[]>("toolPaths", []);
      const env = { ...process.env, PATH: searchPathWith(toolPaths, around) };
      if (executable) return { executable, cwd: around.cwd, env };
      if (!this.isInstalling) this.offerToInstall(around);
    } catch (error) {
      if (!(error instanceof BadSetting)) throw error;
      tell("error", error.message, OPEN_PATH_SETTING);
    }
    return undefined;
  }

  async install(): Promise<void> {
    if (this.isInstalling) return;
    this.isInstalling = true;
    this.installing.fire();
    const abort = new AbortController();
    const location = vscode.ProgressLocation.Notification;
    try {
      await vscode.window.withProgress(
        { location, title: "Installing mlir-analyzer", cancellable: true },
        async (_, token) => {
          token.onCancellationRequested(() => abort.abort());
          const python = await findPython(await this.surroundings());
          this.log.info(`Installing with ${python}`);
          const onOutput = (text: string) => this.log.info(text.trimEnd());
          await this.environment.install(python, { signal: abort.signal, onOutput });
        },
      );
      this.changed.fire();
    } catch (error) {
      if (!abort.signal.aborted)
        tell("error", `mlir-analyzer was not installed: ${messageOf(error)}`, SHOW_LOG);
    } finally {
      this.isInstalling = false;
      this.installing.fire();
    }
  }

  private offerToInstall({ trusted, privateCopy }: Surroundings): void {
    const searched = trusted
      ? "in the workspace's Python environment or on PATH"
      : "on PATH, and an untrusted workspace can't supply it";
    const problem =
      this.environment.isInstalled && !privateCopy
        ? "mlir-analyzer's private copy is from another version of this extension."
        : `mlir-analyzer was not found ${searched}.`;
    this.log.warn(problem);
    const offer =
      "Install the copy packed in this extension into a private environment? " +
      "That needs Python 3.11 or later, and pip downloads its dependencies.";
    tell("warning", `${problem} ${offer}`, { Install: () => this.install(), ...OPEN_PATH_SETTING });
  }

  private async surroundings(): Promise<Surroundings> {
    const trusted = vscode.workspace.isTrusted;
    const roots = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri);
    const folders = roots.filter((uri) => uri.scheme === "file").map((uri) => uri.fsPath);
    return {
      // The manifest lists this setting as restricted, so an untrusted workspace's value is withheld.
      setting: vscode.workspace.getConfiguration(SECTION).get("path", "").trim(),
      trusted,
      folders,
      interpreters: trusted ? await this.interpreters(roots) : [],
      searchPath: process.env.PATH ?? "",
      home: os.homedir(),
      privateCopy: await this.environment.executable(),
      // Version managers' shims choose what to run by files in the current folder.
      cwd: (trusted ? folders[0] : undefined) ?? this.context.extensionPath,
    };
  }

  private async interpreters(roots: vscode.Uri[]): Promise<string[]> {
    try {
      if (!this.python) {
        this.python = await vscode.extensions
          .getExtension<PythonApi>("ms-python.python")
          ?.activate();
        const listener = this.python?.environments.onDidChangeActiveEnvironmentPath(() =>
          this.changed.fire(),
        );
        if (listener) this.context.subscriptions.push(listener);
      }
      return (roots.length ? roots : [undefined])
        .map((root) => this.python?.environments.getActiveEnvironmentPath(root).path ?? "")
        .filter((file) => path.isAbsolute(file));
    } catch (error) {
      this.log.warn(`The Python extension named no interpreter: ${messageOf(error)}`);
      return [];
    }
  }
}
