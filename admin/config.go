package admin

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// Config configures a handler. It needs Authorize, and a guard or a limiter.
type Config struct {
	// Authorize is asked about every request. To send a stranger to your sign-in page,
	// put your usual middleware in front of the handler as well.
	Authorize func(*http.Request) Access

	// Prefix is the path at which the handler is mounted, such as "/admin/logins". Leave it
	// empty at the root, or behind [http.StripPrefix].
	Prefix string

	// Guards have to share one store, unless all are in memory. The pages open at the one
	// named "login", or else at the first. Each set of [slowdoor.Config.Users] is shown as a site.
	Guards []*slowdoor.Guard

	// Limiters are for the API's routes about limits, and each needs a name of its own.
	// The route that resets a key takes it as Take was given it. Rates that administrators
	// set are kept in the store of the first that is not in memory, or else in the guards'.
	Limiters []*slowdoor.Limiter

	// History is a recorder that observes the guards. Without one, there are no charts, no
	// recent attempts and no record of who has changed what.
	History *history.Recorder

	// UnlockPages has the absolute URL at which each guard's unlock links are taken, as by
	// httpguard's Login.Unlock. The pages offer links only for the guards that are here.
	UnlockPages map[*slowdoor.Guard]string

	// ClientIP finds an administrator's address, for the history and for the warning before a
	// block on it. The default trusts no proxy.
	ClientIP *clientip.Resolver

	// Log gets errors, and the changes for which a guard sends no event, such as blocks. The
	// default is [slog.Default].
	Log *slog.Logger
}

func mistake(setting, problem, hint string) error {
	return &slowdoor.ConfigError{Setting: setting, Problem: problem, Hint: hint}
}

// parts checks the config, and copies it with the defaults filled in.
func (c Config) parts() (p app.Parts, err error) {
	switch {
	case c.Authorize == nil:
		return p, mistake("Authorize", "is missing", "pass a function that gives your administrators a role, and others the zero Access")
	case c.Prefix != "" && !strings.HasPrefix(c.Prefix, "/"):
		return p, mistake("Prefix", fmt.Sprintf("%q is not a path", c.Prefix), "start it with a slash, as in /admin/logins")
	case len(c.Guards)+len(c.Limiters) == 0:
		return p, mistake("Guards", "is empty, and so is Limiters", "list what the handler is to administer")
	}
	if err := cmp.Or(checkGuards(c.Guards), checkLimiters(c.Limiters)); err != nil {
		return p, err
	}
	p = app.Parts{
		Guards: slices.Clone(c.Guards), Limiters: slices.Clone(c.Limiters), History: c.History,
		ClientIP: c.ClientIP, Log: cmp.Or(c.Log, slog.Default()),
	}
	if p.UnlockPages, err = c.parseUnlockPages(); err == nil && p.ClientIP == nil {
		p.ClientIP, err = clientip.New(clientip.Config{})
	}
	return p, err
}

func checkGuards(guards []*slowdoor.Guard) error {
	if slices.Contains(guards, nil) {
		return mistake("Guards", "has a nil guard", "make the guards first")
	}
	var earlier []slowdoor.Config
	for _, g := range guards {
		cfg := g.Config()
		for _, other := range earlier {
			switch {
			case cfg.Name == other.Name && cfg.Users == other.Users:
				return mistake("Guards", fmt.Sprintf("has two named %q for the same users", cfg.Name), "give each a Name of its own")
			case cfg.Store != other.Store && (!isInMemory(cfg.Store) || !isInMemory(other.Store)):
				return mistake("Guards", "are on different stores", "give them the same Store, which also keeps the blocks")
			}
		}
		earlier = append(earlier, cfg)
	}
	return nil
}

func isInMemory(s *slowdoor.Store) bool {
	_, is := store.Of(s).Backend.(*memory.Store)
	return is
}

func checkLimiters(limiters []*slowdoor.Limiter) error {
	if slices.Contains(limiters, nil) {
		return mistake("Limiters", "has a nil limiter", "make the limiters first")
	}
	isTaken := map[string]bool{}
	for _, l := range limiters {
		name := l.Config().Name
		if name == "" || isTaken[name] {
			return mistake("Limiters", "has one with no name, or two with the same", "give each a Name of its own, by which the API finds it")
		}
		isTaken[name] = true
	}
	return nil
}

func (c Config) parseUnlockPages() (map[*slowdoor.Guard]*url.URL, error) {
	pages := map[*slowdoor.Guard]*url.URL{}
	for g, text := range c.UnlockPages {
		page, err := url.Parse(text)
		switch {
		case !slices.Contains(c.Guards, g):
			return nil, mistake("UnlockPages", "has a guard that is not in Guards", "add it there")
		case err != nil || page.Host == "" || page.Scheme != "https" && page.Scheme != "http":
			return nil, mistake("UnlockPages", fmt.Sprintf("%q is not an absolute URL", text), "write one such as https://example.org/account/unlock")
		}
		pages[g] = page
	}
	return pages, nil
}
