package valkey

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A marker says whether a space's index can be trusted. It is a field in the hash of the
// replicas' announcements. That is because a replica of the first release, which writes
// cells and no index, removes every field there that is no announcement each time it
// makes its own. So after one has run, even briefly and alone, the index is built again.
type marker struct {
	Builder  string `json:"builder"` // the id of the replica that began the build
	Build    string `json:"build"`   // random, and new for each build
	Complete bool   `json:"complete"`

	// Limits has, by rule, the lowest [store.Rule.Limit] for which the index has every lock.
	Limits map[uint32]int `json:"limits"`
}

var markerPrefix = "index" + strconv.Itoa(indexVersion) + ":"

// markerLife is how long the markers outlast the last replica, so that a restart or an
// outage needs no new build.
const markerLife = time.Hour

// This sets the field ARGV[1] to ARGV[3] if it is ARGV[2], or is missing and that is empty.
var markScript = valkey.NewLuaScript(`
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then
  return 0
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return redis.call('PEXPIRE', KEYS[1], ARGV[4])`)

// An indexView is a marker as it was read, and what the announcements said then.
type indexView struct {
	marker
	stored       string // empty if there is none
	isBypassed   bool   // a replica is running that does not keep this index
	builderLives bool
}

// covers reports whether the index has every pair, and every lock of some rules.
func (v *indexView) covers(rules []store.Rule) bool {
	for _, r := range rules {
		if v.Limits[r.Key.Rule] > r.Limit {
			return false
		}
	}
	return v.Complete && !v.isBypassed
}

// readMarker also sets the store's clock.
func (s *space) readMarker(ctx context.Context, conn *connection) (*indexView, error) {
	var (
		fields map[string]string
		now    int64
	)
	err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
		key := s.replicasKey()
		replies := conn.DoMulti(ctx, conn.B().Hgetall().Key(key).Build(), conn.B().Time().Build().SetSlot(key))
		var timeErr error
		fields, err = replies[0].AsStrMap()
		now, timeErr = parseTime(replies[1])
		return cmp.Or(err, timeErr)
	}))
	if err != nil {
		return nil, err
	}
	s.observe(now)
	v := &indexView{stored: fields[markerPrefix+s.name]}
	if json.Unmarshal([]byte(v.stored), &v.marker) != nil || v.Limits == nil {
		v.marker = marker{Limits: map[uint32]int{}}
	}
	for id, field := range fields {
		expiry, text, _ := strings.Cut(field, " ")
		if expires, _ := strconv.ParseInt(expiry, 10, 64); expires > now {
			var other announcement
			v.isBypassed = v.isBypassed || json.Unmarshal([]byte(text), &other) != nil || other.Index != indexVersion
			v.builderLives = v.builderLives || id == v.Builder
		}
	}
	return v, nil
}

// editMarker stores what edit makes of the marker, if it returns true, and returns the
// marker as it then is. Edit runs again if another replica has got there first.
func (s *space) editMarker(ctx context.Context, conn *connection, edit func(*indexView) bool) (*indexView, error) {
	for giveUp := time.Now().Add(maxContention); time.Now().Before(giveUp); {
		v, err := s.readMarker(ctx, conn)
		if err != nil || !edit(v) {
			return v, err
		}
		if err := s.mayWrite(conn); err != nil {
			return nil, err
		}
		text, _ := json.Marshal(v.marker) // it has only strings and numbers
		args := []string{markerPrefix + s.name, v.stored, string(text), decimal(markerLife.Milliseconds())}
		var isStored bool
		err = s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
			isStored, err = markScript.Exec(ctx, conn, []string{s.replicasKey()}, args).AsBool()
			return err
		}))
		if err != nil {
			return nil, err
		}
		if isStored {
			return s.readMarker(ctx, conn)
		}
	}
	return nil, store.ErrContended
}

// syncMarker returns the marker, once that has the limits which this process writes under.
func (s *space) syncMarker(ctx context.Context, conn *connection) (*indexView, error) {
	own := s.index.limits.Load()
	v, err := s.editMarker(ctx, conn, func(v *indexView) (isRaised bool) {
		for rule, limit := range own.highest() {
			if v.Build != "" && limit > v.Limits[rule] {
				v.Limits[rule], isRaised = limit, true
			}
		}
		return isRaised
	})
	if err == nil {
		s.index.noted(own)
	}
	return v, err
}
