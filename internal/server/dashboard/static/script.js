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
  if (isHeld(old)) return;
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

// A list holds still while someone is about to press one of its buttons, or that
// button could come to stand for another row.
function isHeld(element) {
  return element.matches("tbody, ul") && element.querySelector("button:hover, button:focus") !== null;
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

async function refresh() {
  const response = await fetch(main.dataset.url, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(10_000) });
  if (response.status === 403) return location.reload(); // the session has ended
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  clockOffset = page.querySelector("main").dataset.now - Date.now();
  for (const part of document.querySelectorAll("[data-live]")) {
    morph(part, page.getElementById(part.id));
  }
  countDown();
}

async function keepRefreshing() {
  if (!document.hidden && document.getElementById("live").checked) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepRefreshing, 1000);
}

if (main.dataset.url) {
  history.replaceState(null, "", main.dataset.url + location.hash); // so that reloading repeats no change
  document.getElementById("secret")?.addEventListener("focus", (event) => event.target.select());
  setInterval(countDown, 1000);
  setTimeout(keepRefreshing, 1000);
}
