package learn

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Result is a file of settings that has passed learn's own check.
type Result struct {
	Settings  string
	Preset    string   // the app's, if the settings name one in place of an entry
	Unsettled []string // what could not be settled; the settings have it as comments too
}

func (l *lesson) result(e *entry) (*Result, error) {
	if !l.NoPreset {
		for _, name := range config.Apps() {
			var b strings.Builder
			writeComment(&b, "", "The login is the one that this preset describes, and the preset also guards the app's other doors. "+
				"If this is another app, run learn again with --no-preset.")
			if settings := l.settingsFor(b.String() + "app: " + name + "\n"); l.isPresetsLogin(settings) {
				return &Result{Settings: settings, Preset: name}, nil
			}
		}
	}
	settings := l.settingsFor(e.String())
	if err := l.check(settings); err != nil {
		return nil, fmt.Errorf("cannot guard this login: %w", err)
	}
	return &Result{Settings: settings, Unsettled: e.unsettled}, nil
}

func (l *lesson) load(settings string) ([]gate.Login, error) {
	cfg, err := config.Load(config.Input{File: "the learned settings", YAML: []byte(settings), Flags: map[string]string{"listen": "127.0.0.1:0", "api-listen": "127.0.0.1:0"}})
	if err == nil {
		cfg, err = cfg.ForSite(l.Site.Name)
	}
	if err != nil {
		return nil, errors.New(err.Error()) // the operator has not written them, so this is no error of usage
	}
	return cfg.Logins, nil
}

// loginFor returns the first login that would take a request, and the user that it would read.
func (l *lesson) loginFor(logins []gate.Login, s *submission) (*gate.Login, string, error) {
	problem := errors.New("the settings would not match it")
	for i, login := range logins {
		if !route.Any(login.Match, s.method, route.ReadPath(s.target).Below(l.Site.Path)) {
			continue
		}
		request := credential.NewRequest(s.request())
		meets, err := request.Meets(login.Fields)
		if meets {
			var user string
			if user, _, err = request.Read(login.Fields); err == nil {
				return &logins[i], user, nil
			}
		}
		if err != nil {
			problem = fmt.Errorf("the proxy would answer it with %d: %s", err.Status, err.Detail)
		}
	}
	return nil, "", problem
}

// check loads the settings as the server would, and puts both logins to them.
func (l *lesson) check(settings string) error {
	logins, err := l.load(settings)
	if err != nil {
		return err
	}
	for s, want := range map[*submission]gate.Verdict{l.wrong: gate.Failure, l.right: gate.Success} {
		login, _, err := l.loginFor(logins, s)
		switch {
		case err != nil:
			return err
		case login.Verify != nil: // findVerify has seen both of its answers
		case login.Judge(&s.answer.Answer) != want:
			return fmt.Errorf("the tests would misjudge the answer with status %d", s.answer.Status)
		}
	}
	return nil
}

// isPresetsLogin reports whether a preset reads the same fields as were found, and
// judges both answers rightly by something that few other apps would have.
func (l *lesson) isPresetsLogin(settings string) bool {
	logins, err := l.load(settings)
	if err != nil {
		return false
	}
	isBasic := l.secret().Kind == credential.Basic
	logins = only(logins, func(login gate.Login) bool {
		return slices.Contains(login.Fields.Secrets, l.secret()) && login.Fields.NamesUser()
	})
	login, user, err := l.loginFor(logins, l.right)
	switch {
	case err != nil || !l.hide.hides(strings.TrimSpace(user)):
		return false
	case isBasic:
		return login.Verify != nil && l.answersVerify(login.Verify, user)
	}
	byCookie := *login
	byCookie.Success = only(login.Success, func(t gate.Test) bool { return len(t.Cookie) > 0 })
	return login.Judge(&l.wrong.answer.Answer) == gate.Failure && byCookie.Judge(&l.right.answer.Answer) == gate.Success
}

// answersVerify reports whether the app has a preset's page for verify. An app that
// answers every path with 200 does not count.
func (l *lesson) answersVerify(v *gate.Verify, user string) bool {
	if l.app == nil {
		return false
	}
	right := l.askWithBasic(v.Target, l.right.authorization())
	isItsPage := slices.ContainsFunc(v.User, func(path string) bool { return strings.EqualFold(credential.JSONField(right.Body, path), user) })
	if right.Status == http.StatusOK && len(v.User) == 0 && v.Target.Path != "/" {
		isItsPage = l.askWithBasic(&url.URL{Path: "/" + madeUpName("") + "/"}, l.right.authorization()).Status >= http.StatusBadRequest
	}
	return right.Status == http.StatusOK && isItsPage && l.askWithBasic(v.Target, l.wrong.authorization()).Status == http.StatusUnauthorized
}
