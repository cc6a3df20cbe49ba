package app

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// A Whom is the account that a name belongs to, as all the guards of a site know it.
type Whom struct {
	Realm, Name, Email string
	Names              []string // the one that was asked about first
	Known              bool     // it has logged in
	Alike              []string // see [slowdoor.Account.Alike]

	Addresses []Address
	Devices   []Device
}

// An Address is a known address at one guard.
type Address struct {
	Guard string
	slowdoor.KnownAddress
}

// Text spells a single address without a length.
func (a Address) Text() string {
	if a.Network.IsSingleIP() {
		return a.Network.Addr().String()
	}
	return a.Network.String()
}

// A Device is a known device at one guard.
type Device struct {
	Guard string
	slowdoor.Device
}

// guards returns the guards of g's site, g first.
func (g *Guard) guards() []*Guard {
	all := []*Guard{g}
	for _, name := range g.Site.GuardNames() {
		if name != g.Settings.Name {
			all = append(all, g.Site.Guards[name])
		}
	}
	return all
}

// Whom returns the account with the name login.User. Its names are learned at the guard
// for passwords, and also tell whose the entries are at the one for codes.
func (g *Guard) Whom(ctx context.Context, login slowdoor.Login) (Whom, error) {
	w, guards := Whom{Realm: login.Realm, Names: []string{login.User}}, g.guards()
	own := make([]slowdoor.Account, len(guards))
	for i, at := range guards {
		a, err := at.Account(ctx, login)
		if err != nil {
			return w, err
		}
		if a.Known && (!w.Known || len(a.Names) > len(w.Names)) {
			w.Known, w.Name, w.Email, w.Names[0] = true, a.Name, a.Email, a.Names[0]
		}
		own[i], w.Names, w.Alike = a, withNew(w.Names, a.Names[1:]), withNew(w.Alike, a.Alike)
	}
	for i, at := range guards {
		parts, err := at.partsOf(ctx, own[i], w.Names)
		if err != nil {
			return w, err
		}
		for _, a := range parts {
			w.addTrust(at.Settings.Name, &a)
		}
	}
	w.Name = cmp.Or(w.Name, login.User)
	w.Alike = slices.DeleteFunc(w.Alike, func(name string) bool { return slices.Contains(w.Names, name) })
	return w, nil
}

