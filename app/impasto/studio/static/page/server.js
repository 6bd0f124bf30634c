// Requests to the studio's server. Each names the fingerprint of the model that it is meant for.

import { element } from "./dom.js";
import { showWait } from "./notices.js";
import { state } from "./state.js";

/** The server's status for "not yet": it is loading something, and says what. */
const STILL_LOADING = 202;
const RETRY_MS = 300;
const KEEP_DOWNLOAD_MS = 60_000;
const MOST_MEGABYTES = 32;

/** Return the address of an endpoint or a file of a model, by default the current one. */
export function modelAddress(path, fingerprint = state.model) {
  return `api/${encodeURIComponent(fingerprint)}/${path}`;
}

/** Return the name and path of the model that the studio was started with, and all its versions. */
export async function listModels() {
  const reply = await send("api/models", { method: "GET" });
  return reply.json();
}

/** Send `request` to an endpoint and return its answer. The options are those of `post`. */
export async function ask(endpoint, request = {}, options = {}) {
  const reply = await post(endpoint, JSON.stringify(request), options);
  return reply.json();
}

/** Send `request` to an endpoint, and save its answer as a file called `name`. */
export async function download(endpoint, request, name) {
  const reply = await post(endpoint, JSON.stringify(request));
  const href = URL.createObjectURL(await reply.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
}

/** Send one of the user's files to an endpoint, and return its answer. */
export async function upload(endpoint, file) {
  if (file.size > MOST_MEGABYTES * 2 ** 20) {
    throw new Error(`${file.name} is over the limit of ${MOST_MEGABYTES} MB. Make it smaller first.`);
  }
  const reply = await post(withName(endpoint, file), file);
  return reply.json();
}

/** Return an endpoint's address with the name of the file that is sent to it. */
export function withName(endpoint, file) {
  return `${endpoint}?${new URLSearchParams({ name: file.name })}`;
}

/** Send `body` to an endpoint that does slow work, and yield its reports until it ends or `signal` stops it. */
export async function* reports(endpoint, body, signal) {
  try {
    yield* readReports(await post(endpoint, body, { signal }));
  } catch (error) {
    if (!signal.aborted) {
      throw error;
    }
  }
}

async function* readReports(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unfinishedLine + part.value).split("\n");
    unfinishedLine = lines.pop();
    for (const line of lines) {
      const report = JSON.parse(line);
      if (report.error) {
        throw new Error(report.error);
      }
      yield report;
    }
  }
}

/**
 * Post `body` to an endpoint of the model `fingerprint`, and return the reply.
 *
 * While the server is loading something, the page says so, and asks again for as long as `isWanted()` holds.
 */
async function post(endpoint, body, { fingerprint = state.model, signal, isWanted = () => true } = {}) {
  const attempt = () => send(modelAddress(endpoint, fingerprint), { method: "POST", body, signal });
  let reply = await attempt();
  if (reply.status !== STILL_LOADING) {
    return reply;
  }
  const endWait = showWait((await reply.json()).waiting);
  try {
    while (reply.status === STILL_LOADING) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      if (!isWanted()) {
        throw new Error("The request is no longer wanted.");
      }
      reply = await attempt();
    }
    return reply;
  } finally {
    endWait();
  }
}

async function send(address, options) {
  let reply;
  try {
    reply = await fetch(address, options);
  } catch (error) {
    throw new Error("The studio does not answer. Is it still running in its terminal?", { cause: error });
  }
  if (!reply.ok) {
    const answer = await reply.json().catch(() => ({}));
    throw new Error(answer.error ?? `The studio answered with the status ${reply.status}.`);
  }
  return reply;
}
