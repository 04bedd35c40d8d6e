/** The `// mlir-analyzer: target=... pipeline=...` comments, which override every setting. */

export type DirectiveKey = "target" | "pipeline";

const COMMENT = /\/\/\s*mlir-analyzer:/g;
const ITEM =
  /[ \t]*(?<key>target|pipeline)[ \t]*=[ \t]*(?<value>(?:[^\s{,]|\{[^}\n]*\}|,[ \t]*)*)/y;

/** The offsets of the value in force, which is the last one given. */
export function findDirective(
  text: string,
  key: DirectiveKey,
): { start: number; end: number } | undefined {
  let found;
  for (const comment of text.matchAll(COMMENT)) {
    if (isInString(text.slice(text.lastIndexOf("\n", comment.index) + 1, comment.index))) continue;
    ITEM.lastIndex = comment.index + comment[0].length;
    for (let item; (item = ITEM.exec(text)?.groups);) {
      if (item.key === key)
        found = { start: ITEM.lastIndex - (item.value ?? "").length, end: ITEM.lastIndex };
    }
  }
  return found;
}

/** In a comment, a pipeline ends at a space outside braces, unless a comma comes before it. */
export function asDirectiveValue(value: string): string {
  return value.replace(/(\{[^}]*\})|\s+/g, "$1");
}

function isInString(lineBefore: string): boolean {
  return /^(?:(?!\/\/)[^"])*"/.test(lineBefore.replace(/"(?:[^"\\]|\\.)*"/g, ""));
}
