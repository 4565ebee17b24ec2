// Requests to the program, with the secret from the link that it printed.

/** A request that failed. `status` is 0 when the program did not answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Moves the secret out of the address, so that addresses can be shared. It is not kept in a cookie,
 * which the browser would also send to every other port of this host.
 */
export function keepSecret() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("secret");
  if (!secret) return;
  localStorage.setItem("secret", secret);
  history.replaceState(null, "", location.pathname + location.search);
}

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
export async function request(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("secret")}` };
  const response = await fetch(`/api${path}`, { ...options, headers }).catch(() => {
    throw new Failure(0, "Check that `mcp-durable ui` is still running.");
  });
  if (!response.ok) throw new Failure(response.status, (await response.json()).error);
  return response;
}

/** @type {(path: string, options?: RequestInit) => Promise<any>} */
export const json = async (path, options) => (await request(path, options)).json();
