// Seeded randomness for property tests. `TEST_SEED` replays or varies a run.
export function seeded(t, seed = Number(process.env.TEST_SEED ?? 1)) {
  t.diagnostic(`TEST_SEED=${seed}`);
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * bound);
  };
  const pick = (items) => items[below(items.length)];
  const shuffle = (items) =>
    items
      .map((item) => [below(2 ** 30), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return { below, pick, shuffle };
}
