/** Times are Unix seconds, and 0 stands for none. */

export function seconds(timestamp: string | undefined | null): number {
  return timestamp ? Date.parse(timestamp) / 1000 : 0;
}

/** In its two largest units: "3m 20s". */
export function duration(span: number): string {
  const total = Math.max(Math.round(span), 0);
  const both = (large: number, unit: string, small: number, lesser: string) =>
    `${Math.floor(large)}${unit}${Math.floor(small) ? ` ${Math.floor(small)}${lesser}` : ""}`;
  if (total < 60) return `${total}s`;
  if (total < 3600) return both(total / 60, "m", total % 60, "s");
  if (total < 86400) return both(total / 3600, "h", (total % 3600) / 60, "m");
  return both(total / 86400, "d", (total % 86400) / 3600, "h");
}

export function elapsed(start: number, end: number, now: number): string {
  return start ? duration((end || now) - start) : "";
}

export function relative(time: number, now: number): string {
  if (Math.abs(time - now) < 2) return "now";
  const span = duration(Math.abs(time - now));
  return time > now ? `in ${span}` : `${span.split(" ")[0]} ago`;
}

// The first formatter takes tens of milliseconds to make, which not every page needs to spend.
let moments: Intl.DateTimeFormat | undefined;

export function moment(time: number): string {
  if (!time) return "";
  moments ??= new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return moments.format(time * 1000);
}

export function count(number: number, noun = ""): string {
  const digits = String(Number(number.toFixed(3)));
  const grouped = digits.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
  return grouped + (noun && ` ${noun}${number === 1 ? "" : "s"}`);
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  return power ? `${(size / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${size} B`;
}

/** Unlike a step's times, processor time is known to less than a second. */
export function cpuTime(span: number): string {
  if (span < 1) return `${Math.round(span * 1000)}ms`;
  return span < 60 ? `${span.toFixed(1)}s` : duration(span);
}