// partsOf returns own, and what the guard keeps apart from it under an account's other names.
// There is such a part if only another guard has learned that the names are one account's.
func (g *Guard) partsOf(ctx context.Context, own slowdoor.Account, names []string) ([]slowdoor.Account, error) {
	parts := []slowdoor.Account{own}
	for _, name := range names {
		if slices.ContainsFunc(parts, func(a slowdoor.Account) bool { return slices.Contains(a.Names, g.Names.Account(name)) }) {
			continue
		}
		part, err := g.Account(ctx, slowdoor.Login{Realm: own.Realm, User: name})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// parts returns a login's account, and what this guard has of it. The first part is that of the login's own name.
func (g *Guard) parts(ctx context.Context, login slowdoor.Login) (Whom, []slowdoor.Account, error) {
	whom, err := g.Whom(ctx, login)
	if err != nil {
		return whom, nil, err
	}
	own, err := g.Account(ctx, login)
	if err != nil {
		return whom, nil, err
	}
	parts, err := g.partsOf(ctx, own, whom.Names)
	return whom, parts, err
}

func (w *Whom) addTrust(guard string, a *slowdoor.Account) {
	for _, address := range a.Addresses {
		if !slices.ContainsFunc(w.Addresses, func(o Address) bool { return o.Guard == guard && o.Network == address.Network }) {
			w.Addresses = append(w.Addresses, Address{guard, address})
		}
	}
	for _, device := range a.Devices {
		w.Devices = append(w.Devices, Device{guard, device})
	}
}

func withNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// logins returns a login under each of the account's names. Names that share a guard's
// counters, such as two spellings of an address, give one.
func (w *Whom) logins(g *Guard, ip netip.Addr) (logins []slowdoor.Login) {
	for _, name := range w.Names {
		if !slices.ContainsFunc(logins, func(l slowdoor.Login) bool { return g.Names.SameBudget(l.User, name) }) {
			logins = append(logins, slowdoor.Login{Site: g.Site.Name, Realm: w.Realm, User: name, IP: ip})
		}
	}
	return logins
}

// A Standing answers "why can't she log in?", for an account, an address or the two together.
type Standing struct {
	Whom
	IP netip.Addr

	Checks  []Check // for each guard of the site and each name, refusals first
	Entries []Entry // locks first
	Blocks  []Block
	Others  []Other

	// Attempts are the latest under all the names, newest first. There are none if history is off.
	Attempts []Attempt
}

// An Attempt is one at a guard.
type Attempt struct {
	Guard string
	history.Attempt
}

// A Check is what one guard would tell a client with no device token, under one name.
type Check struct {
	Guard, User string
	slowdoor.Status
	By       slowdoor.By // what the rule that refuses counts by
	Remedies []Remedy    // the one that lets the fewest others in first
}

// An Entry is one guard's.
type Entry struct {
	Guard string
	slowdoor.Entry
}

const (
	maxEntries  = 10_000 // for one name at one guard
	maxAttempts = 16     // of the owner's, and as many of strangers'
)

// Standing looks at login.User, login.IP or both, at every guard of g's site. With
// otherSites it also looks for a refused user of that name at the other sites.
//
// Lists show a tenant's user as "acme/tina". If nothing is known under that whole name,
// the standing is that of tina in the realm acme, if anything is known of her.
func (g *Guard) Standing(ctx context.Context, login slowdoor.Login, otherSites bool) (Standing, error) {
	if login.User == "" && !login.IP.IsValid() {
		return Standing{}, &Mistake{Text: "Name a user, an address or both."}
	}
	s, err := g.standing(ctx, login)
	if err == nil {
		s, err = g.orInTenant(ctx, s, login)
	}
	if err == nil && login.User != "" {
		s.Others, err = g.findOthers(ctx, &s, otherSites)
	}
	return s, err
}

// orInTenant returns a login's own standing, or else that of the tenant's user whom its name spells.
func (g *Guard) orInTenant(ctx context.Context, own Standing, login slowdoor.Login) (Standing, error) {
	realm, user, _ := strings.Cut(login.User, "/")
	if own.Known || login.Realm != "" || realm == "" || user == "" {
		return own, nil
	}
	tenant, err := g.standing(ctx, slowdoor.Login{Realm: realm, User: user, IP: login.IP})
	// Anyone can fail under the whole name, which must not hide a user who has logged in.
	if err != nil || tenant.isBlank() || !tenant.Known && !own.isBlank() {
		return own, err
	}
	return tenant, nil
}

func (g *Guard) standing(ctx context.Context, login slowdoor.Login) (s Standing, err error) {
	s = Standing{Whom: Whom{Names: []string{""}}, IP: login.IP}
	if login.User != "" {
		if s.Whom, err = g.Whom(ctx, login); err != nil {
			return s, err
		}
	}
	for _, at := range g.guards() {
		listed := map[string]bool{}
		for _, login := range s.logins(at, login.IP) {
			if err := s.add(ctx, at, login, listed); err != nil {
				return s, err
			}
		}
	}
	slices.SortStableFunc(s.Checks, func(a, b Check) int { return flag(a.Allowed) - flag(b.Allowed) })
	slices.SortStableFunc(s.Entries, func(a, b Entry) int { return cmp.Or(flag(b.Locked)-flag(a.Locked), cmp.Compare(b.Wait, a.Wait)) })
	if login.User == "" {
		s.Names = nil
	}
	s.Attempts, err = g.attemptsOn(ctx, &s.Whom)
	return s, err
}

func (g *Guard) attemptsOn(ctx context.Context, w *Whom) (all []Attempt, err error) {
	for _, at := range g.guards() {
		for _, login := range w.logins(at, netip.Addr{}) {
			attempts, err := at.RecentAttempts(ctx, login)
			if err != nil && !errors.Is(err, history.ErrOff) {
				return nil, err
			}
			for _, a := range attempts {
				all = append(all, Attempt{at.Settings.Name, a})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Attempt) int { return b.Time.Compare(a.Time) })
	seen := map[bool]int{}
	return slices.DeleteFunc(all, func(a Attempt) bool {
		seen[a.Own]++
		return seen[a.Own] > maxAttempts
	}), nil
}

// add adds what one guard has to say about one name, but for the entries that are listed already.
func (s *Standing) add(ctx context.Context, g *Guard, login slowdoor.Login, listed map[string]bool) error {
	page, err := g.Entries(ctx, slowdoor.Query{All: true, Realm: login.Realm, User: login.User, IP: login.IP, Limit: maxEntries, SkipTotals: true})
	if err != nil {
		return err
	}
	for _, e := range page.Entries {
		if !listed[e.ID] {
			listed[e.ID], s.Entries = true, append(s.Entries, Entry{g.Settings.Name, e})
		}
	}

	status, err := g.Check(ctx, login)
	if errors.Is(err, slowdoor.ErrIncomplete) {
		return nil // the guard counts by what has not been given
	} else if err != nil {
		return err
	}
	check := Check{Guard: g.Settings.Name, User: login.User, Status: status}
	if rule := g.Settings.Policy.Rule(status.Rule); rule != nil {
		check.By = rule.By
	}
	check.Remedies = s.remedies(g, login, status)
	s.Checks = append(s.Checks, check)

	blocks, err := g.Blocks(ctx, login)
	for _, b := range blocks {
		if !slices.ContainsFunc(s.Blocks, func(o Block) bool { return o.Target == b.Target }) {
			s.Blocks = append(s.Blocks, b)
		}
	}
	return err
}

// Refusals returns the checks that refuse.
func (s *Standing) Refusals() []Check {
	if i := slices.IndexFunc(s.Checks, func(c Check) bool { return c.Allowed }); i >= 0 {
		return s.Checks[:i]
	}
	return s.Checks
}

// isBlank reports whether nothing is known of the name, and nothing is held against it.
func (s *Standing) isBlank() bool {
	return !s.Known && len(s.Alike) == 0 && !slices.ContainsFunc(s.Blocks, func(b Block) bool { return b.User != "" }) &&
		!slices.ContainsFunc(s.Entries, func(e Entry) bool { return e.Label != "" })
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
