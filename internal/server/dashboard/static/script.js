// The pages work without this script. It keeps their parts marked data-live
// current, by fetching the page again, and runs the countdowns.

const main = document.querySelector("main");

// A link may bring the token in its fragment, which no server is sent. It is not
// submitted unasked: another site could then spend this address's tries.
const token = new URLSearchParams(location.hash.slice(1)).get("token");
if (token) {
  history.replaceState(null, "", location.pathname + location.search);
  const field = document.querySelector("[name=token]");
  if (field) field.value = token;
}

// morph changes only what differs, so that focus and scrolling stay.
function morph(old, next) {
  if (old.nodeName !== next.nodeName) return old.replaceWith(next);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  if (old.nodeName === "DETAILS") next.open = old.open;
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const had = [...old.childNodes], wanted = [...next.childNodes];
  wanted.forEach((child, i) => (had[i] ? morph(had[i], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}

// aimedAt describes each button that makes a change and that someone could be about to
// press: what it does, to whom, and where it is.
function aimedAt() {
  return [...main.querySelectorAll("[name=subject] ~ button")].flatMap((button) => {
    const { top, bottom } = button.getBoundingClientRect();
    const isInReach = (bottom > 0 && top < innerHeight) || button === document.activeElement;
    return isInReach ? [`${button.value} ${button.form.elements.subject.value} ${Math.round(top)}`] : [];
  });
}

// morphInPlace updates a part only if every such button stays where it is. A finger gives no
// warning before it lands, so no moment is safe for moving one. The browser paints nothing
// between the change and its undoing.
function morphInPlace(part, next) {
  const before = aimedAt(), original = part.cloneNode(true);
  const focusedAt = [...part.querySelectorAll("*")].indexOf(document.activeElement);
  morph(part, next);
  const after = new Set(aimedAt());
  if (before.every((button) => after.has(button))) return true;
  morph(part, original);
  part.querySelectorAll("*")[focusedAt]?.focus({ preventScroll: true });
  return false;
}

let clockOffset = main.dataset.now - Date.now();

function countDown() {
  const two = (n) => String(n).padStart(2, "0");
  for (const time of document.querySelectorAll("time[data-ends]")) {
    const s = Math.max(0, Math.ceil((time.dataset.ends - Date.now() - clockOffset) / 1000));
    const h = Math.floor(s / 3600), m = Math.floor(s / 60) % 60;
    if (h < 48) time.textContent = h > 0 ? `${h}:${two(m)}:${two(s % 60)}` : `${m}:${two(s % 60)}`;
  }
}

async function refresh(mayMove) {
  const response = await fetch(main.dataset.url, { headers: { "X-Refresh": "1" }, redirect: "manual", signal: AbortSignal.timeout(10_000) });
  // The session has ended. A program that embeds the pages may say so by a redirection.
  if (response.status === 401 || response.status === 403 || response.type === "opaqueredirect") return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  clockOffset = page.querySelector("main").dataset.now - Date.now();
  let isHeld = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    if (mayMove) morph(part, next);
    else if (!morphInPlace(part, next)) isHeld = true;
  }
  document.getElementById("changed").hidden = !isHeld;
  countDown();
}

async function tryToRefresh(mayMove) {
  document.getElementById("offline").hidden = await refresh(mayMove).then(() => true, () => false);
}

// A page that is slow to make is asked for less often, so that it keeps the server busy
// for at most a tenth of the time.
async function keepRefreshing() {
  const began = performance.now();
  if (!document.hidden && document.getElementById("live").checked) await tryToRefresh(false);
  setTimeout(keepRefreshing, Math.min(30_000, Math.max(1000, 9 * (performance.now() - began))));
}

if (main.dataset.url) {
  history.replaceState(null, "", main.dataset.url + location.hash); // so that reloading repeats no change
  document.getElementById("secret")?.addEventListener("focus", (event) => event.target.select());
  document.getElementById("changed").addEventListener("click", () => tryToRefresh(true));
  setInterval(countDown, 1000);
  setTimeout(keepRefreshing, 1000);
}
