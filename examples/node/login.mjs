// A login with a second factor, guarded through slowdoor's decision API. It needs Node 18
// or later, and this in slowdoor's settings:  guards: {otp: {preset: code}}
//
//   SLOWDOOR_API_TOKEN=... node login.mjs
//   curl -d 'username=mara&password=open-sesame' http://127.0.0.1:3000/login
//
// The user odo has the same password and a second factor, whose code is printed here.
//
//   curl -d 'ticket=...&code=...' http://127.0.0.1:3000/code
import { createHash, createHmac, randomInt, randomUUID, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const api = (process.env.SLOWDOOR_URL ?? "http://127.0.0.1:8081") + "/api/v0/";
const token = process.env.SLOWDOOR_API_TOKEN;

// call returns slowdoor's answer, or null if it gave none.
async function call(route, body) {
  try {
    const response = await fetch(api + route, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(7000), // it may wait 5 seconds for attempts in flight
    });
    if (!response.ok && response.status !== 429) throw new Error(`status ${response.status}`);
    return await response.json();
  } catch (error) {
    console.error("slowdoor gave no answer:", error.message);
    return null;
  }
}

// clientOf returns what slowdoor needs to know of a request.
function clientOf(request) {
  return {
    device: /(?:^|; )slowdoor_device=([^;]*)/.exec(request.headers.cookie ?? "")?.[1],
    peer: request.socket.remoteAddress,
    forwarded: request.headers["x-forwarded-for"],
  };
}

function answer(response, status, body, device) {
  if (device) {
    // Over HTTPS, add Secure.
    response.setHeader("Set-Cookie", `slowdoor_device=${device}; Max-Age=15552000; Path=/; HttpOnly; SameSite=Lax`);
  }
  response.writeHead(status, { "Content-Type": "application/json", "Cache-Control": "no-store" }).end(JSON.stringify(body));
}

// begin returns a function that reports the attempt's outcome, or else has answered.
async function begin(request, response, fields) {
  const decision = await call("attempts", { ...clientOf(request), ...fields });
  if (!decision) {
    // Letting the login through instead would mean unlimited guessing meanwhile.
    return answer(response, 503, { detail: "Logins are unavailable. Please try again later." });
  }
  if (!decision.allowed) {
    // The client may solve the challenge, and log in again with the pass in X-Slowdoor-Pass.
    response.setHeader("Retry-After", decision.retry_after);
    return answer(response, 429, { detail: "Too many attempts.", challenge: decision.challenge });
  }
  // If the report is lost, the attempt lapses and counts against the user.
  return (outcome) => call(`attempts/${decision.attempt}`, { outcome });
}

// These stand for your own accounts.
const accounts = new Map([["mara", { password: "open-sesame" }], ["odo", { password: "open-sesame", hasSecondFactor: true }]]);
const hash = (text) => createHash("sha256").update(text).digest();
const matches = (given, want) => timingSafeEqual(hash(given), hash(want ?? randomUUID()));

async function logIn(request, response, form) {
  const user = form.get("username") ?? "", password = form.get("password") ?? "";
  const report = await begin(request, response, {
    user,
    secret: createHmac("sha256", token).update(password).digest("hex"),
    step_up: true, // this app's clients can solve a challenge
    challenge_pass: request.headers["x-slowdoor-pass"],
  });
  if (!report) return;

  const account = accounts.get(user);
  if (!matches(password, account?.password)) {
    await report("failure");
    answer(response, 401, { detail: "Wrong name or password." });
  } else if (account.hasSecondFactor) {
    await report("pending"); // the device earns nothing until the code is right too
    account.waiting = { ticket: randomUUID(), code: String(randomInt(1e7, 1e8)), until: Date.now() + 600_000 };
    console.log(`the code for ${user} is ${account.waiting.code}`); // in place of a text message
    answer(response, 202, { ticket: account.waiting.ticket });
  } else {
    answer(response, 200, { detail: "Welcome." }, (await report("success"))?.device);
  }
}

async function checkCode(request, response, form) {
  const [user, account] = [...accounts].find(([, a]) => a.waiting?.ticket === form.get("ticket") && a.waiting.until > Date.now()) ?? [];
  if (!account) return answer(response, 404, { detail: "Please log in again." });
  const report = await begin(request, response, { guard: "otp", user });
  if (!report) return;

  if (!matches(form.get("code") ?? "", account.waiting?.code)) {
    if ((await report("failure"))?.locked) delete account.waiting;
    return answer(response, 401, { detail: "Wrong code." });
  }
  delete account.waiting;
  await report("success");
  answer(response, 200, { detail: "Welcome." }, (await call("trust", { ...clientOf(request), user }))?.device);
}

const routes = new Map([["/login", logIn], ["/code", checkCode]]);

const server = createServer((request, response) => {
  const route = routes.get(request.url);
  if (request.method !== "POST" || !route) return response.writeHead(404).end();
  let body = "";
  request.setEncoding("utf8").on("data", (text) => (body += text).length > 4096 && request.destroy());
  request.on("end", () => route(request, response, new URLSearchParams(body)));
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () => console.log("listening on", server.address().port));
