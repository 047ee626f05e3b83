// Asks `display gui`.

/** @import {Backend} from "erprof/types.js" */

/** @type {Backend} */
export async function askServer(query) {
  const response = await fetch("query", { method: "POST", body: JSON.stringify(query) }).catch(() => null);
  if (!response) return { error: "The server has ended. Run `display gui` again." };
  return response.ok ? response.json() : { error: await response.text() };
}
