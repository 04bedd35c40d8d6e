/** Presents rows as the items of a tree view. */
import * as vscode from "vscode";
import { SECTION } from "../protocol";
import type { Mark, Row } from "./rows";

const OPEN_ROW = `${SECTION}.openRow`;
/** A step with more findings than this starts folded, so that the next steps stay in sight. */
const MOST_UNFOLDED = 5;

const ICONS: Record<Mark, [icon: string, colour?: string]> = {
  input: ["file-code"],
  fold: ["ellipsis", "disabledForeground"],
  unchanged: ["circle-outline", "disabledForeground"],
  changed: ["circle-filled"],
  error: ["error", "problemsErrorIcon.foreground"],
  warning: ["warning", "problemsWarningIcon.foreground"],
  info: ["info", "problemsInfoIcon.foreground"],
};

export class Tree implements vscode.TreeDataProvider<Row> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  rows: Row[] = [];

  show(rows: Row[]): void {
    if (JSON.stringify(rows) === JSON.stringify(this.rows)) return;
    this.rows = rows;
    this.changed.fire(undefined);
  }

  getChildren(row?: Row): Row[] {
    return row ? row.children : this.rows;
  }

  getParent(row: Row): Row | undefined {
    return this.rows.find((parent) => parent.children.includes(row));
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const count = row.children.length;
    const [icon, colour] = ICONS[row.mark];
    const state =
      count === 0 ? None : count > MOST_UNFOLDED || row.mark === "fold" ? Collapsed : Expanded;
    const item = new vscode.TreeItem(row.label, state);
    item.id = row.id;
    item.description = row.description;
    item.tooltip = row.tooltip;
    item.iconPath = new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined);
    if (row.mark !== "fold") item.command = { command: OPEN_ROW, title: "Open", arguments: [row] };
    return item;
  }
}
