package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/httpguard"
)

type site struct {
	t       *testing.T
	handler http.Handler
	codes   []string // that have been mailed
	peers   int
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	var err error
	if s.handler, err = newApp(func(_, code string) { s.codes = append(s.codes, code) }); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *site) lastCode() string { return s.codes[len(s.codes)-1] }

// A client is an app with no cookies, whose address changes with every request.
type client struct {
	*site
	device, pass string
}

func (s *site) newClient() *client { return &client{site: s, device: "new"} }

type reply struct {
	status          int
	Ticket, Session string
	Challenge       *slowdoor.Challenge
}

func (c *client) post(path string, in input) (out reply) {
	body, _ := json.Marshal(in)
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(string(body)))
	c.peers++
	r.RemoteAddr = fmt.Sprintf("20.%d.%d.1:1", c.peers/256, c.peers%256)
	r.Header.Set(httpguard.DeviceHeader, c.device)
	r.Header.Set(httpguard.PassHeader, c.pass)
	c.handler.ServeHTTP(w, r)
	if device := w.Header().Get(httpguard.DeviceHeader); device != "" {
		c.device = device
	}
	if err := json.Unmarshal(w.Body.Bytes(), &out); err != nil {
		c.t.Fatalf("%s answers %d %s", path, w.Code, w.Body)
	}
	out.status = w.Code
	return out
}

func (c *client) logIn(tenant, password string) reply {
	first := c.post("/"+tenant+"/login", input{User: "mara", Password: password})
	if first.status != http.StatusOK {
		return first
	}
	return c.post("/"+tenant+"/login/code", input{Ticket: first.Ticket, Code: c.lastCode()})
}

func (s *site) spendCeiling() {
	for i := range 10 {
		s.newClient().logIn("acme", fmt.Sprint("guess", i))
	}
}

func TestADeviceIsKnownOnlyAfterBothFactors(t *testing.T) {
	s := newSite(t)
	phone, thief := s.newClient(), s.newClient()
	thief.post("/acme/login", input{User: "mara", Password: "open-sesame"})
	if got := phone.logIn("acme", "open-sesame"); got.Session == "" || thief.device != "new" {
		t.Fatalf("the owner gets %+v, and a password alone the token %q", got, thief.device)
	}
	s.spendCeiling()
	got := []int{phone.logIn("acme", "open-sesame").status, thief.logIn("acme", "open-sesame").status, thief.logIn("globex", "open-sesame").status}
	if !slices.Equal(got, []int{200, 429, 200}) {
		t.Errorf("her phone, a stranger and another tenant's mara get %v", got)
	}
}

func TestANewDeviceSolvesAChallenge(t *testing.T) {
	s := newSite(t)
	s.spendCeiling()
	tablet := s.newClient()
	tablet.pass, _ = challenge.Solve(t.Context(), *tablet.logIn("acme", "open-sesame").Challenge)
	if got := tablet.logIn("acme", "open-sesame"); got.Session == "" {
		t.Errorf("with the pass she gets %+v", got)
	}
}

func TestLoggingInAgainBuysNoGuessesAtTheCode(t *testing.T) {
	thief, checked := newSite(t).newClient(), 0
	for range 20 {
		ticket := thief.post("/acme/login", input{User: "mara", Password: "open-sesame"}).Ticket
		if thief.post("/acme/login/code", input{Ticket: ticket, Code: "guess"}).status == http.StatusUnauthorized {
			checked++
		}
	}
	if checked != 5 {
		t.Errorf("%d guesses were checked", checked)
	}
}

func TestATicketHasOneTenantAndOnePurpose(t *testing.T) {
	c := newSite(t).newClient()
	in := input{Ticket: c.post("/acme/reset", input{User: "mara"}).Ticket, Code: c.lastCode(), Password: "another"}
	got := []int{c.post("/acme/login/code", in).status, c.post("/globex/reset/code", in).status, c.post("/acme/reset/code", in).status, c.post("/acme/reset/code", in).status}
	if !slices.Equal(got, []int{404, 404, 200, 404}) {
		t.Errorf("got %v", got)
	}
}

func TestAStrangerCannotBlockAReset(t *testing.T) {
	s := newSite(t)
	thief, stranger := s.newClient(), s.newClient()
	thief.logIn("acme", "open-sesame")
	for range 5 {
		thief.post("/acme/login/code", input{Ticket: thief.post("/acme/login", input{User: "mara", Password: "open-sesame"}).Ticket, Code: "guess"})
	}
	s.spendCeiling()

	// attack starts 50 resets, and returns the guesses that were checked at short codes.
	attack := func() (atShortCodes int) {
		for range 50 {
			ticket, checked := stranger.post("/acme/reset", input{User: "mara"}).Ticket, 0
			for i := range 10 {
				if stranger.post("/acme/reset/code", input{User: "mara", Ticket: ticket, Code: fmt.Sprint(i), Password: "mine"}).status == http.StatusUnauthorized {
					checked++
				}
			}
			if checked != 5 {
				t.Fatalf("%d guesses at one code were checked", checked)
			}
			if len(s.lastCode()) < 26 {
				atShortCodes += checked
			}
		}
		return atShortCodes
	}
	guesses, owner := attack(), s.newClient()
	hers := input{Ticket: owner.post("/acme/reset", input{User: "mara"}).Ticket, Code: s.lastCode(), Password: "another"}
	if guesses += attack(); guesses != 15 {
		t.Errorf("%d guesses at short codes were checked, want 15", guesses)
	}

	if got := owner.post("/acme/reset/code", hers); got.status != http.StatusOK {
		t.Fatalf("her right code gets %+v", got)
	}
	if got, old := owner.logIn("acme", "another"), thief.logIn("acme", "guess"); got.Session == "" || old.status != http.StatusTooManyRequests {
		t.Errorf("after the reset she gets %+v, and the thief's device %+v", got, old)
	}
}

func TestAResetDoesNotShowWhoHasAnAccount(t *testing.T) {
	c := newSite(t).newClient()
	statuses := func(user string) (got []int) {
		ticket := c.post("/acme/reset", input{User: user}).Ticket
		for range 6 {
			got = append(got, c.post("/acme/reset/code", input{Ticket: ticket, Code: "guess", Password: "mine"}).status)
		}
		return got
	}
	if known, invented := statuses("mara"), statuses("odo"); !slices.Equal(known, invented) || len(c.codes) != 1 {
		t.Errorf("a real name gets %v, and an invented one %v", known, invented)
	}
}
