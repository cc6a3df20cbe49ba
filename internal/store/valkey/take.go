package valkey

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

var (
	//go:embed take.lua
	takeSource string
	takeScript = valkey.NewLuaScript(takeSource)
)

// damagedReply starts the script's error for a value that it did not write.
const damagedReply = "DAMAGED"

// An algorithm's place here, from 1, is its number in the stored format.
var algorithms = []meter.Algorithm{meter.SlidingLog, meter.SlidingCounter, meter.TokenBucket, meter.FixedWindow, meter.LeakyBucket}

// A table is a limit under one rule. A key that was written under another is
// carried over by the next charge to it.
type table struct {
	store *Store
	name  string
	rule  string // packed, with the undelayed count that starts a charge
}

// Meter implements [store.Backend].
func (s *Store) Meter(name string, rule *meter.Rule, _ store.Bounds) store.Meter {
	b := []byte{byte(slices.Index(algorithms, rule.Algorithm) + 1)}
	b = appendPacked(appendPacked(b, rule.Count, 4), rule.Window, 5)
	b = appendPacked(appendPacked(b, rule.Burst, 4), rule.Delay, 4)
	return table{store: s, name: name, rule: string(b)}
}

func appendPacked(b []byte, n int64, size int) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(n))[:len(b)+size]
}

func (t table) argument(c *store.Charge) string {
	return string(append(appendPacked(append(make([]byte, 0, 32), t.rule...), c.Cost, 4), byte(c.Mode)))
}

// Take implements [store.Meter].
func (t table) Take(ctx context.Context, key store.MeterKey, cost int64, mode store.Mode) (store.Outcome, error) {
	outcomes, err := t.store.Take(ctx, []store.Charge{{Meter: t, Key: key, Cost: cost, Mode: mode}})
	if err != nil {
		return store.Outcome{}, err
	}
	return outcomes[0], nil
}

// Reset implements [store.Meter].
func (t table) Reset(ctx context.Context, key store.MeterKey) error {
	l, err := t.store.up()
	if err != nil {
		return err
	}
	return t.store.roundTrip(ctx, l, repeatable(func(ctx context.Context) error {
		return l.Do(ctx, l.B().Del().Key(tallyName(t.store.prefix, t.name, key)).Build()).Error()
	}))
}

// Take implements [store.Backend].
func (s *Store) Take(ctx context.Context, charges []store.Charge) ([]store.Outcome, error) {
	for i := range charges {
		if t, ok := charges[i].Meter.(table); !ok || t.store != s {
			return nil, store.ErrMixed
		}
	}
	l, err := s.up()
	if err != nil {
		return nil, err
	}
	if l.cluster && len(charges) > 1 {
		return s.takeInTurn(ctx, l, charges)
	}
	return s.takeTogether(ctx, l, charges)
}

// takeTogether runs the script. It is never sent twice: a receipt for every
// request would cost more than the request.
func (s *Store) takeTogether(ctx context.Context, l *link, charges []store.Charge) ([]store.Outcome, error) {
	keys, args := make([]string, len(charges)), append(make([]string, 0, 2+len(charges)), "", "0")
	if s.testNow != nil {
		args[0], args[1] = strconv.FormatInt(s.testNow().UnixMilli(), 10), strconv.Itoa(testSlack)
	}
	for i := range charges {
		t := charges[i].Meter.(table)
		keys[i], args = tallyName(s.prefix, t.name, charges[i].Key), append(args, t.argument(&charges[i]))
	}
	var reply []int64
	err := s.roundTrip(ctx, l, func(ctx context.Context) (err error) {
		if reply, err = takeScript.Exec(ctx, l, keys, args).AsIntSlice(); len(reply) != 1+3*len(keys) {
			return cmp.Or(err, errOddReply)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.observe(reply[0])
	outcomes := make([]store.Outcome, 0, len(charges))
	for n := range slices.Chunk(reply[1:], 3) {
		outcomes = append(outcomes, store.Outcome{Remaining: n[0], Wait: n[1], Delay: n[2]})
	}
	return outcomes, nil
}

// takeInTurn is for keys in different slots. It peeks at all and then takes
// each, so a request that loses a race in between stays charged to the limits
// before. None is admitted beyond a limit.
func (s *Store) takeInTurn(ctx context.Context, l *link, charges []store.Charge) ([]store.Outcome, error) {
	var objections store.Objections
	outcomes := make([]store.Outcome, len(charges))
	for _, peek := range []bool{true, false} {
		for i, c := range charges {
			if peek {
				c.Mode |= store.Peek
			} else if !objections.Records(c.Mode) {
				continue
			}
			outcome, err := s.takeTogether(ctx, l, []store.Charge{c})
			if err != nil {
				return nil, err
			}
			outcomes[i] = outcome[0]
			objections.Add(c.Mode, outcomes[i])
		}
	}
	return outcomes, nil
}
