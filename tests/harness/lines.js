/** Calls `receive` with each line of JSON. `readline` would also split at U+2028 inside a string. */
export function onJsonLines(stream, receive) {
  let partial = "";
  return stream.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) receive(JSON.parse(line));
  });
}
