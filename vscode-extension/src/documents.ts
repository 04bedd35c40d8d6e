/** Which documents the server sees, and which of them a command is meant for. */
import * as vscode from "vscode";
import type { Range } from "vscode-languageclient";
import type { Place } from "./protocol";

/** Other schemes hold copies, such as a pass's output or an old revision, whose findings are noise. */
export const SOURCES = ["file", "untitled"].map((scheme) => ({ scheme, language: "mlir" }));

const DUMP_HEADER = /\/\/ (?:-----\/\/|\*\*\*) IR Dump (?:Before|After) /;

export function isSource(document: vscode.TextDocument): boolean {
  return vscode.languages.match(SOURCES, document) > 0;
}

/** The active editor, or else one in sight, since the focus may be in a diff or the output panel. */
export function sourceEditor(): vscode.TextEditor | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  return [activeTextEditor, ...visibleTextEditors].find(
    (editor) => editor && isSource(editor.document),
  );
}

/** A saved log is usually a .log or .txt file, which the editor gives another language. */
export async function adoptActiveLog(): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  if (document && document.languageId !== "mlir" && DUMP_HEADER.test(document.getText())) {
    await vscode.languages.setTextDocumentLanguage(document, "mlir");
  }
}

function columnOf(uri: string): vscode.ViewColumn {
  const editor = vscode.window.visibleTextEditors.find(
    (shown) => shown.document.uri.toString() === uri,
  );
  return editor?.viewColumn ?? vscode.ViewColumn.One;
}

/** The column to the right of the one that shows a document. */
export function columnBeside(uri: string): vscode.ViewColumn {
  const next = columnOf(uri).valueOf() + 1;
  const groups = vscode.window.tabGroups.all.map(({ viewColumn }) => viewColumn);
  return groups.find((column) => column.valueOf() === next) ?? vscode.ViewColumn.Beside;
}

/** A code lens passes a place, an editor's title bar passes a URI, and the palette passes nothing. */
export function placeOf(argument?: Place | vscode.Uri): Place {
  if (argument && !(argument instanceof vscode.Uri)) return argument;
  const editor = argument
    ? vscode.window.visibleTextEditors.find(
        (shown) => shown.document.uri.toString() === argument.toString(),
      )
    : sourceEditor();
  if (!editor) throw new Error("Open an MLIR file first.");
  return { uri: editor.document.uri.toString(), line: editor.selection.active.line };
}

export function fileName(uri: string): string {
  return vscode.Uri.parse(uri).path.split("/").at(-1) ?? uri;
}

/** Leaves the focus where it is, and turns a preview tab into one that stays. */
export async function reveal(uri: string, selection?: vscode.Range): Promise<vscode.TextEditor> {
  const options = { viewColumn: columnOf(uri), preserveFocus: true, preview: false, selection };
  return vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
}

export function asRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}
