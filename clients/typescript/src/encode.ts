/** Turns values into JSON that the server accepts: well-formed UTF-8, within its limits. */

// Far above the 16 KiB that the server keeps, because it looks for the key line in the whole text.
const TEXT_BYTES_MAX = 256 * 1024;
const TEXT_BYTES_MIN = 64;
// The server's 8 MiB also holds after masking, which can lengthen a text.
const EVENT_BYTES_MAX = 7 * 1024 * 1024;
const FREE_TEXT = new Set([
  "command",
  "details",
  "error",
  "input",
  "objective",
  "output",
  "plan",
  "summary",
  "target",
  "text",
]);

/** Keeps the start and the end. Cuts prefer line ends, since half a secret would escape masking. */
export function clip(text: string | Uint8Array, limit = TEXT_BYTES_MAX): string {
  const data = Buffer.from(text);
  if (data.length <= limit) return data.toString();
  const [half, slack] = [limit / 2, limit / 4];
  const headLine = data.lastIndexOf("\n", half - 1);
  const tailLine = data.indexOf("\n", data.length - half);
  const head = headLine >= half - slack ? headLine : half;
  const tail = tailLine >= 0 && tailLine < data.length - half + slack ? tailLine + 1 : data.length - half;
  const [start, end] = [data.toString("utf8", 0, head), data.toString("utf8", tail)];
  return `${start}\n[... ${tail - head} bytes clipped ...]\n${end}`;
}

/** Compact JSON, with the longest texts clipped until it fits in an event. */
export function encode(value: object): string {
  // Twice the limit, so that a text that `clip` has marked is not clipped again without need.
  for (let limit = 2 * TEXT_BYTES_MAX; ; limit /= 2) {
    // Given up once it is too long, since the whole could exceed the longest string there can be.
    let room = limit > TEXT_BYTES_MIN ? EVENT_BYTES_MAX : Infinity;
    const json = JSON.stringify(value, (name, item: unknown) => {
      if (room < 0) return undefined;
      if (typeof item === "bigint") return String(item);
      if (typeof item !== "string") return item ?? undefined;
      const text = FREE_TEXT.has(name) ? clip(item, limit) : item.toWellFormed();
      room -= text.length;
      return text;
    });
    if (room === Infinity || (room >= 0 && Buffer.byteLength(json) <= EVENT_BYTES_MAX)) return json;
  }
}
