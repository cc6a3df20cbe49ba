package dashboard

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

type userPage struct {
	*visit
	Name, Realm, Address string // as asked for

	Verdicts []verdict
	Attempts []attemptRow
	Table    lockTable

	AttemptsProblem string // why some or all of them are missing
}

// A verdict is what a client with no device token would be told now.
type verdict struct {
	slowdoor.Status
	IP      netip.Addr // if not valid, rules that count by address are left out
	Latest  bool       // the address is that of the latest attempt
	Blocked bool       // by an administrator
	Why     string
	Ends    moment
	Problem string
}

type attemptRow struct {
	When            moment
	Outcome         outcome
	Times           int
	Spelling, Where name
	Lane            slowdoor.Lane
	Detail          string
}

func (v *visit) subject() slowdoor.Login {
	return slowdoor.Login{Realm: v.params.Get("realm"), User: v.params.Get("name")}
}

func (v *visit) user() any {
	who := v.subject()
	p := userPage{visit: v, Name: who.User, Realm: who.Realm, Address: strings.TrimSpace(v.params.Get("ip"))}
	if who.User == "" {
		return p
	}
	attempts, err := v.guard.RecentAttempts(v.r.Context(), who)
	if errors.Is(err, history.ErrOff) {
		p.AttemptsProblem = historyIsOff
	} else if err != nil {
		p.AttemptsProblem = v.explain(err)
	}
	for _, at := range attempts {
		p.Attempts = append(p.Attempts, v.attemptRow(at))
	}

	switch ip, err := clientip.Parse(p.Address); {
	case err == nil:
		p.Verdicts = append(p.Verdicts, v.verdict(ip, false))
	case p.Address != "":
		p.Verdicts = append(p.Verdicts, verdict{Problem: "That is not an IP address."})
	case len(attempts) > 0 && attempts[0].IP.IsValid():
		p.Verdicts = append(p.Verdicts, v.verdict(attempts[0].IP, true))
	}
	p.Verdicts = append(p.Verdicts, v.verdict(netip.Addr{}, false))

	entries := v.listings.list(v.guard.Guard, slowdoor.Query{All: true, Realm: who.Realm, User: who.User}, v.isRefresh())
	p.Table = v.table(entries, true, "")
	return p
}

func (v *visit) attemptRow(a history.Attempt) attemptRow {
	who := v.subject()
	row := attemptRow{When: v.moment(a.Time), Outcome: outcome(a.Outcome), Times: a.Count, Lane: a.Lane, Detail: cmp.Or(a.Rule, string(a.Reason))}
	if a.DryRun {
		row.Outcome = wouldRefuse
	}
	if a.Repeat {
		row.Detail = "same wrong secret"
	}
	if a.Spelling != who.User && !strings.HasSuffix(a.Spelling, history.Ellipsis) && !ident.IsHidden(a.Spelling) {
		row.Spelling = name{Text: a.Spelling, Link: v.Link("user", "name", a.Spelling, "realm", who.Realm)}
	}
	if a.IP.IsValid() {
		row.Where = name{Text: a.IP.String(), Link: v.Link("user", "name", who.User, "realm", who.Realm, "ip", a.IP.String())}
	}
	return row
}

var (
	reasons = map[slowdoor.Reason]string{
		slowdoor.ReasonBlocked:     "The address is on the deny list in the settings.",
		slowdoor.ReasonFull:        "The store has no room for newcomers. Raise max_keys.",
		slowdoor.ReasonBusy:        "Attempts in flight hold all the places, until they are settled or lapse.",
		slowdoor.ReasonUnavailable: "The store is down.",
		slowdoor.ReasonChallenge:   "Solving a challenge buys an attempt.",
	}
	countedBy = map[slowdoor.By]string{
		slowdoor.ByUser:   "on this name",
		slowdoor.ByUserIP: "on this name from this address",
		slowdoor.ByIP:     "from this address",
		slowdoor.BySubnet: "from this subnet",
	}
)

func (v *visit) verdict(ip netip.Addr, latest bool) verdict {
	who := v.subject()
	who.IP = ip
	status, err := v.guard.Check(v.r.Context(), who)
	out := verdict{Status: status, IP: ip, Latest: latest, Why: reasons[status.Reason], Ends: v.after(status.RetryAfter)}
	switch rule := v.guard.Settings.Policy.Rule(status.Rule); {
	case errors.Is(err, slowdoor.ErrIncomplete):
		out.Problem = "This guard counts by address alone."
	case err != nil:
		out.Problem = v.explain(err)
	case status.Reason == slowdoor.ReasonBlocked && v.guard.IsBlocked(who):
		out.Blocked, out.Why = true, ""
	case rule != nil && status.Reason != slowdoor.ReasonBusy:
		out.Why = strings.TrimSpace("Too many failures " + countedBy[rule.By] + ". " + out.Why)
	}
	return out
}

var errNoUser = &app.Mistake{Text: "Name a user first."}

func (v *visit) releaseUser() (string, error) { return v.release(v.subject()) }

func (v *visit) releaseUserAtAddress() (_ string, err error) {
	who := v.subject()
	if who.IP, err = clientip.Parse(v.r.PostFormValue("ip")); err != nil {
		return "", &app.Mistake{Text: "That is not an IP address."}
	}
	return v.release(who)
}

func (v *visit) release(who slowdoor.Login) (string, error) {
	if who.User == "" {
		return "", errNoUser
	}
	released, err := v.guard.Release(v.r.Context(), who)
	done := "Released " + count(released.Entries, "entry", "entries")
	if released.Blocks > 0 {
		done += ", and lifted " + count(released.Blocks, "block", "blocks")
	}
	return done + ".", err
}

func (v *visit) unlockLink() (string, error) {
	link, err := v.guard.UnlockLink(v.r.Context(), v.subject())
	if errors.Is(err, slowdoor.ErrIncomplete) {
		return "", errNoUser
	}
	if err != nil {
		return "", err
	}
	terms := "It works once, within " + web.InWords(slowdoor.UnlockLife) + "."
	if v.Secret = cmp.Or(link.URL, link.Token); link.URL == "" {
		return "There is no public_url to make a link with, so here is its token. " + terms, nil
	}
	return "Send this link only to the account's own address. " + terms, nil
}

func (v *visit) forget() (string, error) {
	_, err := v.guard.Forget(v.r.Context(), v.subject())
	if errors.Is(err, slowdoor.ErrIncomplete) {
		return "", errNoUser
	}
	return "The user's devices and known addresses are forgotten.", err
}
