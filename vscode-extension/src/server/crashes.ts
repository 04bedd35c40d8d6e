export const MOST_CRASHES = 5;
export const WINDOW_MINUTES = 3;

/** Tells a server that crashed once from one that will go on crashing. */
export class Crashes {
  private times: number[] = [];

  /** Notes a crash, and says whether another start is worth trying. */
  allowRestart(now: number): boolean {
    this.times = [...this.times.filter((time) => now - time < WINDOW_MINUTES * 60_000), now];
    return this.times.length < MOST_CRASHES;
  }
}
