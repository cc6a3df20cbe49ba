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
function sendOnClick(button, guesses, pick) {
  button.addEventListener("click", async () => {
    button.disabled = true;
    try {
      for (let bot = 1; bot <= guesses; bot++) {
        const { username, address } = pick(bot);
        await fetch("/login", {
          method: "POST",
          credentials: "omit",
          headers: { "X-Demo-Address": address },
          body: new URLSearchParams({ username, password: `guess-${Math.random()}` }),
        });
        await refresh();
      }
    } finally {
      button.disabled = false;
    }
  });
}

const botnet = document.getElementById("botnet");
sendOnClick(botnet, 40, (bot) => ({ username: botnet.dataset.user, address: `203.0.113.${bot}` }));
sendOnClick(document.getElementById("stuffing"), 150, (bot) => ({ username: `customer${bot}`, address: `198.19.${bot}.1` }));
