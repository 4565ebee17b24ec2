// The places where two JSON values differ.

const isObject = (value) => typeof value === "object" && value !== null;

/**
 * Gives `{ path, direct, through }` for each. An object that is missing on one side is compared with
 * an empty one, so that each of its members is judged alone; this applies only to `_meta`.
 */
export function* differences(direct, through, path = []) {
  const isMeta = path.at(-1) === "_meta";
  const [left, right] = isMeta ? [direct ?? {}, through ?? {}] : [direct, through];
  if (isObject(left) && isObject(right) && Array.isArray(left) === Array.isArray(right)) {
    for (const key of new Set([...Object.keys(left), ...Object.keys(right)]))
      yield* differences(left[key], right[key], [...path, key]);
  } else if (left !== right) {
    yield { path: path.join(" "), direct, through };
  }
}

const show = (value) => JSON.stringify(value)?.slice(0, 300) ?? "nothing";

export const describe = ({ scenario, path, direct, through }) =>
  `${scenario}: ${path}: directly ${show(direct)}, through the gateway ${show(through)}`;
