const decisions = document.getElementById("decisions");
let shown = "";

async function refresh() {
  const response = await fetch("/decisions");
  const html = await response.text();
  if (response.ok && html !== shown) {
    decisions.innerHTML = shown = html; // escaped by the server's template
  }
}

async function keepRefreshing() {
  if (!document.hidden) {
    await refresh().catch(() => {}); // the demo may have been stopped
  }
  setTimeout(keepRefreshing, 1000);
}
keepRefreshing();

// Real requests through the real proxy. They carry no cookies, and the demo's
// settings believe the address that each one claims.
const botnet = document.getElementById("botnet");
botnet.addEventListener("click", async () => {
  botnet.disabled = true;
  try {
    for (let bot = 1; bot <= 40; bot++) {
      await fetch("/login", {
        method: "POST",
        credentials: "omit",
        headers: { "X-Demo-Address": `203.0.113.${bot}` },
        body: new URLSearchParams({ username: botnet.dataset.user, password: `guess-${Math.random()}` }),
      });
      await refresh();
    }
  } finally {
    botnet.disabled = false;
  }
});
