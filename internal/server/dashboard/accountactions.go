package dashboard

import (
	"cmp"
	"errors"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A request is a form's subject, with its guard and what was known of it before the action.
type request struct {
	*visit
	subject
	target *app.Guard
	login  slowdoor.Login
	was    app.Whom
}

// onAccount makes an action of a function that needs a user.
func onAccount(do func(*request) (answer, error)) action {
	return func(v *visit, s subject) (_ answer, err error) {
		if s.User == "" {
			return answer{}, errNoUser
		}
		q := &request{visit: v, subject: s}
		if q.target, q.login, err = v.resolve(s); err != nil {
			return answer{}, err
		}
		if q.was, err = q.target.Whom(v.r.Context(), q.login); err != nil {
			return answer{}, err
		}
		return do(q)
	}
}

// names lists all of the account's names.
func (q *request) names() string { return allNames(q.Realm, q.was.Names) + onSite(q.target.Site.Name) }

// doubting makes a warning of an answer about a name that has never logged in. Trust goes by
// the exact spelling, so the action has probably missed the account that was meant.
func (q *request) doubting(a answer) answer {
	if !q.was.Known {
		a.Tone, a.Text = warning, a.Text+" No login was remembered under exactly that spelling."
		for _, user := range q.was.Alike {
			meant := q.at(q.target.Site.Name, mainGuard).userName(q.Realm, user)
			a.Meant = append(a.Meant, name{Text: meant.Text, Link: meant.Link})
		}
	}
	return a
}

func (q *request) trust() (answer, error) {
	if !q.login.IP.IsValid() {
		return answer{}, errNoAddress
	}
	result, err := q.target.TrustAs(q.r.Context(), q.login, slowdoor.Identity{NoDevice: true})
	if result.Settled {
		q.target.NoteChange(q.r.Context(), slowdoor.EventTrusted, q.login)
	}
	switch isKnown := func(a app.Address) bool { return a.Guard == q.target.Settings.Name && a.Network.Contains(q.login.IP) }; {
	case err != nil:
		return answer{}, err
	case !result.Settled:
		return q.doubting(unchanged("The guard " + q.target.Settings.Name + " would not trust " + q.String() + ".")), nil
	case slices.ContainsFunc(q.was.Addresses, isKnown):
		return answer{Tone: warning, Text: q.IP + " was already a known address of " + q.names() + ". Only its time of last use has changed."}, nil
	}
	done := changed(q.IP + " is now a known address of " + q.names() + atGuard(q.target) + ". No lock has ended, so guessers have gained nothing.")
	return q.doubting(done), nil
}

func (q *request) unlockLink() (answer, error) {
	link, err := q.target.UnlockLink(q.r.Context(), q.login)
	if err != nil {
		return answer{}, err
	}
	done := changed("Made an unlock link for " + q.names() + atGuard(q.target) + ". It works once, within " + web.InWords(slowdoor.UnlockLife) + ". ")
	done.Text += "Send it only to " + cmp.Or(visible(q.was.Email), "the account's own address") + "."
	if done.Secret = cmp.Or(link.URL, link.Token); link.URL == "" {
		done.Text += " There is no public_url, so this is only the link's token."
	}
	return q.doubting(done), nil
}

func (q *request) revoke() (answer, error) {
	err := q.target.Revoke(q.r.Context(), q.login, q.Device)
	what, until := "address "+q.IP, "It is a stranger's until their next login from there."
	if i := slices.IndexFunc(q.was.Addresses, func(a app.Address) bool { return a.Network.Contains(q.login.IP) }); i >= 0 {
		what = "address " + q.was.Addresses[i].Text()
	}
	if q.Device != "" {
		what, until = "device "+q.Device, "Its token is void."
		if i := slices.IndexFunc(q.was.Devices, func(d app.Device) bool { return d.ID == q.Device && d.Name != "" }); i >= 0 {
			what += " (" + visible(q.was.Devices[i].Name) + ")"
		}
	}
	if m, ok := errors.AsType[*app.Mistake](err); ok && m.NotFound {
		return q.doubting(unchanged("The " + what + " was not trusted for " + q.names() + ".")), nil
	}
	return changed("Revoked the " + what + " of " + q.names() + atGuard(q.target) + ". " + until), err
}

// forget takes the account's trust at every guard of its site, and counts what has gone.
func (q *request) forget() (answer, error) {
	var devices, addresses int
	var guards, kept []string
	for _, g := range siteGuards(q.target.Site) {
		done, err := g.Forget(q.r.Context(), slowdoor.Login{Site: g.Site.Name, Realm: q.Realm, User: q.User})
		if err != nil {
			return answer{}, err
		}
		devices, addresses = devices+len(done.Devices), addresses+len(done.Addresses)
		switch {
		case len(done.Devices)+len(done.Addresses) == 0:
		case g.Settings.Disabled:
			kept = append(kept, g.Settings.Name)
		default:
			guards = append(guards, g.Settings.Name)
		}
	}
	switch {
	case len(kept) > 0:
		return answer{Tone: warning, Text: "The trust of " + q.names() + " stays at " + listed(kept) + ", since a guard that is turned off forgets nothing. No other guard has any left."}, nil
	case len(guards) == 0:
		return q.doubting(unchanged("No device or address was known for " + q.names() + ".")), nil
	}
	text := "Forgot " + count(devices, "device", "devices") + " and " + count(addresses, "address", "addresses") + " of " + q.names()
	if len(q.target.Site.Guards) > 1 {
		text += ", at " + listed(guards)
	}
	return changed(text + "."), nil
}

// release is for a user, an address or both.
func (v *visit) release(s subject) (answer, error) {
	g, login, err := v.resolve(s)
	if err != nil {
		return answer{}, err
	}
	done, err := g.Release(v.r.Context(), login)
	who := s.String()
	if len(done.Names) > 1 {
		if who = allNames(s.Realm, done.Names); s.IP != "" {
			who += " at " + s.IP
		}
	}
	who += atGuard(g) + onSite(g.Site.Name)
	if done.Entries+done.Blocks == 0 {
		return unchanged("Nothing counted against " + who + "."), err
	}
	text := "Released " + count(done.Entries, "entry", "entries") + " of " + who
	if done.Blocks > 0 {
		text += ", and lifted " + count(done.Blocks, "block", "blocks")
	}
	return changed(text + ". Guessers have a fresh budget too."), err
}
