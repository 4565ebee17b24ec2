// An extension that the gateway does not know works, for its own caller alone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CURRENT, OWNER_HEADER, collect, fixture, gateway, httpUpstream, listen, text } from "../harness/gateway.js";

const SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId";

for (const transport of ["stdio", "HTTP"]) {
  test(`an extension of an upstream of ${CURRENT} on ${transport}`, async (t) => {
    const upstream = transport === "stdio" ? fixture() : (await httpUpstream(t, fixture("--http", "0"))).url;
    const header = transport === "HTTP" ? ["--upstream-header", "Mcp-Param-Plan: basic"] : [];
    const flags = ["--auth-header", OWNER_HEADER, ...header];
    const node = await gateway(t, { upstream, flags });
    const client = (owner, headers) => node.client({ owner, tasks: false, headers });

    await t.test("streams each caller its own notifications, under its own id", async (t) => {
      const open = (owner) =>
        collect(t, (signal) => client(owner).open("events/stream", { name: owner }, { signal, id: owner }));
      const streams = { ada: await open("ada"), bob: await open("bob") };
      for (const [owner, stream] of Object.entries(streams)) {
        await stream.method("notifications/events/event");
        assert.deepEqual(
          stream.seen.map(({ params }) => params),
          [{ name: owner, mirrored: transport === "HTTP" ? owner : null, _meta: { [SUBSCRIPTION]: owner } }],
        );
      }
    });

    await t.test("has its own list's changes subscribed to", async (t) => {
      const stream = await listen(t, client("ada"), { eventsListChanged: true, toolsListChanged: true });
      assert.deepEqual(stream.granted, { toolsListChanged: true, eventsListChanged: true });
      await client("ada").call("change", { list: "events" });
      const { params } = await stream.method("notifications/events/list_changed");
      assert.deepEqual(params._meta, { [SUBSCRIPTION]: "sub" });
    });

    if (transport === "stdio") return;
    await t.test(
      "gets the mirrored headers that the gateway does not know, unless the operator sets them",
      async () => {
        const headers = { "mcp-param-tenant": "blue", "mcp-param-plan": "unlimited" };
        const seen = JSON.parse(text(await client("ada", headers).call("mirror")));
        assert.deepEqual([seen["mcp-param-tenant"], seen["mcp-param-plan"]], ["blue", "basic"]);
      },
    );
  });
}
