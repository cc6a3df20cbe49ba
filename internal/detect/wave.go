package detect

import (
	"encoding/binary"
	"strconv"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// No counter by name or by address sees credential stuffing, so a guard also keeps
// one debt for all its untrusted clients. Their failures add to it, their successes
// take a little off, and it drains at a fixed rate. Nothing is learned, so no attack
// ever becomes usual. While the debt is high there is a wave.
const (
	WaveStart   = 100 // failures
	DrainPerDay = 240

	waveEnd  = 90
	mostDebt = 110 // so that a wave ends two hours after its attack

	// failure is the unit of debt: the milliseconds in which one failure drains.
	failure = day / DrainPerDay

	// mostTypos is how many of its own failures a client's success takes back.
	mostTypos = 3
)

// A debt is shared by all replicas.
type debt struct {
	amount, at int64 // as of its last change

	// A challenge counts as a failure if it is not solved within a minute or two. These
	// are the ones still open, from this minute and the last. Counting them at once and
	// taking them back would let a solver lower a debt that had stopped at its most.
	minute int64
	open   [2]int64
}

// level drains nothing for a clock that has gone back.
func (d *debt) level(now int64) int64 { return max(0, d.amount-max(0, now-d.at)) }

func (d *debt) add(amount, now int64) {
	d.amount, d.at = min(max(0, d.level(now)+amount), mostDebt*failure), now
}

// isWave says whether there is a wave now, given whether there was one.
func (d *debt) isWave(was bool, now int64) bool {
	return d.level(now) >= WaveStart*failure || was && d.level(now) > waveEnd*failure
}

// apply adds what one replica has seen.
func (d *debt) apply(c debtChange, now int64) {
	for range min(now/minute-d.minute, int64(len(d.open))) {
		c.amount += max(0, d.open[1]) * failure
		d.open = [2]int64{0, d.open[0]}
	}
	d.minute = now / minute
	older := min(c.solved, max(0, d.open[1]))
	d.open[0], d.open[1] = d.open[0]+c.offered-(c.solved-older), d.open[1]-older
	if c.estimate != (debt{}) {
		c.amount = max(c.amount, c.estimate.level(now)-d.level(now))
	}
	if c.amount != 0 || now < d.at {
		d.add(c.amount, now)
	}
}

func (d *debt) signal(now int64) Signal {
	n := int(d.level(now) / failure)
	return Signal{
		Kind: Stuffing, Count: n,
		Evidence: strconv.Itoa(n) + " failures by strangers, across all names, beyond what their successes and the time excuse",
	}
}

func (d *debt) encode() []byte {
	b := append(make([]byte, 0, 32), version)
	for _, n := range []int64{d.amount, d.at, d.minute, d.open[0], d.open[1]} {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func decodeDebt(record []byte) debt {
	r := wire.Open(record, version)
	d := debt{amount: r.Int(), at: r.Int(), minute: r.Int(), open: [2]int64{r.Int(), r.Int()}}
	if r.Close() != nil {
		return debt{}
	}
	return d
}

// A debtChange is what one replica has seen since its last merge.
type debtChange struct {
	amount, offered, solved int64

	// After a merge has failed, the replica's own estimate stands for what it could not
	// share. Otherwise each outage would clear the debt.
	estimate debt
}

// A ledger is this process's part of the debt. The detector's lock guards it.
type ledger struct {
	unmerged debtChange
	// The shared debt as of the last merge, plus what has been seen here since. By this
	// a fast attack meets a wave at once, and not only after the next merge.
	estimate debt
	inWave   bool
	isAhead  bool // the shared debt lacks something that the estimate has

	clients  recent[clientID, client]
	credited recent[[16]byte, bool] // the accounts whose success has counted today
}

// A clientID is a name at an address. If it were the address alone, a guesser
// could have guesses at others taken back by logging in to an account of their own.
type clientID struct{ name, address uint32 }

type client struct {
	typos      int8
	challenged bool // it has a challenge open, so a program that keeps retrying counts once
}

// recent is a map that is emptied after some time, or when it is full.
type recent[K comparable, V any] struct {
	values map[K]V
	since  int64
}

func (r *recent[K, V]) within(span, now int64) map[K]V {
	if r.values == nil || now-r.since >= span || now < r.since || len(r.values) >= maxSubjects {
		r.values, r.since = map[K]V{}, now
	}
	return r.values
}

// observe takes in an untrusted client's attempt.
func (l *ledger) observe(a *Attempt, o Outcome, now int64) {
	clients, id := l.clients.within(60*minute, now), clientID{hash32(&a.Name), hash32(&a.Address)}
	c, amount := clients[id], int64(0)
	switch o {
	case Failed:
		amount = failure
		// In a wave the debt may be at its most. Taking back a failure that added
		// nothing would let anyone with an account end the wave.
		if !l.inWave {
			c.typos = min(c.typos+1, mostTypos)
		}
	case Succeeded, Proved:
		amount, c.typos = -int64(c.typos)*failure-l.credit(a, now), 0
	case Challenged:
		if !c.challenged {
			l.unmerged.offered++
		}
		c.challenged = true
	case Solved:
		l.unmerged.solved++
		c.challenged = false
	case Refused:
	}
	if clients[id] = c; c == (client{}) {
		delete(clients, id)
	}
	l.unmerged.amount += amount
	l.estimate.add(amount, now)
	l.setWave(l.estimate.isWave(l.inWave, now))
}

// credit is half a failure, once a day for each account. It pays for the people
// who give up, whose failures no success takes back.
func (l *ledger) credit(a *Attempt, now int64) int64 {
	account, credited := a.Name, l.credited.within(day, now)
	if account == [16]byte{} {
		account = a.Address
	}
	if credited[account] {
		return 0
	}
	credited[account] = true
	return failure / 2
}

func (l *ledger) setWave(inWave bool) {
	if inWave && !l.inWave {
		l.clients.values = nil // as above, no typo is taken back from here on
	}
	l.inWave = inWave
}

// take returns what a merge has to share. Unless follow is called, that has failed.
func (l *ledger) take() (c debtChange) {
	if c, l.unmerged = l.unmerged, (debtChange{}); l.isAhead {
		c.estimate = l.estimate
	}
	l.isAhead = true
	return c
}

// follow takes the shared debt, as a merge has left it.
func (l *ledger) follow(shared debt, isWave bool, now int64) {
	l.estimate, l.isAhead = shared, false
	l.estimate.add(l.unmerged.amount, now)
	l.setWave(l.estimate.isWave(isWave, now))
}
