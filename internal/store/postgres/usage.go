package postgres

import (
	"encoding/binary"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// encodeUsage returns a limit's row: its packed rule, At and Used. If the state has a log, the
// number of its stamps follows, and then how far each one's time and total are beyond the last one's.
func encodeUsage(u *store.Usage) []byte {
	b := append(make([]byte, 0, 32), u.Rule[:]...)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(u.State.At)), uint64(u.State.Used))
	if u.State.Log == nil {
		return b
	}
	stamps := u.State.Since(0)
	b = binary.AppendUvarint(b, uint64(len(stamps)))
	var last meter.Stamp
	for _, stamp := range stamps {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(stamp.At-last.At)), uint64(stamp.Total-last.Total))
		last = stamp
	}
	return b
}

// decodeUsage reads what [encodeUsage] wrote.
func decodeUsage(value []byte) (*store.Usage, error) {
	u := new(store.Usage)
	r := wire.Read(value)
	r.Fill(u.Rule[:])
	u.State.At, u.State.Used = int64(r.Uint()), int64(r.Uint())
	if r.More() {
		var last meter.Stamp
		stamps := make([]meter.Stamp, r.Count())
		for i := range stamps {
			stamps[i] = meter.Stamp{At: last.At + int64(r.Uint()), Total: last.Total + int64(r.Uint())}
			if stamps[i].At < last.At || stamps[i].At > u.State.At || stamps[i].Total < last.Total || stamps[i].Total >= u.State.Used {
				r.Fail()
			}
			last = stamps[i]
		}
		u.State = u.State.Splice(meter.State{}, 0, stamps)
	}
	if r.Close() != nil || !u.Rule.IsValid() {
		return nil, wire.ErrDamaged
	}
	var rule meter.Rule
	if rule.Unpack(&u.Rule); !rule.IsSafe(u.State) {
		return nil, wire.ErrDamaged
	}
	return u, nil
}
