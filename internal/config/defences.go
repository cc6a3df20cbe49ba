package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/breach"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// allowing returns a guard's Allow. It is nil for an empty list, which then costs
// a decision nothing.
func allowing(allow *netlist.List) func(netip.Addr) bool {
	if allow.Len() == 0 {
		return nil
	}
	return allow.Contains
}

// deniedWait is what a denied address is told. The list can change at any time.
const deniedWait = time.Hour

func denying(deny, allow *netlist.List) func(slowdoor.Login) time.Duration {
	if deny.Len() == 0 {
		return nil
	}
	return func(login slowdoor.Login) time.Duration {
		if deny.Contains(login.IP) && !allow.Contains(login.IP) {
			return deniedWait
		}
		return 0
	}
}

// challenger returns nil if none is named.
func (r *reader) challenger(n *node, site *url.URL) slowdoor.Challenger {
	if n == nil || isOff(n) {
		return nil
	}
	var (
		pow     challenge.ProofOfWork
		captcha challenge.CAPTCHAConfig
	)
	if site != nil {
		captcha.Hostname = site.Hostname()
	}
	r.section(n, fields{
		"provider":   into(&captcha.Provider, r.oneOf("pow", "turnstile", "hcaptcha", "recaptcha")),
		"difficulty": into(&pow.Difficulty, r.positive),
		"site_key":   into(&captcha.SiteKey, r.text),
		"hostname":   into(&captcha.Hostname, r.text),
		"verify_url": func(n *node) { captcha.VerifyURL = r.webURL(n).String() },
		"timeout":    into(&captcha.Timeout, r.duration),
	})
	captchas := cmp.Or(n.get("site_key"), n.get("hostname"), n.get("verify_url"), n.get("timeout"))
	switch isPoW := captcha.Provider == "pow"; {
	case captcha.Provider == "":
		r.fail(n, "add provider: pow, which needs nothing else", "has no provider")
	case isPoW && captchas != nil:
		r.fail(captchas, "remove it", "is only for a CAPTCHA")
	case isPoW:
		r.check(n, slowdoor.Config{Challenger: pow}.Validate())
		return pow
	case pow.Difficulty != 0:
		r.fail(n.get("difficulty"), "remove it", "is only for pow")
	}
	captcha.Secret = r.secret(n, "SLOWDOOR_CHALLENGE_SECRET", "set it to the provider's secret key")
	challenger, err := challenge.NewCAPTCHA(captcha)
	r.check(n, err)
	return challenger
}

func (r *reader) minFailure(n *node) time.Duration {
	d := r.duration(n)
	if d > 10*time.Second {
		r.fail(n, "a little more than the app's slowest wrong password is enough, such as 500ms", "is over 10s")
	}
	return d
}

func (r *reader) breach(n *node, newPasswords ...*node) (b gate.Breach) {
	var api breach.APIConfig
	useAPI := false
	r.section(n, fields{
		"api": func(n *node) {
			if useAPI = !isOff(n); useAPI && !isOn(n) {
				api.URL = r.webURL(n).String()
			}
		},
		"file": func(n *node) {
			var err error
			if b.List, err = breach.OpenFile(r.text(n)); err != nil {
				r.fail(n, "name the file or the directory that the Pwned Passwords downloader has saved, as SHA-1", "%v", err)
			}
		},
		"timeout":     into(&api.Timeout, r.duration),
		"on_breached": into(&b.Refuse, r.is("refuse", "report")),
	})
	if n != nil && useAPI == (n.get("file") != nil) {
		r.fail(n, "write api: true for the public service, or file: PATH", "needs either api or file")
	}
	if useAPI {
		b.List = breach.NewAPI(api)
	}
	for _, list := range newPasswords {
		for _, item := range r.items(list) {
			var p gate.NewPassword
			r.section(item, fields{"match": into(&p.Match, r.routes), "password": into(&p.Source, r.source)})
			if kind := p.Source.Kind; p.Match == nil || kind != credential.Form && kind != credential.JSON {
				r.fail(item, "write such as {match: POST /signup, password: form:password}", "needs a match, and a password in the body")
			}
			b.NewPasswords = append(b.NewPasswords, p)
		}
	}
	return b
}
