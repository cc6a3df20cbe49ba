package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	tick         = 100 * time.Millisecond
	ticksToPlay  = 600
	addressField = "X-Demo-Address" // as in slowdoor.yaml
)

var staff = strings.Fields("odo ines kofi lena noor pavel ravi sana theo uma wen yara")

func staffLogin(n int) (user, address string) {
	return staff[n%len(staff)], fmt.Sprint("192.0.2.", 10+n%len(staff))
}

// A role is one sender of logins in the attack. From tick first to tick last, it sends one
// login every so many ticks.
type role struct {
	first, last, every int
	honest             bool
	login              func(n int) (user, address string)
}

// roles use only addresses that are reserved for examples and benchmarks. They
// leave the visitor's account alone.
var roles = []role{
	// The staff log in throughout, and are never refused.
	{0, ticksToPlay, 4, true, staffLogin},
	// One host guesses at one name.
	{10, 300, 4, false, func(int) (string, string) { return "admin", "198.51.100.23" }},
	// A botnet guesses at an account that is in use.
	{60, 420, 2, false, func(n int) (string, string) { return staff[0], fmt.Sprint("203.0.113.", 1+n%12) }},
	// One host sprays many names.
	{150, 330, 2, false, func(n int) (string, string) { return fmt.Sprint("user", n%30), "198.51.100.77" }},
	// Stuffing stays under every rule. It starts a wave, and solves no challenge.
	{300, 520, 1, false, func(n int) (string, string) { return fmt.Sprint("leaked", n), fmt.Sprintf("198.18.%d.1", n) }},
}

// An attack is a minute of real logins, sent to the demo's own proxy.
type attack struct {
	loginURL      string
	guard         *slowdoor.Guard
	staffPassword string // right for any name, and known only to the honest role

	mu     sync.Mutex
	cancel context.CancelFunc
}

func newAttack(loginURL string, guard *slowdoor.Guard) *attack {
	return &attack{loginURL: loginURL, guard: guard, staffPassword: rand.Text(), cancel: func() {}}
}

// start plays the attack from its beginning, in place of any that is playing.
func (a *attack) start() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel()
	var ctx context.Context
	ctx, a.cancel = context.WithCancel(context.Background())
	go a.play(ctx, time.Tick(tick))
}

func (a *attack) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel()
}

func (a *attack) play(ctx context.Context, ticks <-chan time.Time) {
	// The staff have logged in before. Otherwise a wave that is already on would find them strangers.
	for n := range staff {
		user, address := staffLogin(n)
		if _, err := a.guard.TrustAs(ctx, slowdoor.Login{User: user, IP: netip.MustParseAddr(address)}, slowdoor.Identity{NoDevice: true}); err != nil {
			return // the demo is stopping
		}
	}
	transport := &http.Transport{} // used without an http.Client, so no redirect is followed
	defer transport.CloseIdleConnections()
	devices := map[string]*http.Cookie{} // the staff's, by address
	for now := range ticksToPlay {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for _, r := range roles {
			if now >= r.first && now < r.last && (now-r.first)%r.every == 0 {
				a.send(ctx, transport, devices, r, (now-r.first)/r.every)
			}
		}
	}
}

// send keeps only the device cookie of the answer, which the dashboard shows. An error
// means that the demo is stopping.
func (a *attack) send(ctx context.Context, transport http.RoundTripper, devices map[string]*http.Cookie, r role, n int) {
	user, address := r.login(n)
	form := url.Values{"username": {user}, "password": {rand.Text()}}
	if r.honest {
		form.Set("password", a.staffPassword)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.loginURL, strings.NewReader(form.Encode()))
	if err != nil {
		return
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set(addressField, address)
	if device := devices[address]; device != nil {
		req.AddCookie(device)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return
	}
	resp.Body.Close()
	for _, cookie := range resp.Cookies() {
		if cookie.Name == web.DeviceCookie {
			devices[address] = cookie
		}
	}
}
