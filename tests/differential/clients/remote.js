// Clients in other languages. Each is one process that holds many sessions, and is driven by lines of
// JSON: `{ id, session, operation, ...arguments }` gets `{ id, result }` or `{ id, error }`, and what
// a session's handlers see arrives as `{ session, event }`.
//
// | Operation | Arguments | Does |
// |---|---|---|
// | connect | transport, command or url, roots, bare | Gives the server's greeting. A bare client declares no capabilities |
// | send | method, params | Makes a request with the SDK's own function for that method |
// | call | params | Calls a tool, and follows its task if the client supports tasks |
// | cancel | | Cancels that call |
// | subscribe | uri | Asks for changes to the tool list and to a resource |
// | setRoots | roots | Changes the roots, and tells the server if the revision allows |
// | close | | Disconnects |
import { onJsonLines } from "../../harness/lines.js";
import { start } from "../../harness/process.js";

const OPERATIONS = ["connect", "send", "call", "cancel", "subscribe", "setRoots", "close"];

/** Starts a client process, and gives a function that makes a session in it. */
export function remoteClient(t, [command, ...args]) {
  const child = start(t, command, args, { capture: false });
  const [waiting, listeners] = [new Map(), []];
  let lastId = 0;
  onJsonLines(child.process.stdout, ({ id, session, event, result, error }) => {
    if (event) return listeners[session](event);
    const { resolve, reject } = waiting.get(id);
    waiting.delete(id);
    return error ? reject(error) : resolve(result);
  });
  const exited = child.closed.then(() => Promise.reject(new Error(`the client exited:\n${child.stderr}`)));
  exited.catch(() => {});

  return (emit) => {
    const session = listeners.push(emit) - 1;
    const perform = (operation) => (given) => {
      const reply = Promise.withResolvers();
      waiting.set(++lastId, reply);
      child.stdin.write(`${JSON.stringify({ id: lastId, session, operation, ...given })}\n`);
      return Promise.race([reply.promise, exited]);
    };
    return Object.fromEntries(OPERATIONS.map((operation) => [operation, perform(operation)]));
  };
}
