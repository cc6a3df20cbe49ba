package main

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"maps"
	"sync"
	"time"
)

// A database stands in for the app's own, which would keep hashes of the passwords.
type database struct {
	mu       sync.Mutex
	accounts []*account
	tickets  map[string]*ticket
}

type account struct{ tenant, name, email, password string }

// nobody is the account of every name that has none.
var nobody = &account{}

func newDatabase() *database {
	return &database{tickets: map[string]*ticket{}, accounts: []*account{
		{"acme", "mara", "mara@acme.example", "open-sesame"},
		{"globex", "mara", "mara@globex.example", "open-sesame"},
	}}
}

func (db *database) find(tenant, name string) *account {
	for _, a := range db.accounts {
		if a.tenant == tenant && a.name == name {
			return a
		}
	}
	return nobody
}

func (db *database) passwordMatches(a *account, password string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return subtle.ConstantTimeCompare([]byte(password), []byte(a.password)) == 1 && a != nobody
}

// setPassword also ends the logins and resets that began under the old one.
func (db *database) setPassword(a *account, password string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	a.password = password
	maps.DeleteFunc(db.tickets, func(_ string, t *ticket) bool { return t.account == a })
}

// A ticket is a login or a reset that waits for its code. A new login voids the account's
// last one. A new reset voids nothing, or a stranger could void the owner's.
type ticket struct {
	id, tenant, code string
	purpose          purpose
	account          *account
}

type purpose int

const (
	forLogin purpose = iota
	forReset
)

const ticketLife = 15 * time.Minute

func shortCode() string {
	var random [8]byte
	rand.Read(random[:])
	return fmt.Sprintf("%08d", binary.BigEndian.Uint64(random[:])%1e8)
}

func (db *database) newTicket(purpose purpose, tenant string, a *account, code string) (id string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if purpose == forLogin {
		maps.DeleteFunc(db.tickets, func(_ string, t *ticket) bool { return t.account == a && t.purpose == forLogin })
	}
	t := &ticket{rand.Text(), tenant, code, purpose, a}
	db.tickets[t.id] = t
	time.AfterFunc(ticketLife, func() { db.void(t) })
	return t.id
}

// ticket returns nil if there is none.
func (db *database) ticket(purpose purpose, tenant, id string) *ticket {
	db.mu.Lock()
	defer db.mu.Unlock()
	if t := db.tickets[id]; t != nil && t.purpose == purpose && t.tenant == tenant {
		return t
	}
	return nil
}

// redeem uses a ticket up if the code is right.
func (db *database) redeem(t *ticket, code string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	right := subtle.ConstantTimeCompare([]byte(code), []byte(t.code)) == 1 && db.tickets[t.id] == t && t.account != nobody
	if right {
		delete(db.tickets, t.id)
	}
	return right
}

func (db *database) void(t *ticket) {
	db.mu.Lock()
	defer db.mu.Unlock()
	delete(db.tickets, t.id)
}
