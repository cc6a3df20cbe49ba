// Package detect sees the attacks that stay under every limit.
//
// Attempts are tallied in this process's memory, which costs a decision no trip
// to the store. [Detector.Merge] then takes the few tallies that have grown large
// enough to matter, adds them to those of the other replicas in the store, and
// compares the sums with the thresholds. Times are Unix milliseconds.
package detect

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

// The thresholds, all within [Window].
const (
	sprayNames     = 20 // from one address
	wideSprayNames = 25 // from one subnet or device, or with one secret
	attackers      = 8  // addresses that fail on one name
	otherNames     = 5  // that an address has failed on before a success
	longRun        = 8  // failures of a name before a success

	// notable is the size from which a tally is worth a trip to the store. What
	// replicas have seen is not added up while each has seen less than this. So very
	// many replicas see a thin attack late, and several may report a spraying
	// address's subnet along with it.
	notable = 3
)

// The bounds.
const (
	maxSubjects = 50_000 // in each of two generations
	maxPerMerge = 256    // tallies, and as many successes
)

// An Outcome is what became of an attempt.
type Outcome int

// The outcomes.
const (
	Refused Outcome = iota
	Failed
	Succeeded  // also if a second factor is still to come
	Proved     // the client has been trusted for some other proof than this guard's secret
	Challenged // because of a signal
	Solved
)

// An Attempt is who tried what. Parts that are missing are zero.
type Attempt struct {
	Name, Address, Subnet, Device, Secret [16]byte

	User        string // the name's label
	Trusted     bool
	AllowListed bool // its address is on the allow list, so it is left out of the guard's debt
}

// sources returns what the attempt came from and with.
func (a *Attempt) sources() [4]Subject {
	return [4]Subject{{Address, a.Address}, {Subnet, a.Subnet}, {Device, a.Device}, {Secret, a.Secret}}
}

// A Detector watches one guard.
type Detector struct {
	space  store.Space
	active atomic.Pointer[signals] // as of the last merge
	inWave atomic.Bool             // a copy of the ledger's, which decisions read without the lock

	// Scratch space for merges, which do not overlap.
	cell        [1]store.Cell
	publication publication
	own, merged tally
	merging     []change

	sightings sightings

	mu        sync.Mutex
	changed   map[Subject]string // notable tallies that have changed since the last merge, and their labels
	successes []Attempt          // by untrusted clients; the next merge checks whether they are suspicious
	ledger    ledger
}

// New returns a detector that shares its findings through a space of its own.
func New(space store.Space) *Detector {
	d := &Detector{space: space, changed: map[Subject]string{}}
	d.active.Store(&signals{})
	return d
}

// hash32 shortens an id in the same way on every replica. Unlike crc32, it does not allocate.
func hash32(id *[16]byte) uint32 {
	const odd = 0x9e3779b97f4a7c15
	return uint32((binary.LittleEndian.Uint64(id[:8])*odd + binary.BigEndian.Uint64(id[8:])) * odd >> 32)
}

// Observe takes in an attempt.
func (d *Detector) Observe(a *Attempt, o Outcome, now int64) {
	switch {
	case a.Name == [16]byte{}:
	case o == Succeeded || o == Proved:
		d.observeSuccess(a, now)
	case !a.Trusted && (o == Failed || o == Refused):
		d.observeMiss(a, o, now)
	}
	if a.Trusted || o == Refused {
		return
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if o == Succeeded && a.Name != [16]byte{} && len(d.successes) < maxPerMerge {
		d.successes = append(d.successes, *a)
	}
	if !a.AllowListed {
		d.ledger.observe(a, o, now)
		d.noteWave()
	}
}

// noteWave writes only a change, since every decision on every core reads inWave.
func (d *Detector) noteWave() {
	if d.inWave.Load() != d.ledger.inWave {
		d.inWave.Store(d.ledger.inWave)
	}
}

// observeSuccess keeps nothing of a right password.
func (d *Detector) observeSuccess(a *Attempt, now int64) {
	name := member{hash32(&a.Name), uint32(now / minute)}
	add := func(scope Scope, id *[16]byte) {
		if *id != [16]byte{} {
			t, shard := d.sightings.lock(scope, id, now)
			d.unlock(shard, t.logins.add(name) && t.isNotable(scope), scope, id, "")
		}
	}
	add(Address, &a.Address)
	add(Subnet, &a.Subnet)
	add(Device, &a.Device)
}

func (d *Detector) observeMiss(a *Attempt, o Outcome, now int64) {
	at := uint32(now / minute)
	name := member{hash32(&a.Name), at}
	add := func(scope Scope, id *[16]byte) (isSpraying bool) {
		if *id != [16]byte{} {
			t, shard := d.sightings.lock(scope, id, now)
			changed := t.misses.add(name)
			isSpraying = scope == Address && len(t.misses) >= sprayNames && t.sprayed() >= sprayNames
			d.unlock(shard, changed && t.isNotable(scope), scope, id, "")
		}
		return isSpraying
	}
	// One spraying address should not raise a signal for its subnet too.
	if isSpraying := add(Address, &a.Address); !isSpraying {
		add(Subnet, &a.Subnet)
		add(Device, &a.Device)
		add(Secret, &a.Secret)
	}

	t, shard := d.sightings.lock(Name, &a.Name, now)
	changed := a.Address != [16]byte{} && t.misses.add(member{hash32(&a.Address), at})
	if o != Refused && t.logins.add(member{rand.Uint32(), at}) {
		changed = true
	}
	d.unlock(shard, changed && t.isNotable(Name), Name, &a.Name, a.User)
}

// unlock ends the work on a subject's tally, and lists it for the next merge if it has news.
func (d *Detector) unlock(sh *shard, hasNews bool, scope Scope, id *[16]byte, label string) {
	if sh.Unlock(); !hasNews {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.changed) < maxSubjects {
		d.changed[Subject{scope, *id}] = label
	}
}

// InWave reports whether there is a wave.
func (d *Detector) InWave() bool { return d.inWave.Load() }

// Concerns reports whether an active signal of one of the kinds is about an attempt.
func (d *Detector) Concerns(a *Attempt, kinds *[KindCount]bool) bool {
	sources := a.sources()
	return kinds[Stuffing] && d.InWave() || slices.ContainsFunc(*d.active.Load(), func(s Signal) bool {
		about := s.Subject
		return kinds[s.Kind] && about.Scope != Everyone && (about == Subject{Name, a.Name} || slices.Contains(sources[:], about))
	})
}
