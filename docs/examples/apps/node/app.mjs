// A sign-up service that asks a provider whether each address is valid. Its retry
// policy is the one line that most people write: it has no backoff, no jitter and
// no timeout, so a rehearsal has something to find.
import { createServer } from "node:http";
import axios from "axios";
import axiosRetry from "axios-retry";

const provider = axios.create({ baseURL: process.env.HERDLAB_URL });
axiosRetry(provider, { retries: 3 });

// One line for each attempt, to set beside herdlab's count.
provider.interceptors.request.use((request) => {
  console.log("attempt", request.params.email);
  return request;
});

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function signUp(request, response) {
  const email = new URL(request.url ?? "/", "http://app").searchParams.get("email");
  if (!email) {
    response.writeHead(400).end("give an email\n");
    return;
  }
  try {
    const { data } = await provider.get("/v1/validate", { params: { email } });
    response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify({ address: data.result }));
  } catch {
    response.writeHead(502).end("try again later\n");
  }
}

createServer(signUp).listen(Number(process.env.PORT ?? 3000), "127.0.0.1");
