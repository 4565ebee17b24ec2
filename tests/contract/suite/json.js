// JSON text that a careless store would change, and random text like it.
export const AWKWARD_JSON = [
  String.raw`"\u0000"`,
  String.raw`{"\u0000":"\ud800","b":"\udc00\ud800"}`,
  '"😀 é \u2028 \ufeff \uffff"',
  '{"zip":{},"a":{}}',
  '{"a":1,"a":2}',
  "[1970670598291982290,18446744073709551617,1.10,-0,1E+2,1e999]",
  ' {\t"spaced" :\r\n[ ] } ',
  String.raw`"\\x00 \/ \" ' $1 $$ {a,b} %s"`,
  "null",
  '""',
  '"NULL"',
];

/** Text that is special to SQL, array literals, JSON or a UTF-8 decoder. */
export const AWKWARD_TEXT = [
  "😀",
  "NULL",
  "null",
  "{a,b}",
  '"',
  "\\",
  "\\x41",
  "'",
  " a ",
  "$1",
  "a,b",
  "\n",
  "\ufeffmark",
  "__proto__",
  "%_",
];

const SCALARS = ["0", "-0", "1.10", "1e-7", "18446744073709551617", "true", "false", "null"];
const PIECES = ["a", "é", "😀", " ", "'", ",", "{", "]", "\\\\", '\\"', "\\n", "\\u0000", "\\ud800", "\\u00e9", "\\/"];

export function randomJson(random, depth = 4) {
  const some = (most, make) => Array.from({ length: random.below(most + 1) }, make);
  const space = () => random.pick(["", "", "", " ", "\n\t"]);
  const string = () => `"${some(8, () => random.pick(PIECES)).join("")}"`;
  const inner = () => randomJson(random, depth - 1);
  const kinds = [
    () => random.pick(SCALARS),
    string,
    () => `[${some(4, inner).join(",")}]`,
    () => `{${some(4, () => `${string()}${space()}:${inner()}`).join(",")}}`,
  ];
  return space() + kinds[random.below(depth > 0 ? 4 : 2)]() + space();
}
