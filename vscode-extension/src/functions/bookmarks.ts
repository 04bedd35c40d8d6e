/** Keeps track of the functions that views and diffs show, also across a reload of the window. */
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { asRange } from "../documents";
import type { FunctionInfo, Place } from "../protocol";
import type { Server } from "../server/server";
import { type Located, type Mark, findMarked, markOf, moved } from "./marks";

const STORAGE_KEY = "bookmarks";
const MOST_KEPT = 100;

export type Listed = FunctionInfo & Located;

/** A whole document, or the function in it that a bookmark's id stands for. */
export interface Subject {
  uri: string;
  bookmark?: string;
  compiled?: boolean;
}

interface Bookmark extends Mark {
  id: string;
  uri: string;
}

export class Bookmarks {
  /** The most recently made comes last. */
  private all: Bookmark[];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    this.all = context.workspaceState.get<Bookmark[]>(STORAGE_KEY, []);
    context.subscriptions.push(
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        for (const each of this.in(document.uri))
          each.offset = contentChanges.reduce(moved, each.offset);
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        for (const each of this.in(uri)) each.offset = undefined;
      }),
    );
  }

  /** The functions of the document as it is now. */
  async list(uri: string): Promise<Listed[]> {
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
    for (;;) {
      const asked = document.version;
      const { functions } = await this.server.execute("listFunctions", { uri });
      if (document.version !== asked) continue;
      return functions.map((each) => ({
        ...each,
        offset: document.offsetAt(asRange(each.range).start),
      }));
    }
  }

  /** Bookmarks the function at a place. With none there, the subject is the whole document. */
  async subjectAt(place: Place): Promise<Subject> {
    const { uri, compiled } = place;
    if (compiled) return { uri, compiled };
    const functions = await this.list(uri);
    const chosen = functionAt(place, functions);
    if (!chosen) return { uri };
    const same = this.all.find(
      (each) => each.uri === uri && findMarked(each, functions) === chosen,
    );
    const bookmark = { id: same?.id ?? randomUUID(), uri, ...markOf(chosen, functions) };
    this.all = [...this.all.filter((each) => each !== same), bookmark].slice(-MOST_KEPT);
    this.save();
    return { uri, bookmark: bookmark.id };
  }

  /** Where a subject is now. Throws if its function has gone. */
  async placeOf({ uri, bookmark: id, compiled }: Subject): Promise<Place> {
    if (id === undefined) return { uri, compiled };
    const functions = await this.list(uri);
    const bookmark = this.all.find((each) => each.id === id);
    const found = bookmark && findMarked(bookmark, functions);
    if (!found) throw new Error(`${bookmark ? `@${bookmark.name}` : "the function"} has gone`);
    Object.assign(bookmark, markOf(found, functions), { uri });
    this.save();
    return { uri, function: found.name, line: found.range.start.line };
  }

  private in(uri: vscode.Uri): Bookmark[] {
    return this.all.filter((each) => each.uri === uri.toString());
  }

  /** Offsets are left out, since the file may change while the window is closed. */
  private save(): void {
    const kept = this.all.map((each) => ({ ...each, offset: undefined }));
    void this.context.workspaceState.update(STORAGE_KEY, kept);
  }
}

/** The innermost function around a place's line, or else the first that has its name. */
export function functionAt({ line, function: name }: Place, all: Listed[]): Listed | undefined {
  const named = all.filter((each) => name === undefined || each.name === name);
  const around = named.filter(
    ({ range }) => line !== undefined && range.start.line <= line && line <= range.end.line,
  );
  return around.at(-1) ?? (name === undefined ? undefined : named[0]);
}
