/** How long things took. A retry keeps steps from earlier tries, and restarts their groups' times. */

import { isGroup, type Step } from "./feed";
import type { Unit } from "./tree";

export interface Span {
  start: number;
  /** 0 while it goes on. */
  end: number;
}

// Times are whole seconds, and one step follows another within a few.
const SHORTEST_IDLE = 3;

export class Clock {
  /** The times at which no step ran, before the last retry. They do not count. */
  readonly idle: Span[] = [];
  readonly #retriedAt: number;
  readonly #spans = new Map<Unit, Span>();

  /** `began` is the start of the last try. */
  constructor(units: Iterable<Unit>, began: number) {
    const kept: Step[] = [];
    for (const { step, members } of units) {
      if (step.start && step.start < began && !members.length && !isGroup(step)) kept.push(step);
    }
    this.#retriedAt = kept.length ? began : 0;
    kept.sort((a, b) => a.start - b.start);
    let busyUntil = kept[0]?.start ?? began;
    for (const { start, end } of [...kept, { start: began, end: began }]) {
      if (start - busyUntil >= SHORTEST_IDLE) this.idle.push({ start: busyUntil, end: start });
      busyUntil = Math.max(busyUntil, end || began);
    }
  }

  /** A time, less all the idle time before it. */
  at(time: number): number {
    let idle = 0;
    for (const { start, end } of this.idle) idle += Math.max(Math.min(time, end) - start, 0);
    return time - idle;
  }

  /** A group's covers the steps that a retry kept in it. */
  spanOf(unit: Unit): Span {
    const { step, members } = unit;
    if (!this.#retriedAt || !members.length) return step;
    let span = this.#spans.get(unit);
    if (!span) {
      let [start, last] = [Infinity, 0];
      for (const inner of members.map((member) => this.spanOf(member))) {
        start = Math.min(start, inner.start || start);
        last = Math.max(last, inner.start ? inner.end || Infinity : 0);
      }
      const isKept = step.end && last && last < this.#retriedAt;
      span = start < this.#retriedAt ? { start, end: isKept ? last : step.end } : step;
      this.#spans.set(unit, span);
    }
    return span;
  }

  /** In seconds. */
  took(unit: Unit, now: number): number {
    const { start, end } = this.spanOf(unit);
    return start ? this.at(end || now) - this.at(start) : 0;
  }
}
