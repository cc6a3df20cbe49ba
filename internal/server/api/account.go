package api

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
)

// An Account is an [app.Standing] in JSON.
type Account struct {
	User    string   `json:"user,omitempty"`
	Realm   string   `json:"realm,omitempty"`
	Email   string   `json:"email,omitempty"`
	Known   bool     `json:"known"`
	Refused bool     `json:"refused"`
	Names   []string `json:"names"`

	Addresses []KnownAddress `json:"addresses"`
	Devices   []KnownDevice  `json:"devices"`
	Attempts  []Attempt      `json:"attempts"`
	Checks    []Check        `json:"checks"`
	Entries   []GuardEntry   `json:"entries"`
	Blocks    []Block        `json:"blocks"`
	Others    []Other        `json:"others"`
}

// A KnownAddress is an address, or an IPv6 network.
type KnownAddress struct {
	Guard    string    `json:"guard"`
	IP       string    `json:"ip"`
	LastUsed time.Time `json:"last_used"`
}

// A KnownDevice is a [slowdoor.Device] in JSON.
type KnownDevice struct {
	Guard     string     `json:"guard"`
	ID        string     `json:"id"`
	Name      string     `json:"name,omitempty"`
	IP        netip.Addr `json:"ip,omitzero"`
	FirstUsed time.Time  `json:"first_used"`
	LastUsed  time.Time  `json:"last_used"`
}

// An Attempt is a [history.Attempt] in JSON.
type Attempt struct {
	Guard   string          `json:"guard"`
	Site    string          `json:"site,omitempty"`
	Time    time.Time       `json:"time"`
	Count   int             `json:"count"`
	Outcome history.Outcome `json:"outcome"`
	User    string          `json:"user"`
	IP      netip.Addr      `json:"ip,omitzero"`
	Lane    slowdoor.Lane   `json:"lane,omitempty"`
	Reason  slowdoor.Reason `json:"reason,omitempty"`
	Rule    string          `json:"rule,omitempty"`
	DryRun  bool            `json:"dry_run,omitempty"`
	Repeat  bool            `json:"repeat,omitempty"`
	Own     bool            `json:"own"`
}

func newAttempt(a app.Attempt) Attempt {
	return Attempt{
		Guard: a.Guard, Site: a.Site, Time: a.Time.UTC(), Count: a.Count, Outcome: a.Outcome, User: a.Spelling, IP: a.IP,
		Lane: a.Lane, Reason: a.Reason, Rule: a.Rule, DryRun: a.DryRun, Repeat: a.Repeat, Own: a.Own,
	}
}

// A Check is one guard's decision about one of the account's names.
type Check struct {
	Guard string `json:"guard"`
	User  string `json:"user,omitempty"`
	Decision
	Remedies []app.Remedy `json:"remedies,omitempty"`
}

// A GuardEntry is an entry, and whose it is.
type GuardEntry struct {
	Guard string `json:"guard"`
	Entry
}

// An Other is an [app.Other] in JSON.
type Other struct {
	Site      string `json:"site,omitempty"`
	Realm     string `json:"realm,omitempty"`
	User      string `json:"user"`
	RefusedAt string `json:"refused_at,omitempty"`
}

func (a *API) account(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	g, login, err := a.loginIn(params)
	if err != nil {
		return err
	}
	otherSites := params.Get("other_sites")
	if otherSites != "" && otherSites != "true" && otherSites != "false" {
		return badRequest("The parameter other_sites must be true or false.")
	}
	s, err := g.Standing(r.Context(), login, otherSites != "false")
	if err != nil {
		return err
	}
	return ok(w, Account{
		User: s.Name, Realm: s.Realm, Email: s.Email, Known: s.Known, Refused: len(s.Refusals()) > 0, Names: append([]string{}, s.Names...),
		Addresses: each(s.Addresses, func(k app.Address) KnownAddress { return KnownAddress{k.Guard, k.Text(), k.LastUsed.UTC()} }),
		Devices: each(s.Devices, func(d app.Device) KnownDevice {
			return KnownDevice{d.Guard, d.ID, d.Name, d.IP, d.FirstUsed.UTC(), d.LastUsed.UTC()}
		}),
		Attempts: each(s.Attempts, newAttempt),
		Checks:   each(s.Checks, func(c app.Check) Check { return Check{c.Guard, c.User, newDecision(c.Status), c.Remedies} }),
		Entries:  each(s.Entries, func(e app.Entry) GuardEntry { return GuardEntry{e.Guard, newEntry(e.Entry)} }),
		Blocks:   each(s.Blocks, newBlock),
		Others:   each(s.Others, func(o app.Other) Other { return Other(o) }),
	})
}

// each converts a list. An empty one is written as [], and not as null.
func each[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
