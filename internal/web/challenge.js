const puzzle = document.getElementById("puzzle");

// solved sends the login again if the page carries it. Otherwise the pass goes in a
// cookie, for the next login to bring.
function solved(answer) {
  const pass = puzzle.dataset.id + "." + answer;
  document.cookie = "slowdoor_challenge=; Path=/; Max-Age=0";
  if (puzzle.slowdoor_login.value) {
    puzzle.slowdoor_pass.value = pass;
    return puzzle.submit();
  }
  document.cookie = "slowdoor_pass=" + encodeURIComponent(pass) + "; Path=/; Max-Age=600; SameSite=Strict";
  if (!document.cookie.includes("slowdoor_pass=")) document.getElementById("no-cookies").hidden = false;
  else if (puzzle.dataset.next) location.replace(puzzle.dataset.next);
  else location.reload();
}

// newSearch returns a function that tries some more answers, and returns the right one
// if it was among them. It uses nothing from outside, since a worker gets it as text.
function newSearch(id, difficulty) {
  // This is SHA-256, since browsers offer theirs only to pages on HTTPS. Its constants
  // are the fractions of the roots of the first primes.
  const primes = [];
  for (let n = 2; primes.length < 64; n++) if (primes.every(p => n % p)) primes.push(n);
  const fractions = root => Int32Array.from(primes, p => root(p) % 1 * 2 ** 32);
  const rounds = fractions(Math.cbrt), state = fractions(Math.sqrt).slice(0, 8);
  const words = new Int32Array(64), sum = new Int32Array(8);

  // compress hashes the block in the first 16 words, from state into sum. It allocates
  // nothing and calls nothing, which is what makes it fast.
  function compress() {
    for (let i = 16; i < 64; i++) {
      const x = words[i - 15], y = words[i - 2];
      const s0 = (x >>> 7 | x << 25) ^ (x >>> 18 | x << 14) ^ x >>> 3;
      const s1 = (y >>> 17 | y << 15) ^ (y >>> 19 | y << 13) ^ y >>> 10;
      words[i] = (words[i - 16] + s0 | 0) + (words[i - 7] + s1 | 0) | 0;
    }
    let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
    for (let i = 0; i < 64; i++) {
      const s0 = (a >>> 2 | a << 30) ^ (a >>> 13 | a << 19) ^ (a >>> 22 | a << 10);
      const s1 = (e >>> 6 | e << 26) ^ (e >>> 11 | e << 21) ^ (e >>> 25 | e << 7);
      const t = ((h + s1 | 0) + (g ^ e & (f ^ g)) | 0) + (rounds[i] + words[i] | 0) | 0;
      const u = s0 + (a & b | c & (a | b)) | 0;
      h = g; g = f; f = e; e = d + t | 0; d = c; c = b; b = a; a = t + u | 0;
    }
    sum[0] = state[0] + a; sum[1] = state[1] + b; sum[2] = state[2] + c; sum[3] = state[3] + d;
    sum[4] = state[4] + e; sum[5] = state[5] + f; sum[6] = state[6] + g; sum[7] = state[7] + h;
  }

  // The answer is zeros up to the end of a block and then eight letters, so that each
  // try hashes one block only.
  const zeros = "0".repeat(63 - id.length % 64), head = id + "." + zeros;
  for (let at = 0; at < head.length; at++) {
    const i = at % 64 >> 2;
    words[i] = words[i] << 8 | head.charCodeAt(at);
    if (at % 64 === 63) {
      compress();
      state.set(sum);
    }
  }
  words.fill(0);
  words[2] = 1 << 31; // SHA-256 pads with one bit, zeros, and the length in bits
  words[15] = 8 * (head.length + 8);

  // Each of the letters, from a to p, stands for four bits of a count.
  const letters = n => 0x61616161 + (n & 0xf | (n & 0xf0) << 4 | (n & 0xf00) << 8 | (n & 0xf000) << 12);
  const text = word => String.fromCharCode(word >> 24, word >> 16 & 255, word >> 8 & 255, word & 255);
  let count = 0;
  return () => {
    for (const end = count + 20000; count < end; count++) {
      words[0] = letters(count >>> 16);
      words[1] = letters(count);
      compress();
      if (Math.clz32(sum[0]) >= difficulty) return zeros + text(words[0]) + text(words[1]);
    }
  };
}

function solveInWorker(id, difficulty) {
  const source = `onmessage = ({data}) => {
    const search = (${newSearch})(...data);
    let answer;
    while (!answer) answer = search();
    postMessage(answer);
  }`;
  return new Promise((resolve, reject) => {
    const worker = new Worker(URL.createObjectURL(new Blob([source], {type: "text/javascript"})));
    worker.onmessage = ({data}) => resolve(data);
    worker.onerror = reject;
    worker.postMessage([id, difficulty]);
  });
}

// solveInPage is for a page to which a front proxy has added a policy that forbids workers.
async function solveInPage(id, difficulty) {
  for (const search = newSearch(id, difficulty); ; await new Promise(resume => setTimeout(resume))) {
    const answer = search();
    if (answer) return answer;
  }
}

if (Number(puzzle.dataset.difficulty)) {
  const task = [puzzle.dataset.id, Number(puzzle.dataset.difficulty)];
  document.querySelector("progress").hidden = false;
  solveInWorker(...task).catch(() => solveInPage(...task)).then(solved);
}
