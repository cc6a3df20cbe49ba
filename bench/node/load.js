// measure is load.run in load.go for a peer in Node. It reads its orders from standard
// input, and prints the calls a second. open gets the orders' settings, and returns a
// function that makes one request for a key, and rejects unless that is admitted.
import { json } from "node:stream/consumers";

export async function measure(open) {
  const { callers, keys, warmUpMs, spanMs, settings } = await json(process.stdin);
  const request = await open(settings);
  const run = async (ms) => {
    const start = performance.now();
    let calls = 0;
    const caller = async () => {
      while (performance.now() - start < ms) {
        await request(keys[++calls % keys.length]);
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
    return (1000 * calls) / (performance.now() - start);
  };
  await run(warmUpMs);
  const perSecond = await run(spanMs);
  process.stdout.write(`${perSecond}\n`, () => process.exit(0)); // the peer's connections would keep it running
}
