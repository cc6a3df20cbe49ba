package valkey

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	announceInterval = 5 * time.Second
	announcementLife = 3 * announceInterval

	// announceDelay lets a reload finish announcing before anything is compared.
	announceDelay = 100 * time.Millisecond
)

// The hash KEYS[1] has a field for each replica: the time at which it expires,
// a space, and its announcement. This sets or (if empty) removes the field
// ARGV[1], and returns the others. It leaves the fields that start with ARGV[4], which
// are markers, and keeps the hash for ARGV[5] milliseconds.
var announceScript = valkey.NewLuaScript(`
local now, others = redis.call('TIME')[1] * 1000, {}
local fields = redis.call('HGETALL', KEYS[1])
if ARGV[2] == '' then
  return {redis.call('HDEL', KEYS[1], ARGV[1])}
end
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %s', now + ARGV[3], ARGV[2]))
redis.call('PEXPIRE', KEYS[1], ARGV[5])
for i = 1, #fields, 2 do
  local expires, announcement = string.match(fields[i + 1], '^(%d+) (.*)')
  if fields[i] ~= ARGV[1] and fields[i]:sub(1, #ARGV[4]) ~= ARGV[4] then
    if expires and tonumber(expires) > now then
      others[#others + 1] = announcement
    else
      redis.call('HDEL', KEYS[1], fields[i])
    end
  end
end
return others`)

// An announcement is what a replica tells the others about itself.
type announcement struct {
	Replica string                 `json:"replica"`
	Terms   map[string]store.Terms `json:"terms"`
	Index   int                    `json:"index"` // the version of the index that it keeps, or zero
}

// A replicaSet is what this replica needs to compare its settings with the others'.
type replicaSet struct {
	id      string
	changed chan struct{}
	warned  map[string]bool // the warnings that still apply; only supervise uses it

	mu   sync.Mutex
	own  announcement
	left bool
}

func (c *replicaSet) init() {
	host, _ := os.Hostname() // it only helps to find the replica
	c.id, c.changed = rand.Text(), make(chan struct{}, 1)
	c.own = announcement{Replica: fmt.Sprintf("%s (process %d)", host, os.Getpid()), Terms: map[string]store.Terms{}}
}

// Announce implements [store.Shared].
func (s *Store) Announce(name string, terms store.Terms) {
	s.replicaSet.mu.Lock()
	defer s.replicaSet.mu.Unlock()
	s.replicaSet.own.Terms[name] = terms
	select {
	case s.replicaSet.changed <- struct{}{}:
	default:
	}
}

// watchReplicas announces this replica's settings and compares them with the others',
// and sees to the indexes, until the next outage. That also finds one while no decisions are made.
func (s *Store) watchReplicas(conn *connection) {
	var setup []string
	_ = s.roundTrip(conn.alive, conn, func(ctx context.Context) error { // an outage ends the loop below
		setup = conn.setupWarnings(ctx)
		return nil
	})
	for next := time.After(announceDelay); ; {
		select {
		case <-conn.writable.Done():
			return
		case <-s.replicaSet.changed:
			next = time.After(announceDelay)
		case <-next:
			next = time.After(announceInterval)
			if own, others, err := s.announce(conn); err == nil {
				s.warnOnce(slices.Concat(setup, differences(own, others), s.keepIndexes(conn)))
			}
		}
	}
}

// warnOnce reports the warnings that did not apply the last time.
func (s *Store) warnOnce(warnings []string) {
	holding := map[string]bool{}
	for _, message := range warnings {
		if !holding[message] && !s.replicaSet.warned[message] {
			s.tell(store.Warning, message)
		}
		holding[message] = true
	}
	s.replicaSet.warned = holding
}

func (s *Store) announce(conn *connection) (own announcement, others []string, err error) {
	s.replicaSet.mu.Lock()
	defer s.replicaSet.mu.Unlock()
	own = announcement{s.replicaSet.own.Replica, maps.Clone(s.replicaSet.own.Terms), indexVersion}
	var text []byte
	if !s.replicaSet.left {
		text, _ = json.Marshal(own) // it has only strings and numbers
	}
	args := []string{s.replicaSet.id, string(text), decimal(announcementLife.Milliseconds()), markerPrefix, decimal(markerLife.Milliseconds())}
	err = s.roundTrip(conn.alive, conn, repeatable(func(ctx context.Context) (err error) {
		others, err = announceScript.Exec(ctx, conn, []string{s.replicasKey()}, args).AsStrSlice()
		return err
	}))
	return own, others, err
}

func (s *Store) replicasKey() string { return s.prefix + "replicas" }

// leave withdraws the announcement, so that a successor with new settings is
// not warned about this replica.
func (s *Store) leave() {
	s.replicaSet.mu.Lock()
	s.replicaSet.left = true
	s.replicaSet.mu.Unlock()
	if conn := s.conn.Load(); conn.alive.Err() == nil {
		_, _, _ = s.announce(conn) // failing that, it expires
	}
}

// differences returns a warning for each way in which another replica differs.
func differences(own announcement, others []string) (warnings []string) {
	for _, text := range others {
		var other announcement
		if json.Unmarshal([]byte(text), &other) != nil {
			continue
		}
		var settings, secrets []string
		for _, name := range slices.Sorted(maps.Keys(own.Terms)) {
			ours := own.Terms[name]
			theirs, shared := other.Terms[name]
			if shared && ours.Settings != theirs.Settings {
				settings = append(settings, name)
			}
			if shared && (!verifies(ours, theirs) || !verifies(theirs, ours)) {
				secrets = append(secrets, name)
			}
		}
		if secrets != nil {
			warnings = append(warnings, fmt.Sprintf("the replica on %s has another secret for %s, so one rejects the other's device tokens and attempt ids; "+
				"give all replicas the same SLOWDOOR_SECRET", other.Replica, strings.Join(secrets, ", ")))
		}
		if settings != nil {
			warnings = append(warnings, fmt.Sprintf("the replica on %s has another policy for %s, so a client's answer depends on which one it reaches; "+
				"give all replicas the same settings", other.Replica, strings.Join(settings, ", ")))
		}
	}
	return warnings
}

// verifies reports whether one replica has the secret that another signs with.
func verifies(verifier, signer store.Terms) bool {
	return len(signer.Secrets) == 0 || slices.Contains(verifier.Secrets, signer.Secrets[0])
}
