import pg from "pg";
import flexible from "rate-limiter-flexible";

import { measure } from "./load.js";

await measure(async ({ url, connections, perHour }) => {
  const storeClient = new pg.Pool({ connectionString: url, max: connections });
  const limiter = await new Promise((resolve, reject) => {
    const made = new flexible.RateLimiterPostgres({ storeClient, points: perHour, duration: 3600 }, (err) => (err ? reject(err) : resolve(made)));
  });
  return (key) => limiter.consume(key);
});
