package remote

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	announceInterval = 5 * time.Second

	// AnnouncementLife is how long a replica counts as running after it has announced itself.
	AnnouncementLife = 3 * announceInterval

	// announceDelay lets a reload finish announcing before anything is compared.
	announceDelay = 100 * time.Millisecond
)

// An Announcement is what a replica tells the others about itself.
type Announcement struct {
	Replica string                 `json:"replica"`
	Terms   map[string]store.Terms `json:"terms"`
	Index   int                    `json:"index"` // the version of Valkey's index that it keeps, or zero
}

// A replicaSet is what this replica needs to compare its settings with the others'.
type replicaSet struct {
	id      string
	changed chan struct{}
	warned  map[string]bool // the warnings that still apply; only supervise uses it

	mu   sync.Mutex
	own  Announcement
	left bool
}

func (c *replicaSet) init(index int) {
	host, _ := os.Hostname() // it only helps to find the replica
	c.id, c.changed = rand.Text(), make(chan struct{}, 1)
	c.own = Announcement{Replica: fmt.Sprintf("%s (process %d)", host, os.Getpid()), Terms: map[string]store.Terms{}, Index: index}
}

// Announce implements [store.Shared].
func (s *Supervisor) Announce(name string, terms store.Terms) {
	s.replicaSet.mu.Lock()
	defer s.replicaSet.mu.Unlock()
	s.replicaSet.own.Terms[name] = terms
	select {
	case s.replicaSet.changed <- struct{}{}:
	default:
	}
}

// watchReplicas announces this replica's settings and compares them with the others',
// and sees to the store's upkeep, until the next outage. That also finds one while no decisions are made.
func (s *Supervisor) watchReplicas(link *Link) {
	setup := s.driver.Advise()
	for next := time.After(announceDelay); ; {
		select {
		case <-link.Writable.Done():
			return
		case <-s.replicaSet.changed:
			next = time.After(announceDelay)
		case <-next:
			next = time.After(announceInterval)
			if own, others, err := s.announce(); err == nil {
				s.warnOnce(slices.Concat(setup, differences(own, others), s.driver.Upkeep()))
			}
		}
	}
}

// warnOnce reports the warnings that did not apply the last time.
func (s *Supervisor) warnOnce(warnings []string) {
	holding := map[string]bool{}
	for _, message := range warnings {
		if !holding[message] && !s.replicaSet.warned[message] {
			s.tell(store.Warning, message)
		}
		holding[message] = true
	}
	s.replicaSet.warned = holding
}

func (s *Supervisor) announce() (own Announcement, others []string, err error) {
	s.replicaSet.mu.Lock()
	defer s.replicaSet.mu.Unlock()
	own = s.replicaSet.own
	own.Terms = maps.Clone(own.Terms)
	var text []byte
	if !s.replicaSet.left {
		text, _ = json.Marshal(own) // it has only strings and numbers
	}
	others, err = s.driver.Announce(s.replicaSet.id, string(text))
	return own, others, err
}

// ReplicaID returns the random name under which this replica announces itself.
func (s *Supervisor) ReplicaID() string { return s.replicaSet.id }

// leave withdraws the announcement, so that a successor with new settings is
// not warned about this replica.
func (s *Supervisor) leave() {
	s.replicaSet.mu.Lock()
	s.replicaSet.left = true
	s.replicaSet.mu.Unlock()
	if s.driver.Link().Alive.Err() == nil {
		_, _, _ = s.announce() // failing that, it expires
	}
}

// differences returns a warning for each way in which another replica differs.
func differences(own Announcement, others []string) (warnings []string) {
	for _, text := range others {
		var other Announcement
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
