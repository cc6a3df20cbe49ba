package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// tokenHeader carries the token where Authorization is a client's own, as in forward auth.
const tokenHeader = "X-Slowdoor-Token"

// A role is what a token allows. Each role includes those before it.
type role int

const (
	anyone role = iota
	caller
	admin
)

const (
	quickWrongTokens = 20 // a minute from one address; the answers to the rest are held back
	wrongTokenPause  = time.Second
	triesPerSecond   = 100
	maxAddresses     = 100_000 // in each table
)

// tokens checks callers' tokens, and slows down guessing at them in two ways.
//
// Holding back the answer to a wrong token costs a caller with the right one nothing, even
// at the guesser's own address. But a guesser can hang up as soon as an answer is late. So
// the checks themselves are paced too, for every address that has never sent a right token.
//
// An address is the TCP peer's, since in forward auth the headers name someone else. All
// peers on a unix socket count as one address, as all those on 127.0.0.1 do.
type tokens struct {
	api, admin [sha256.Size]byte

	store        *slowdoor.Store // in memory, so that no outage affects it
	tries, wrong *slowdoor.Limiter

	mu    sync.RWMutex
	known map[ident.AddressKey]bool // the addresses that have sent a right token
}

func newTokens(secrets config.Secrets) *tokens {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	limiter := func(cfg slowdoor.LimitConfig) *slowdoor.Limiter {
		cfg.Store, cfg.MaxKeys = store, maxAddresses
		l, err := slowdoor.NewLimiter(cfg)
		if err != nil {
			panic(err) // the settings are fixed
		}
		return l
	}
	return &tokens{
		api: sha256.Sum256([]byte(secrets.APIToken)), admin: sha256.Sum256([]byte(secrets.AdminToken)),
		store: store, known: map[ident.AddressKey]bool{},
		wrong: limiter(slowdoor.LimitConfig{
			Name: "wrong", Algorithm: slowdoor.TokenBucket, Rate: slowdoor.Rate{Count: quickWrongTokens, Per: time.Minute},
		}),
		// A second's worth pass at once, and five seconds' worth may wait. The
		// listener bounds the waiters of all addresses together.
		tries: limiter(slowdoor.LimitConfig{
			Name: "tries", Algorithm: slowdoor.LeakyBucket, Rate: slowdoor.Rate{Count: triesPerSecond, Per: time.Second},
			Delay: triesPerSecond, Burst: 6 * triesPerSecond, MaxDelayed: maxAddresses,
		}),
	}
}

func (t *tokens) close() error { return t.store.Close() }

var (
	errNoToken    = &problem{http.StatusUnauthorized, "Send a valid token, as Authorization: Bearer TOKEN or in " + tokenHeader + "."}
	errNotChecked = &problem{http.StatusUnauthorized, "Too many wrong tokens have come from this address, so this one was not checked. Try again later."}
	errNotAdmin   = &problem{http.StatusForbidden, "This route needs the admin token."}
)

// authorize returns a problem unless the request's token has a role.
func (t *tokens) authorize(w http.ResponseWriter, r *http.Request, needs role) error {
	if needs == anyone {
		return nil
	}
	has, err := t.check(r)
	switch {
	case err != nil:
		w.Header().Set("WWW-Authenticate", `Bearer realm="slowdoor"`)
	case has < needs:
		err = errNotAdmin
	}
	return err
}

func (t *tokens) check(r *http.Request) (role, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if own := r.Header.Get(tokenHeader); own != "" {
		scheme, token = "Bearer", own
	}
	if !strings.EqualFold(scheme, "Bearer") {
		return anyone, errNoToken
	}

	address := addressOf(r)
	known := t.isKnown(address)
	if !known && !t.awaitTry(r.Context(), address) {
		return anyone, errNotChecked
	}
	has := t.roleOf(token)
	if has == anyone {
		if d, _ := t.wrong.Take(r.Context(), string(address[:]), 1); !d.Allowed {
			web.PauseUntil(r.Context(), time.Now().Add(wrongTokenPause))
		}
		return anyone, errNoToken
	}
	if !known {
		t.remember(address)
	}
	return has, nil
}

func addressOf(r *http.Request) ident.AddressKey {
	peer, _ := clientip.Parse(r.RemoteAddr)
	return ident.Client(peer)
}

// IsFromCaller reports whether a request's address has ever sent a right token.
func (a *API) IsFromCaller(r *http.Request) bool { return a.tokens.isKnown(addressOf(r)) }

func (t *tokens) roleOf(token string) role {
	// Comparing hashes hides the tokens' lengths as well as their contents.
	switch sum := sha256.Sum256([]byte(strings.TrimSpace(token))); {
	case subtle.ConstantTimeCompare(sum[:], t.admin[:]) == 1:
		return admin
	case subtle.ConstantTimeCompare(sum[:], t.api[:]) == 1:
		return caller
	}
	return anyone
}

// awaitTry waits until an address may try a token, and reports whether it may.
func (t *tokens) awaitTry(ctx context.Context, address ident.AddressKey) bool {
	d, err := t.tries.Take(ctx, string(address[:]), 1)
	return err == nil && d.Allowed && d.Wait(ctx) == nil
}

func (t *tokens) isKnown(address ident.AddressKey) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.known[address]
}

func (t *tokens) remember(address ident.AddressKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.known) >= maxAddresses {
		clear(t.known) // each caller's next call makes it known again
	}
	t.known[address] = true
}
