package disk

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
	"github.com/slowdoor/slowdoor/internal/trust"
	"github.com/slowdoor/slowdoor/internal/wire"
)

const fuzzNow = 1_900_000_000_000

var fuzzLogin = slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7"), Secret: "wrong", MaxWait: -1}

// FuzzRecords reads bytes as each kind of stored record. A record is either
// damaged, or is the same after being written again and is safe to decide on.
func FuzzRecords(f *testing.F) {
	entry := rule.Entry{
		Now: fuzzNow, Until: fuzzNow + 9, Cause: 5, Level: 2, Failures: []int64{fuzzNow - 5}, ClearAt: fuzzNow + 70_000, Spelling: 3,
		Reservations: []rule.Reservation{{ID: 1, Deadline: fuzzNow, Lead: true}}, Prints: []rule.Print{{Sum: 4, Expires: fuzzNow + 1}}, Label: []byte("mara"),
	}
	account := trust.Account{Revoked: 1, Issued: 2, Addresses: []trust.Known{{Key: fuzzLogin.IP.As16(), Expires: fuzzNow + 1}}}
	cell := store.Cell{Key: store.Key{User: [16]byte{1}, Addr: fuzzLogin.IP.As16(), Rule: 7, LeavesFloor: true}, Value: []byte("a"), Expires: fuzzNow + 9, PinnedUntil: fuzzNow + 1, Weight: 2}
	f.Add(uint8(0), entry.Append(nil))
	f.Add(uint8(0), (&rule.Entry{Now: fuzzNow, Failures: []int64{fuzzNow - 2, fuzzNow - 1}}).Append(nil))
	f.Add(uint8(0), (&rule.Entry{Now: fuzzNow, Until: fuzzNow - 1, Level: -1, Failures: slices.Repeat([]int64{fuzzNow}, 4)}).Append(nil))
	f.Add(uint8(0), (&rule.Entry{Now: fuzzNow, Until: 6 * fuzzNow}).Append(nil))
	f.Add(uint8(1), account.Append(nil))
	f.Add(uint8(2), cell.AppendContents(cell.Key.Append(nil)))
	var cells encoder
	cells.Cell("login", cell)
	cells.Floor("login", 3, 4, fuzzNow+5)
	f.Add(uint8(3), cells.chunks[0])
	for _, algorithm := range meter.Algorithms {
		var tallies encoder
		spec := meter.Spec{Algorithm: meter.Algorithm(algorithm), Count: 2, Window: 3_600_000, Burst: 2}
		tallies.Tally("a", spec, memory.Tally{At: fuzzNow, Used: 2, Stamps: []meter.Stamp{{At: fuzzNow - 1}, {At: fuzzNow, Total: 1}}})
		f.Add(uint8(3), tallies.chunks[0])
	}

	checks := []func(*testing.T, []byte){checkEntry, checkAccount, checkValkeyCell, checkChunk}
	f.Fuzz(func(t *testing.T, kind uint8, record []byte) { checks[int(kind)%len(checks)](t, record) })
}

func checkEntry(t *testing.T, record []byte) {
	var e, again rule.Entry
	if e.Decode(record) == nil {
		if err := again.Decode(e.Append(nil)); err != nil || !bytes.Equal(again.Append(nil), e.Append(nil)) {
			t.Errorf("%+v is read back as %+v, %v", e, again, err)
		}
		for _, r := range []rule.Rule{{MaxFailures: 3, Window: 1000, Lock: 1000, MaxLock: 1000}, {Free: 3, Wait: 1000, Drain: 2000}} {
			_ = e.Decode(record) // afresh
			if r.Advance(&e, fuzzNow); r.IsCalm(record) && r.Judge(&e).Places < 1 {
				t.Errorf("%+v is taken for calm under %+v", e, r)
			}
		}
	}
	checkDecision(t, record, func(key store.Key) bool { return key.Quota != store.Accounts })
}

