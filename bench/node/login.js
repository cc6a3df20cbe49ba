// This is ../loginapp with the two limits of rate-limiter-flexible's recipe for a login: 100
// failures a day for an address, and 10 in a row for a name at an address. It reads both before
// the password is checked, and counts afterwards. The recipe is written for Express. The first
// argument chooses that, or node:http alone, which is faster.
import { once } from "node:events";
import { createServer } from "node:http";
import express from "express";
import Redis from "ioredis";
import flexible from "rate-limiter-flexible";

const [framework, listen, valkey] = process.argv.slice(2);
const hour = 3600;
const storeClient = valkey && new Redis(`redis://${valkey}`, { enableOfflineQueue: false });
if (storeClient) await once(storeClient, "ready");

const Limiter = storeClient ? flexible.RateLimiterRedis : flexible.RateLimiterMemory;
const byAddress = new Limiter({ storeClient, keyPrefix: "address", points: 100, duration: 24 * hour, blockDuration: 24 * hour });
// The recipe keeps these for 90 days, which is longer than a timer of the memory store can run.
const byPair = new Limiter({ storeClient, keyPrefix: "pair", points: 10, duration: 20 * 24 * hour, blockDuration: hour });

async function logIn(name, password, address) {
  const pair = `${name}_${address}`;
  const [ofPair, ofAddress] = await Promise.all([byPair.get(pair), byAddress.get(address)]);
  if (ofPair?.consumedPoints > byPair.points || ofAddress?.consumedPoints > byAddress.points) return [429, "refused"];
  if (password !== "right") {
    await Promise.all([byAddress.consume(address), byPair.consume(pair)]);
    return [200, "wrong"];
  }
  if (ofPair?.consumedPoints > 0) await byPair.delete(pair);
  return [200, "welcome"];
}

function onExpress() {
  return express().post("/login", express.urlencoded(), async (request, response) => {
    const [status, answer] = await logIn(request.body.name, request.body.password, request.headers["x-forwarded-for"]);
    response.status(status).end(answer);
  });
}

function onHTTP(request, response) {
  let body = "";
  request.on("data", (chunk) => (body += chunk));
  request.on("end", async () => {
    const form = new URLSearchParams(body);
    const [status, answer] = await logIn(form.get("name"), form.get("password"), request.headers["x-forwarded-for"]);
    response.statusCode = status;
    response.end(answer);
  });
}

const [host, port] = listen.split(":");
createServer(framework === "express" ? onExpress() : onHTTP).listen(port, host);
