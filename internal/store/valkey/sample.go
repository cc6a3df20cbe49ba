package valkey

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

// sampledKeys is how many of a large database's keys a sample looks at, whoever's they are.
const sampledKeys = 4000

// Sample implements [store.Space]. SCAN goes in the order of a hash, so the first keys
// that it lists are a fair sample.
func (s *space) Sample(ctx context.Context, visit store.Visitor) (scale float64, err error) {
	conn, err := s.up()
	if err != nil {
		return 0, err
	}
	primaries, err := s.info(ctx, conn, "keyspace")
	if err != nil {
		return 0, err
	}
	var total, seen int
	for _, info := range primaries {
		var keys int
		_, _ = fmt.Sscanf(info[fmt.Sprint("db", s.target.clientOption().SelectDB)], "keys=%d", &keys) // an empty one has no line
		total += keys
	}
	if total <= store.ExactUpTo {
		return 1, s.Scan(ctx, visit)
	}
	for routingKey := range primaries {
		n, err := s.samplePrimary(ctx, conn, routingKey, sampledKeys/len(primaries), visit)
		if err != nil {
			return 0, err
		}
		seen += n
	}
	return max(1, float64(total)/float64(max(1, seen))), nil
}

// samplePrimary visits the space's cells among some of a primary's keys, and returns how
// many keys that was.
func (s *space) samplePrimary(ctx context.Context, conn *connection, routingKey string, wanted int, visit store.Visitor) (seen int, err error) {
	for cursor := uint64(0); ; {
		var reply valkey.ScanEntry
		err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
			reply, err = conn.Do(ctx, conn.B().Scan().Cursor(cursor).Count(pageSize).Build().SetSlot(routingKey)).AsScanEntry()
			return err
		}))
		if err != nil {
			return 0, err
		}
		seen += len(reply.Elements)
		p := page{names: slices.DeleteFunc(reply.Elements, func(name string) bool { return !s.isCellName(name) })}
		if len(p.names) > 0 {
			if err := s.read(ctx, conn, &p); err != nil {
				return 0, err
			}
			s.visitPage(&p, visit)
		}
		if cursor = reply.Cursor; cursor == 0 || seen >= wanted {
			return seen, nil
		}
	}
}

// isCellName reports whether a name has the space's prefix, and then a tag.
func (s *space) isCellName(name string) bool {
	rest, ok := strings.CutPrefix(name, s.prefix)
	return ok && len(rest) >= tagLength && rest[0] == '{' && strings.IndexByte(rest, '}') == tagLength-1
}
