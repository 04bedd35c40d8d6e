/** Wording, and keeping the user's text from being read as markup. */

/** Notifications and prompts turn `[label](command:...)` into a link that runs the command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

/** Quick picks turn `$(name)` into an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}

/** One line of a comment in MLIR, whatever the text holds. */
export function asComment(text: string): string {
  return `// ${text.replace(/\s+/g, " ").trim()}\n`;
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${Math.abs(count) === 1 ? one : many}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Splits at spaces, except inside quotes, which are dropped, and inside brackets. */
export function splitInputs(text: string): string[] {
  const inputs = [""];
  let quote: string | undefined;
  let depth = 0;
  for (const character of text) {
    if (character === quote) {
      quote = undefined;
    } else if (!quote && (character === '"' || character === "'")) {
      quote = character;
    } else if (!quote && depth <= 0 && /\s/.test(character)) {
      inputs.push("");
    } else {
      if (!quote) depth += Number(character === "[") - Number(character === "]");
      inputs.push(`${inputs.pop() ?? ""}${character}`);
    }
  }
  return inputs.filter(Boolean);
}
