// Clean-up in reverse order of set-up. `t.after` alone runs in forward order, which would drop a
// schema before the node that uses it has stopped.
const stacks = new WeakMap();

/** Runs `action` when `t` ends. `t` is a test context, or `{ after }` for a whole file. */
export function defer(t, action) {
  if (!stacks.has(t)) {
    const stack = [];
    stacks.set(t, stack);
    t.after(async () => {
      const errors = [];
      while (stack.length > 0) {
        try {
          await stack.pop()();
        } catch (error) {
          errors.push(error);
        }
      }
      if (errors.length > 0) throw errors[0];
    });
  }
  stacks.get(t).push(action);
}

/** In place of `t`, for what lasts until this process exits. Only synchronous clean-up happens. */
export const wholeProcess = {
  after() {
    process.on("exit", () =>
      stacks
        .get(this)
        .reverse()
        .forEach((action) => action()),
    );
  },
};
