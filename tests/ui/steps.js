// Only embedded servers have steps, so this task is written through the JavaScript library.
import pg from "pg";
import { Store } from "../../host/js/dist/index.js";
import { defer } from "../harness/cleanup.js";

/** Gives the id of a running task that has finished one step and begun another. */
export async function withSteps(t, { url, schema, channel }) {
  const database = new pg.Pool({ connectionString: url });
  defer(t, () => database.end());
  const store = await Store.open({ database, schema, channel, service: "bookings" });
  defer(t, () => store.close());
  const { task, worker } = await store.create("ada", { tool: "book_trip", call: "{}" });
  await worker.finishStep("reserve", '{"seat":12345678901234567890}');
  await worker.beginStep("charge");
  return task.id;
}
