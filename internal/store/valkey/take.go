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

// A table implements [store.Meter].
type table struct {
	store *Store
	name  string
}

// Meter implements [store.Backend]. The server's maxmemory is the only bound.
func (s *Store) Meter(name string, _ store.Bounds) store.Meter { return table{s, name} }

// argument encodes a charge for the script, as RULE and CHARGE there describe.
func argument(c *store.Charge) string {
	b := append(make([]byte, 0, 32), c.Rule.Packed()[:]...)
	b = binary.LittleEndian.AppendUint32(b, uint32(c.Rule.Delay))
	b = binary.LittleEndian.AppendUint32(b, uint32(c.Cost))
	return string(append(b, byte(c.Mode)))
}

// Take implements [store.Meter].
func (t table) Take(ctx context.Context, key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) (store.Outcome, error) {
	return store.Only(t.store.Take(ctx, []store.Charge{{Meter: t, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

// Reset implements [store.Meter].
func (t table) Reset(ctx context.Context, key store.MeterKey) error {
	conn := t.store.conn.Load()
	if err := t.store.mayWrite(conn); err != nil {
		return err
	}
	return t.store.roundTrip(ctx, conn, repeatable(func(ctx context.Context) error {
		return conn.Do(ctx, conn.B().Del().Key(limitKeyName(t.store.prefix, t.name, key)).Build()).Error()
	}))
}

// Take implements [store.Backend].
func (s *Store) Take(ctx context.Context, charges []store.Charge) ([]store.Outcome, error) {
	for i := range charges {
		if t, ok := charges[i].Meter.(table); !ok || t.store != s {
			return nil, store.ErrMixed
		}
	}
	conn, err := s.up()
	if err == nil && slices.ContainsFunc(charges, func(c store.Charge) bool { return !c.Mode.Has(store.Peek) }) {
		err = s.mayWrite(conn)
	}
	if err != nil {
		return nil, err
	}
	if conn.cluster && len(charges) > 1 {
		return s.takeInTurn(ctx, conn, charges)
	}
	return s.takeTogether(ctx, conn, charges)
}

// takeTogether runs the script. It is never sent twice: a receipt for every
// request would cost more than the request.
func (s *Store) takeTogether(ctx context.Context, conn *connection, charges []store.Charge) ([]store.Outcome, error) {
	keys, args := make([]string, len(charges)), append(make([]string, 0, 2+len(charges)), "", "0")
	if s.testNow != nil {
		args[0], args[1] = strconv.FormatInt(s.testNow().UnixMilli(), 10), strconv.Itoa(testSlack)
	}
	for i := range charges {
		t := charges[i].Meter.(table)
		keys[i], args = limitKeyName(s.prefix, t.name, charges[i].Key), append(args, argument(&charges[i]))
	}
	var reply []int64
	err := s.roundTrip(ctx, conn, func(ctx context.Context) (err error) {
		if reply, err = takeScript.Exec(ctx, conn, keys, args).AsIntSlice(); len(reply) != 1+3*len(keys) {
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
func (s *Store) takeInTurn(ctx context.Context, conn *connection, charges []store.Charge) ([]store.Outcome, error) {
	var refusals store.Refusals
	outcomes := make([]store.Outcome, len(charges))
	for _, peek := range []bool{true, false} {
		for i, c := range charges {
			if peek {
				c.Mode |= store.Peek
			} else if !refusals.Records(c.Mode) {
				continue
			}
			outcome, err := s.takeTogether(ctx, conn, []store.Charge{c})
			if err != nil {
				return nil, err
			}
			outcomes[i] = outcome[0]
			refusals.Add(c.Mode, outcomes[i])
		}
	}
	return outcomes, nil
}
