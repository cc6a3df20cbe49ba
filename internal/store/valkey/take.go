package valkey

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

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

// refundMode has the script refund a charge's cost, and ignore its rule.
const refundMode store.Mode = 1 << 7

// argument encodes a charge for the script, as RULE, CHARGE and ENDS there describe.
func (s *Store) argument(c *store.Charge) string {
	b := append(make([]byte, 0, 32), c.Rule.Packed()[:]...)
	b = binary.LittleEndian.AppendUint32(b, uint32(c.Rule.Delay))
	b = binary.LittleEndian.AppendUint32(b, uint32(c.Cost))
	b = append(b, byte(c.Mode))
	if c.Rule.Algorithm == meter.Calendar {
		// The script knows no time zones. It gets two ends of periods, and takes the
		// first that is ahead of its own clock, which may differ from ours by hours.
		first := c.Rule.PeriodEnd(s.clock() - meter.Day/2)
		for _, end := range []int64{first, c.Rule.PeriodEnd(first)} {
			b = binary.LittleEndian.AppendUint32(b, uint32(end/time.Minute.Milliseconds()))
		}
	}
	return string(b)
}

func (s *Store) clock() int64 {
	if s.testNow != nil {
		return s.testNow().UnixMilli()
	}
	return s.Now()
}

// Take implements [store.Meter].
func (t table) Take(ctx context.Context, key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) (store.Outcome, error) {
	return store.Only(t.store.Take(ctx, []store.Charge{{Meter: t, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

// Refund implements [store.Meter]. The script replies with the refund in the place of
// what remains.
func (t table) Refund(ctx context.Context, key store.MeterKey, cost int64) (int64, error) {
	o, err := t.Take(ctx, key, new(meter.Rule), cost, refundMode)
	return o.Remaining, err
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
		keys[i], args = limitKeyName(s.prefix, t.name, charges[i].Key), append(args, s.argument(&charges[i]))
	}
	var reply []int64
	err := s.roundTrip(ctx, conn, func(ctx context.Context) (err error) {
		if reply, err = takeScript.Exec(ctx, conn, keys, args).AsIntSlice(); len(reply) != 1+4*len(keys) {
			return cmp.Or(err, errOddReply)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.observe(reply[0])
	outcomes := make([]store.Outcome, 0, len(charges))
	for n := range slices.Chunk(reply[1:], 4) {
		outcomes = append(outcomes, store.Outcome{Verdict: meter.Verdict{Remaining: n[0], Wait: n[1], Delay: n[2], Reset: n[3]}, Now: reply[0]})
	}
	return outcomes, nil
}

// takeInTurn is for keys in different slots. It peeks at all and then takes each. A
// request that loses a race in between is refunded to the limits before, so for that
// moment it may hold up another. None is admitted beyond a limit. An outage in between
// leaves the earlier charges counted, since it stops refunds too.
func (s *Store) takeInTurn(ctx context.Context, conn *connection, charges []store.Charge) ([]store.Outcome, error) {
	var (
		refusals store.Refusals
		recorded []store.Charge
	)
	outcomes := make([]store.Outcome, len(charges))
	for _, mode := range []store.Mode{store.Peek, 0} {
		for i, c := range charges {
			if c.Mode |= mode; mode != store.Peek && !refusals.Records(c.Mode) {
				continue
			}
			outcome, err := store.Only(s.takeTogether(ctx, conn, []store.Charge{c}))
			if err != nil {
				return nil, err
			}
			outcomes[i] = outcome
			if refusals.Add(c.Mode, outcome); refusals.Records(c.Mode) {
				// From here on, a caller who hangs up must not leave the request half counted.
				recorded, ctx = append(recorded, c), context.WithoutCancel(ctx)
			}
		}
	}
	for _, c := range recorded {
		if !refusals.Records(c.Mode) {
			_, _ = c.Meter.Refund(ctx, c.Key, c.Cost) // the refusal stands either way
		}
	}
	return outcomes, nil
}