func checkAccount(t *testing.T, record []byte) {
	var a, again trust.Account
	if a.Decode(record) == nil && (again.Decode(a.Append(nil)) != nil || !reflect.DeepEqual(a, again)) {
		t.Errorf("%+v is read back as %+v", a, again)
	}
	checkDecision(t, record, func(key store.Key) bool { return key.Quota == store.Accounts })
}

// checkDecision puts a record in place of a client's own, and has it try again.
func checkDecision(t *testing.T, record []byte, replace func(store.Key) bool) {
	backend, ctx := newMemory(t), t.Context()
	guard, err := slowdoor.New(slowdoor.Config{Store: store.Attach(new(slowdoor.Store), backend)})
	noError(t, err)
	fail := func() error {
		attempt, err := guard.Begin(ctx, fuzzLogin)
		if err == nil {
			_, err = attempt.Fail(ctx)
		}
		return err
	}
	_, err = guard.Trust(ctx, slowdoor.Login{User: fuzzLogin.User, IP: netip.IPv6Loopback()})
	noError(t, errors.Join(err, fail()))
	space := backend.Space("login", store.Bounds{MaxKeys: 100})
	noError(t, space.Scan(ctx, func(_ int64, key store.Key, _ []byte) {
		if replace(key) {
			put(t, space, key, record)
		}
	}))

	for range 2 {
		err = fail()
		if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok && refusal.RetryAfter < time.Second || !ok && err != nil && !errors.Is(err, wire.ErrDamaged) {
			t.Errorf("got %#v", err)
		}
	}
}

func checkValkeyCell(t *testing.T, record []byte) {
	read := func(record []byte) (store.Cell, error) {
		r := wire.Read(record)
		c := store.Cell{Key: store.ReadKey(&r)}
		c.ReadContents(&r)
		c.PinnedUntil = max(0, c.PinnedUntil) // any time before 1970 is none
		return c, r.Close()
	}
	if c, err := read(record); err == nil {
		if again, err := read(c.AppendContents(c.Key.Append(nil))); err != nil || !reflect.DeepEqual(c, again) {
			t.Errorf("%+v is read back as %+v, %v", c, again, err)
		}
	}
}

// checkChunk loads a chunk as a start does, and charges the tallies in it.
func checkChunk(t *testing.T, chunk []byte) {
	if bytes.Count(chunk, []byte{headingRecord}) > 50 {
		t.Skip() // each heading may name a guard, whose floors take 8 MiB
	}
	backend := newMemory(t)
	if decode(chunk, backend.Loader()) != nil {
		return
	}
	var once, twice encoder
	noError(t, decode(chunk, &once))
	for _, chunk := range once.chunks {
		noError(t, decode(chunk, &twice))
	}
	if !slices.EqualFunc(once.chunks, twice.chunks, bytes.Equal) {
		t.Errorf("%x is written again as %x", once.chunks, twice.chunks)
	}
	noError(t, decode(chunk, &charger{t: t, backend: backend}))
}

// A charger is a sink that takes from each tally's key.
type charger struct {
	encoder
	t       *testing.T
	backend *memory.Store
}

func (c *charger) Tally(name string, spec meter.Spec, saved memory.Tally) {
	m := c.backend.Meter(name, store.Bounds{MaxKeys: 100})
	o, err := m.Take(context.Background(), store.MeterKeyFrom(saved.Key), meter.New(spec), 1, 0)
	if err != nil || o.Remaining < 0 {
		c.t.Errorf("%+v under %+v: got %+v, %v", saved, spec, o, err)
	}
}

func fuzzClock() time.Time { return time.UnixMilli(fuzzNow) }

func newMemory(t *testing.T) *memory.Store {
	backend := memory.New(fuzzClock, time.Hour)
	t.Cleanup(func() { backend.Close() })
	return backend
}

func put(t *testing.T, space store.Space, key store.Key, value []byte) {
	cells := []store.Cell{{Key: key}}
	noError(t, space.Update(t.Context(), cells, func(now int64) {
		cells[0] = store.Cell{Key: key, Value: value, Changed: true, Expires: now + 1}
	}))
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
