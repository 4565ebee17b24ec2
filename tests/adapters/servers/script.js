// The one tool that every server under test has, under several names. Its arguments say what it does:
// `folder` holds its journal and gates, and `script` is a list of these actions.
//
//   { note }             append a line to the journal
//   { gate }             wait until the folder has a file of that name
//   { pause }            wait so many milliseconds
//   { fail }             fail with this JSON-RPC error
//   { round, request }   end a round with a question under that key
//   { checkpoint: true } end a round with a new state and no question
//   { ask, request }     ask under that key, and wait for the answer
//   { sleep, ms }        sleep under that name
//   { step, once, do }   run actions as a step, which notes `NAME NONCE` and gives the nonce
//   { attempt }          run actions, and give the message of their error
//   { together }         run these lists of actions side by side
//   { race }             run these lists side by side, and give the index of the first to end
//   { aside, polls, do } in Rust only: poll `aside` so many times, run `do`, and then finish `aside`
//
// Its result is text: the JSON of a list of every answer and every value given.
// `tests/rust/src/bin/rmcp-adapter` is the same in Rust.
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

/** Each tool's settings, in the JavaScript adapter's words. */
export const TOOLS = {
  plain: {},
  idempotent: { annotations: { idempotentHint: true } },
  read_only: { annotations: { readOnlyHint: true } },
  repeatable: { repeatable: true },
  distrusted: { annotations: { readOnlyHint: true }, repeatable: false },
  limited: {},
  brief: { ttl: 600_000, keepMs: 1 },
  resumable: { resumable: true },
  resumable_brief: { resumable: true, ttl: 600_000 },
};

async function perform(actions, folder, context) {
  const note = (line) => appendFileSync(join(folder, "journal"), `${line}\n`);
  const nested = (actions) => perform(actions, folder, context);
  const values = [];
  for (const action of actions) {
    if (action.note) note(action.note);
    if (action.pause) await pause(action.pause);
    while (action.gate && !existsSync(join(folder, action.gate))) await pause(10, null, { signal: context.signal });
    if (action.fail) throw context.error(action.fail);
    if (action.ask) values.push((await context.ask({ [action.ask]: action.request }))[action.ask]);
    if (action.sleep) await context.sleep(action.sleep, action.ms);
    if (action.attempt) values.push(await nested(action.attempt).catch((error) => error.message));
    if (action.together) values.push(await Promise.all(action.together.map(nested)));
    if (action.race) values.push(await Promise.race(action.race.map((list, index) => nested(list).then(() => index))));
    if (action.step) {
      const work = async (nonce = randomUUID()) => {
        note(`${action.step} ${nonce}`);
        await nested(action.do ?? []);
        return nonce;
      };
      values.push(await context.step(action.step, work, { once: action.once }));
    }
  }
  return values;
}

export async function runScript({ folder, script }, context) {
  const { at, values } = JSON.parse(context.requestState ?? '{"at":0,"values":[]}');
  const asked = script[at - 1]?.round;
  if (asked) values.push(context.inputResponses[asked]);

  const end = script.findIndex((action, index) => index >= at && (action.round || action.checkpoint));
  values.push(...(await perform(script.slice(at, end < 0 ? undefined : end), folder, context)));
  if (end < 0) return { content: [{ type: "text", text: JSON.stringify(values) }] };
  const { round, request } = script[end];
  const requestState = JSON.stringify({ at: end + 1, values });
  return { resultType: "input_required", ...(round && { inputRequests: { [round]: request } }), requestState };
}
