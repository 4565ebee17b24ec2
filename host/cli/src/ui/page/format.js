// Numbers and times, in words.

/** @param {number} value */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.round(Math.max(0, milliseconds) / 1000);
  if (milliseconds > 0 && milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  const largest = parts.slice(first, first + 2).filter(([count]) => count > 0);
  return first < 0 ? "0 s" : largest.map((part) => part.join(" ")).join(" ");
}

/** @param {string} time In RFC 3339. */
export function ago(time) {
  const passed = Date.now() - Date.parse(time);
  return passed < 2000 ? "just now" : `${duration(passed).split(" ", 2).join(" ")} ago`;
}

/** @param {string} time In RFC 3339. */
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  return bytes < 2 ** 20 ? `${number(bytes / 1024)} KiB` : `${number(bytes / 2 ** 20)} MiB`;
}
