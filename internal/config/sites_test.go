package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
)

// sites returns a file with one site on each line, from the second on.
func sites(lines ...string) string { return "sites:\n  " + strings.Join(lines, "\n  ") + "\n" }

func siteOf(t *testing.T, cfg *config.Config, name string) *config.Config {
	t.Helper()
	site, err := cfg.ForSite(name)
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func TestABadSiteIsAnErrorWithItsLine(t *testing.T) {
	const good = "a: {hosts: [a.test], upstream: 'http://a', app: gitea, users: staff}"
	newTLS := func() string {
		cert, key := certtest.Write(t, t.TempDir())
		return fmt.Sprintf("tls: {cert_file: %q, key_file: %q}", cert, key)
	}
	for yaml, want := range map[string]string{
		sites(good, "b: {host: b.test}"):                                              ":3: sites.b.host: unknown setting did you mean hosts?",
		sites(good, "b: {upstream: 'http://b'}"):                                      ":3: sites.b: has neither hosts nor path",
		sites(good, "b: {hosts: b.test, app: gitea}"):                                 ":3: sites.b.app: there is no upstream",
		sites(good, "b: {hosts: 'https://b.test/'}"):                                  `:3: sites.b.hosts: "https://b.test/" is not a host`,
		sites(good, "b: {hosts: 'b.test:8443'}"):                                      `:3: sites.b.hosts: "b.test:8443" has a port`,
		sites(good, "b: {hosts: [A.test.]}"):                                          ":3: sites.b.hosts: the site a is at a.test already",
		sites("a: {path: /git}", "b: {path: /Git/}"):                                  ":3: sites.b.path: the site a is at /Git already",
		sites(good, "b: {path: git}"):                                                 `:3: sites.b.path: "git" is not a plain path`,
		sites(good, "b: {path: /a/../b}"):                                             `:3: sites.b.path: "/a/../b" is not a plain path`,
		sites(good, "b.test: {}"):                                                     ":3: sites.b.test: is not a valid name",
		sites(good, "default: {}"):                                                    ":3: sites.default: is the name of the top level's users",
		sites(good, "b: {users: 'a b'}"):                                              `:3: sites.b.users: "a b" is not a valid name`,
		sites(good, "b: {store: memory}"):                                             ":3: sites.b.store: unknown setting",
		sites(good, "b: {notices: {webhook: 'http://b'}}"):                            ":3: sites.b.notices.webhook: unknown setting",
		sites(good, "b: {limits: [{match: GET /, rate: 5/mins}]}"):                    ":3: sites.b.limits[0].rate: ",
		sites(good, "b: {users: staff, dry_run: true}"):                               ":3: sites.b.dry_run: the site a and the site b have the same users",
		sites(good, "b: {guards: {otp: {}}}"):                                         ":3: sites.b.guards.otp: the site a and the site b both have a guard named otp",
		sites(good, "b: {guards: [x]}"):                                               ":3: sites.b.guards: must be a set of settings",
		sites(good, "b: {path: /b, "+newTLS()+"}"):                                    ":3: sites.b.tls: is chosen by the host",
		sites(good, "b: {hosts: b.test, "+newTLS()+"}"):                               ":2: sites.a.upstream: has no certificate",
		sites("a: {hosts: a, "+newTLS()+"}", "b: {hosts: a, path: /b, "+newTLS()+"}"): ":3: sites.b.tls: another site has a different certificate",
		sites(good) + "app: wordpress":                                                ":3: app: there is no upstream to guard move it to the site",
		sites(good) + "confirm: always":                                               ":3: confirm: needs mail",
		"sites: [a]":                                                                  ":1: sites: must be a set of settings",
		sites("a: {users: x, guards: {login: {max_wait: 1s}}}", "b: {users: x, guards: {login: {max_wait: 2s}}}"): ":3: sites.b.guards.login.max_wait: is set differently at slowdoor.yaml:2",
	} {
		_, err := config.Load(input(yaml))
		if bad, ok := errors.AsType[*config.Error](err); !ok || bad.Hint == "" || !strings.HasPrefix(bad.Error()+" "+bad.Hint, "slowdoor.yaml"+want) {
			t.Errorf("%s\ngives %v, want %s", yaml, err, want)
		}
	}
}

func TestAllPresetsCanBeSitesOfOneServer(t *testing.T) {
	for _, users := range []string{"", ", users: staff"} {
		var lines []string
		for _, app := range config.Apps() {
			lines = append(lines, fmt.Sprintf("%[1]s: {path: /%[1]s, upstream: 'http://%[1]s', app: %[1]s%s}", app, users))
		}
		if cfg := load(t, input(sites(lines...))); len(cfg.Warnings) > 0 || len(cfg.Upstreams()) != len(lines) {
			t.Errorf("there are %d sites, and the warnings %q", len(cfg.Upstreams()), cfg.Warnings)
		}
	}
}

func TestWhatASiteInherits(t *testing.T) {
	cfg := load(t, input(`upstream: http://top
app: gitea
guards: {login: {rules: {user_ip: {max_failures: 3}}, fold: exact}, pin: {preset: code}}
limits: [{name: all, match: "* /", rate: 5/s}]
min_failure_time: 1s
`+withOwners+sites(
		"wiki: {hosts: bücher.test, upstream: 'http://a', app: mediawiki}",
		"blog: {hosts: b, upstream: 'http://b', app: wordpress, guards: {login: {rules: {user_ip: {max_failures: 4}}}}}",
		"git: {path: /git, upstream: 'http://c', app: gitea, users: staff, public_url: 'https://c.test'}",
		"cal: {path: /cal, upstream: 'http://d', app: radicale, users: staff, notices: {mail: {users_url: 'http://staff'}}}",
	)))
	for name, want := range map[string]string{
		"":     "users= user_ip=3 exact=true case=true names=2 guards=5 owners=http://a limits=[all gitea-forgot-password] 1s",
		"wiki": "users=wiki user_ip=3 exact=false case=false names=0 guards=2 owners= limits=[all] 1s",
		"blog": "users=blog user_ip=4 exact=false case=true names=2 guards=2 owners= limits=[all] 1s",
		// Radicale tells mara from Mara, and Gitea gives an account two names.
		"git": "users=staff user_ip=3 exact=false case=false names=2 guards=4 owners=http://staff limits=[all git/gitea-forgot-password] 1s",
		"cal": "users=staff user_ip=3 exact=false case=false names=2 guards=4 owners=http://staff limits=[all] 1s",
		"pam": "users=pam user_ip=3 exact=false case=false names=0 guards=1 owners= limits=[all] 1s",
	} {
		s := siteOf(t, cfg, name)
		var limits []string
		for _, l := range s.Limits {
			limits = append(limits, l.Config.Name)
		}
		g := s.Guards["login"]
		if got := fmt.Sprintf("users=%s user_ip=%d exact=%t case=%t names=%d guards=%d owners=%s limits=%v %v", g.Users, g.Policy.Rule("user_ip").MaxFailures,
			g.ExactNames, g.IgnoreCase, s.NamesPerAccount["login"], len(s.Guards), s.Notices.Mail.OwnersURL, limits, s.MinFailure); got != want {
			t.Errorf("%q has %s, want %s", name, got, want)
		}
	}
	if got := siteOf(t, cfg, "git").UnlockURL("login", "T"); got != "https://c.test/git/.slowdoor/unlock?token=T" {
		t.Errorf("the link is %s", got)
	}
	if got := siteOf(t, cfg, "wiki").Hosts[0]; got != "xn--bcher-kva.test" {
		t.Errorf("the host is %s", got)
	}
}

func TestWarningsAboutSites(t *testing.T) {
	for yaml, want := range map[string]string{
		"upstream: http://a:80\n" + sites("b: {hosts: b, upstream: 'http://a', app: gitea}"): "the top level and the site b have the same upstream",
		withOwners + sites("b: {hosts: b, upstream: 'http://a', app: django}"):               "notices.mail.users_url is only for the top level's users",
	} {
		if got := load(t, input(yaml)).Warnings; len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("%s\nwarns %q, want %s", yaml, got, want)
		}
	}
}

func TestACommandFindsTheServerDespiteABadSite(t *testing.T) {
	cfg, err := config.LoadForClient(input("api_listen: 127.0.0.1:9\ndeny: {file: /no/such/list}\n" + sites("a: {app: gitae}")))
	if err != nil || cfg.APIListen != "127.0.0.1:9" {
		t.Errorf("it finds %v, with %v", cfg, err)
	}
}
