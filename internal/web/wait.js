const wait = document.getElementById("wait"), end = Date.now() + 1000 * wait.dataset.seconds;
const timer = setInterval(() => {
  if (Date.now() < end) return;
  wait.textContent = wait.dataset.over;
  clearInterval(timer);
}, 250);
