/** Recognises one function of a document again, after edits, a rename or a reload. */

export interface Located {
  name: string;
  /** Where its text starts. */
  offset: number;
}

export interface Mark {
  name: string;
  /** Which of the functions of that name it is, from 0, and how many there are. */
  occurrence: number;
  namesakes: number;
  /** Unset when an edit has replaced the function's start, or the document has been closed. */
  offset?: number;
}

export interface Change {
  rangeOffset: number;
  rangeLength: number;
  text: string;
}

export function markOf(chosen: Located, all: Located[]): Mark {
  const namesakes = all.filter(({ name }) => name === chosen.name);
  const { name, offset } = chosen;
  return { name, offset, occurrence: namesakes.indexOf(chosen), namesakes: namesakes.length };
}

/** Where an offset is after a change, or undefined if the change removed the character there. */
export function moved(offset: number | undefined, change: Change): number | undefined {
  if (offset === undefined || offset < change.rangeOffset) return offset;
  if (offset < change.rangeOffset + change.rangeLength) return undefined;
  return offset + change.text.length - change.rangeLength;
}

/** The function that starts at the mark, or else the one of its name if that is beyond doubt. */
export function findMarked<T extends Located>(mark: Mark, all: T[]): T | undefined {
  const namesakes = all.filter(({ name }) => name === mark.name);
  return (
    all.find(({ offset }) => offset === mark.offset) ??
    (namesakes.length === mark.namesakes ? namesakes[mark.occurrence] : undefined)
  );
}
