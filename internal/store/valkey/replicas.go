package valkey

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	announceInterval = 5 * time.Second
	announcementLife = 3 * announceInterval

	// settleTime lets a reload finish announcing before anything is compared.
	settleTime = 100 * time.Millisecond
)

// The hash KEYS[1] has a field for each replica: the time at which it expires,
// a space, and its announcement. This sets or (if empty) removes the field
// ARGV[1], and returns the others.
var announceScript = valkey.NewLuaScript(`
local now, others = redis.call('TIME')[1] * 1000, {}
local fields = redis.call('HGETALL', KEYS[1])
if ARGV[2] == '' then
  return {redis.call('HDEL', KEYS[1], ARGV[1])}
end
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %s', now + ARGV[3], ARGV[2]))
redis.call('PEXPIRE', KEYS[1], ARGV[3])
for i = 1, #fields, 2 do
  local expires, announcement = string.match(fields[i + 1], '^(%d+) (.*)')
  if fields[i] ~= ARGV[1] then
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
}

// company is this replica's place among the others.
type company struct {
	id      string
	changed chan struct{}
	warned  map[string]bool // the warnings that still hold; the supervisor's own

	mu   sync.Mutex
	own  announcement
	left bool
}

func (c *company) init() {
	host, _ := os.Hostname() // it only helps to find the replica
	c.id, c.changed = rand.Text(), make(chan struct{}, 1)
	c.own = announcement{Replica: fmt.Sprintf("%s (process %d)", host, os.Getpid()), Terms: map[string]store.Terms{}}
}

// Announce implements [store.Shared].
func (s *Store) Announce(name string, terms store.Terms) {
	s.company.mu.Lock()
	defer s.company.mu.Unlock()
	s.company.own.Terms[name] = terms
	select {
	case s.company.changed <- struct{}{}:
	default:
	}
}

// keepCompany compares notes with the other replicas for as long as a link
// lasts. That also finds an outage while no decisions are being made.
func (s *Store) keepCompany(l *link) {
	if l.alive.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.alive, s.target.Timeout)
	eviction := l.evictionWarning(ctx)
	cancel()
	for next := time.After(settleTime); ; {
		select {
		case <-l.alive.Done():
			return
		case <-s.company.changed:
			next = time.After(settleTime)
		case <-next:
			next = time.After(announceInterval)
			if own, others, err := s.announce(l); err == nil {
				s.warnOnce(append(differences(own, others), eviction))
			}
		}
	}
}

// warnOnce reports the warnings that did not hold the last time.
func (s *Store) warnOnce(warnings []string) {
	holding := map[string]bool{"": true}
	for _, message := range warnings {
		if !holding[message] && !s.company.warned[message] {
			s.report(store.Warning, message)
		}
		holding[message] = true
	}
	s.company.warned = holding
}

func (s *Store) announce(l *link) (own announcement, others []string, err error) {
	s.company.mu.Lock()
	defer s.company.mu.Unlock()
	own = announcement{s.company.own.Replica, maps.Clone(s.company.own.Terms)}
	var text []byte
	if !s.company.left {
		text, _ = json.Marshal(own) // it has only strings and numbers
	}
	args := []string{s.company.id, string(text), strconv.FormatInt(announcementLife.Milliseconds(), 10)}
	err = s.roundTrip(l.alive, l, repeatable(func(ctx context.Context) (err error) {
		others, err = announceScript.Exec(ctx, l, []string{s.prefix + "replicas"}, args).AsStrSlice()
		return err
	}))
	return own, others, err
}

// leave withdraws the announcement, so that a successor with new settings is
// not warned about this replica.
func (s *Store) leave() {
	s.company.mu.Lock()
	s.company.left = true
	s.company.mu.Unlock()
	if l := s.link.Load(); l.alive.Err() == nil {
		_, _, _ = s.announce(l) // failing that, it expires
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
