package dashboard

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// accountPage is about an account, an address, or the two together, at all the guards of a site.
type accountPage struct {
	*visit
	Asked      subject // as typed
	BadAddress bool
	Failure    string // why there is no standing

	standing app.Standing
	Who      subject // as the standing has it, which may have found a realm in the name
	Title    string

	Verdict  verdict
	Remedies []remedy
	Trust    []trustRow
	Attempts attemptLists
	Entries  entryTable
	Others   []otherRow

	UnlockLink *button // unless it is among the remedies, or no guard has a device lane
	Forget     button
}

// An otherRow is someone else who may have been meant.
type otherRow struct {
	Who       name
	Site      string // if it is another
	IsRefused bool
}

func (v *visit) account() any {
	p := &accountPage{visit: v.at(v.SiteName, v.guard.Site.MainGuardName())}
	p.guard = v.guard.Site.MainGuard()
	p.Asked = subject{Site: v.SiteName, Realm: v.params.Get("realm"), User: v.params.Get("name"), IP: strings.TrimSpace(v.params.Get("ip"))}
	ip, err := clientip.Parse(p.Asked.IP)
	if p.BadAddress = err != nil && p.Asked.IP != ""; p.Asked.User == "" && !ip.IsValid() {
		return p
	}

	if p.standing, err = p.visit.standing(slowdoor.Login{Realm: p.Asked.Realm, User: p.Asked.User, IP: ip}); err != nil {
		p.standing = app.Standing{Whom: app.Whom{Realm: p.Asked.Realm, Name: p.Asked.User, Names: []string{p.Asked.User}}, IP: ip}
		p.standing.Attempts, p.Attempts.Problem = p.unwrittenAttempts(), "only those that this replica has not yet stored"
	}
	p.addWho()
	p.addAttempts()
	if err == nil {
		err = p.addStanding()
	}
	if err != nil {
		p.Failure = v.explain(err)
	}
	return p
}

// standing looks at all the site's guards, and for the name in its tenants and at other sites.
func (v *visit) standing(login slowdoor.Login) (app.Standing, error) {
	if max(len(login.User), len(login.Realm)) > ident.LongestName {
		return app.Standing{}, &app.Mistake{Text: "A name or a realm has at most " + number(ident.LongestName) + " bytes."}
	}
	return v.guard.Standing(v.r.Context(), login, true)
}

func (p *accountPage) addWho() {
	s := &p.standing
	p.Who = subject{Site: p.SiteName}
	if s.IP.IsValid() {
		p.Who.IP, p.Title = s.IP.String(), s.IP.String()
	}
	if p.Asked.User != "" {
		p.Who.Realm, p.Who.User = s.Realm, s.Names[0]
		// An account's own name may be an id, which nobody logs in with.
		if slices.Contains(s.Names, s.Name) {
			p.Who.User = s.Name
		}
		p.Title = withRealm(s.Realm, p.Who.User)
	}
}

func (p *accountPage) addStanding() error {
	s := &p.standing
	for _, e := range s.Entries[:min(len(s.Entries), maxRows)] {
		row := p.entryRow(p.guardNamed(e.Guard), e.Entry)
		row.Guard = p.unlessMain(e.Guard)
		p.Entries.Rows = append(p.Entries.Rows, row)
	}
	p.Entries.More = len(s.Entries) > maxRows
	for _, o := range s.Others {
		row := otherRow{Who: p.at(o.Site, mainGuard).userName(o.Realm, o.User), IsRefused: o.RefusedAt != ""}
		if row.Who.Block = ""; o.Site != p.SiteName {
			row.Site = o.Site
		}
		p.Others = append(p.Others, row)
	}

	places, err := p.checkPlaces()
	if err != nil {
		return err
	}
	p.addTrust(places)
	p.addVerdict(places)
	p.addRemedies()
	p.Forget = button{Do: "forget", Label: "Forget all of " + p.user().String() + "'s", Class: "danger", Subject: p.user()}
	return nil
}

// user is the page's subject without its address.
func (p *accountPage) user() subject {
	return subject{Site: p.Who.Site, Realm: p.Who.Realm, User: p.Who.User}
}

func (p *accountPage) guardNamed(name string) *app.Guard { return p.guard.Site.Guards[name] }

// unlessMain returns a guard's name, or nothing for the one that most rows are about.
func (p *accountPage) unlessMain(guard string) string {
	if guard == p.GuardName {
		return ""
	}
	return guard
}

// Account is what the templates show of the standing as it is.
func (p *accountPage) Account() app.Whom { return p.standing.Whom }

// BlockLink leads to the step before a block on the account, or else on the address.
func (p *accountPage) BlockLink() string {
	if p.Who.User == "" {
		return p.searchName(p.Who.IP).Block
	}
	return p.userName(p.Who.Realm, p.Who.User).Block
}

// A place is one guard's answer to one of the account's names, from one address.
type place struct {
	app.Check
	ip netip.Addr
}

// maxPlaces bounds the addresses that a page checks by itself. Each takes a round trip.
const maxPlaces = 32

// checkPlaces checks the account's known addresses. If the operator has given no address, it
// also checks those of the recent attempts, since the standing then leaves out what counts
// by address.
func (p *accountPage) checkPlaces() (places []place, err error) {
	add := func(guard, user string, ip netip.Addr) {
		isChecked := func(o place) bool { return o.Guard == guard && o.ip == ip }
		if len(places) < maxPlaces && !slices.ContainsFunc(places, isChecked) {
			places = append(places, place{app.Check{Guard: guard, User: user}, ip})
		}
	}
	for _, a := range p.standing.Addresses {
		add(a.Guard, p.standing.Names[0], a.Network.Addr())
	}
	if !p.standing.IP.IsValid() && len(p.standing.Refusals()) == 0 {
		for _, a := range slices.Concat(p.Attempts.Own, p.Attempts.Strangers) {
			if a.IP.IsValid() {
				add(a.Guard, p.nameLike(a), a.IP)
			}
		}
	}
	for i := range places {
		at := &places[i]
		login := slowdoor.Login{Site: p.SiteName, Realm: p.Who.Realm, User: at.User, IP: at.ip}
		if at.Status, err = p.guardNamed(at.Guard).Check(p.r.Context(), login); err != nil {
			return nil, err
		}
	}
	return places, nil
}
