package valkey

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// A marker says whether a space's index can be trusted. A replica of the first release
// writes cells and no index, and knows nothing of markers. So they are kept where such a
// replica voids them by itself, and once it has left the index is built again:
//
//   - A marker is a field in the hash of the announcements. Each time that the replica
//     announces itself, it removes every field there that is no announcement.
//   - A marker names the witness, which is a random text in the key that the replica
//     probes whenever it connects. That catches one that stops before it has announced itself.
type marker struct {
	Builder  string `json:"builder"` // the id of the replica that began the build
	Build    string `json:"build"`   // random, and new for each build
	Witness  string `json:"witness"`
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

// witnessPrefix tells a witness from what a probe has left in its key.
const witnessPrefix = "witness "

func (s *Store) witnessKey() string { return s.prefix + "p:{0}" }

// This keeps the witness KEYS[1] for ARGV[3] milliseconds. It is ARGV[1] and ARGV[2] if it is new.
var witnessScript = valkey.NewLuaScript(`
local old = redis.call('MGET', KEYS[1])[1] or ''
if old:sub(1, #ARGV[1]) == ARGV[1] then
  return redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
redis.call('SET', KEYS[1], ARGV[1] .. ARGV[2], 'PX', ARGV[3])
return 1`)

func (s *Store) keepWitness(ctx context.Context, conn *connection) error {
	args := []string{witnessPrefix, rand.Text(), decimal(markerLife.Milliseconds())}
	return s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) error {
		return witnessScript.Exec(ctx, conn, []string{s.witnessKey()}, args).Error()
	}))
}

// An indexView is a marker as it was read, and what the announcements said then.
type indexView struct {
	marker
	stored       string // empty if there is none
	witness      string // as it is now, or empty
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
		fields  map[string]string
		witness []string
		now     int64
	)
	err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
		key := s.replicasKey()
		replies := conn.DoMulti(ctx, conn.B().Hgetall().Key(key).Build(), conn.B().Time().Build().SetSlot(key), conn.B().Mget().Key(s.witnessKey()).Build())
		var timeErr, witnessErr error
		fields, err = replies[0].AsStrMap()
		now, timeErr = parseTime(replies[1])
		witness, witnessErr = replies[2].AsStrSlice()
		return cmp.Or(err, timeErr, witnessErr)
	}))
	if err != nil {
		return nil, err
	}
	s.observe(now)
	v := &indexView{stored: fields[markerPrefix+s.name]}
	if text := strings.Join(witness, ""); strings.HasPrefix(text, witnessPrefix) {
		v.witness = text
	}
	if json.Unmarshal([]byte(v.stored), &v.marker) != nil || v.Limits == nil || v.Witness != v.witness {
		v.marker = marker{Limits: map[uint32]int{}}
	}
	for id, field := range fields {
		expiry, text, _ := strings.Cut(field, " ")
		if expires, _ := strconv.ParseInt(expiry, 10, 64); expires > now {
			var other remote.Announcement
			v.isBypassed = v.isBypassed || json.Unmarshal([]byte(text), &other) != nil || other.Index != indexVersion
			v.builderLives = v.builderLives || id == v.Builder
		}
	}
	return v, nil
}

// editMarker stores what edit makes of the marker, if it returns true, and returns the
// marker as it then is. Edit runs again if another replica has got there first.
func (s *space) editMarker(ctx context.Context, conn *connection, edit func(*indexView) bool) (*indexView, error) {
	for giveUp := time.Now().Add(remote.MaxContention); time.Now().Before(giveUp); {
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
