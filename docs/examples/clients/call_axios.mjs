// One call through axios, with axios-retry's defaults.
import axios from "axios";
import axiosRetry from "axios-retry";

axiosRetry(axios, { retries: 3 });

const [method, url] = process.argv.slice(2);
await axios.request({ method, url, data: method === "POST" ? "payload" : undefined });
