// Loaded before the published everything server, which would listen on a fixed port of every address.
// This gives it a free loopback port instead, and prints its URL as the other servers do.
import { Server } from "node:http";

const { listen } = Server.prototype;
const path = process.argv.includes("sse") ? "/sse" : "/mcp";

Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`http://127.0.0.1:${this.address().port}${path}`));
};
