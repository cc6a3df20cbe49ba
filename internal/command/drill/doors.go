package drill

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A door is a login of the settings, or a closed route.
type door struct {
	gate.Login
	closed bool
	preset string // set if the door is only in a preset that the settings resemble
}

func doorsOf(site *gate.Settings) (doors []*door) {
	for _, login := range site.Logins {
		doors = append(doors, &door{Login: login})
	}
	for _, c := range site.Closed {
		d := &door{Login: gate.Login{Match: c.Match, Fields: credential.Fields{User: c.Drill.User, When: c.When}, Drill: c.Drill}, closed: true}
		if c.Drill.Secret.Kind != "" {
			d.Fields.Secrets = []credential.Source{c.Drill.Secret}
		} else if d.Fields.Uses(credential.Basic) {
			d.Fields.Secrets = []credential.Source{{Kind: credential.Basic}}
		}
		doors = append(doors, d)
	}
	return doors
}

// presetDoors returns the doors that the settings lack, of each preset with which
// they share a login. That finds a door which nobody has described.
func presetDoors(own []*door) (doors []*door, err error) {
	isOwn := func(d *door) bool { return slices.ContainsFunc(own, d.covers) }
	for _, name := range config.Apps() {
		cfg, err := config.Load(config.Input{Flags: map[string]string{"app": name}, Offline: true})
		if err != nil {
			return nil, err
		}
		preset := doorsOf(&cfg.Settings)
		if !slices.ContainsFunc(preset, func(d *door) bool { return slices.ContainsFunc(own, d.resembles) }) {
			continue
		}
		for _, d := range preset {
			if !isOwn(d) {
				d.preset, d.closed = name, false
				doors = append(doors, d)
			}
		}
	}
	return doors, nil
}

func (d *door) sharesSecret(other *door) bool {
	return slices.ContainsFunc(d.Fields.Secrets, func(s credential.Source) bool {
		return slices.ContainsFunc(other.Fields.Secrets, func(o credential.Source) bool { return s.Kind == o.Kind && s.Name == o.Name })
	})
}

// resembles reports whether the other door has this login's fields on one of its
// routes. Basic does not count, since it looks the same in every app.
func (d *door) resembles(other *door) bool {
	hasSameFields := d.Fields.InBody() && d.Fields.NamesUser() && d.Fields.User == other.Fields.User && d.sharesSecret(other)
	return !d.closed && hasSameFields && slices.ContainsFunc(other.Match, func(p route.Pattern) bool {
		method, path := d.concrete(p)
		return route.Any(d.Match, method, route.ReadTarget(path))
	})
}

// covers reports whether the other door is this one, on all of its routes.
func (d *door) covers(other *door) bool {
	conditions := func(d *door) (texts []string) {
		for _, c := range d.Fields.When {
			texts = append(texts, c.String())
		}
		return texts
	}
	return d.closed == other.closed && (d.closed || d.sharesSecret(other)) && slices.Equal(conditions(d), conditions(other)) &&
		!slices.ContainsFunc(d.Match, func(p route.Pattern) bool {
			return !slices.ContainsFunc(other.Match, func(o route.Pattern) bool { return o.String() == p.String() })
		})
}

var (
	anySegments = regexp.MustCompile(`\{[^/]*\.\.\.\}/?`)
	wildcard    = regexp.MustCompile(`\{[^/]*\}`)
)

// concrete returns a request that a pattern matches.
func (d *door) concrete(p route.Pattern) (method, path string) {
	method, path, _ = strings.Cut(p.String(), " ")
	switch {
	case method != "*":
	case d.Fields.BodyKind() != "":
		method = http.MethodPost
	default:
		method = http.MethodGet
	}
	return method, wildcard.ReplaceAllString(anySegments.ReplaceAllString(path, ""), "{user}")
}

// whyNot returns the reason that a door cannot be tried with a name and a password.
func (d *door) whyNot(all []*door) string {
	f := d.Fields
	switch {
	case d.Drill.Skip != "":
		return d.Drill.Skip
	case d.closed:
		return ""
	case f.Uses(credential.Session):
		return "it is for someone who has a session already, such as a second factor or a change of password"
	case len(f.Secrets) == 0:
		return "the settings do not say where its secret is"
	case !f.NamesUser() && !f.Uses(credential.Basic) && slices.ContainsFunc(all, func(o *door) bool { return o.preset == "" && o.Fields.NamesUser() }):
		return "it names no user, so its secret is taken for something other than an account's password"
	}
	return ""
}

// targets returns the requests with which to try a door, at a site under a path.
func (d *door) targets(sitePath string) (targets []*target) {
	add := func(method, uri string, pattern *route.Pattern) {
		t := &target{door: d, sitePath: sitePath, method: method, uri: uri, pattern: pattern}
		if d.Fields.NamesUser() && d.Fields.User.Kind != credential.Fixed {
			t.user = d.Fields.User
		}
		if len(d.Fields.Secrets) > 0 {
			t.secret = d.Fields.Secrets[0]
		}
		if !slices.ContainsFunc(targets, func(o *target) bool { return o.method == method && o.uri == uri }) {
			targets = append(targets, t)
		}
	}
	if d.Verify != nil {
		add(http.MethodGet, d.Verify.Target.RequestURI(), nil)
	}
	for _, request := range d.Drill.Requests {
		method, uri, _ := strings.Cut(request, " ")
		add(method, uri, nil)
	}
	for _, pattern := range d.Match {
		if method, path := d.concrete(pattern); d.Drill.Requests == nil {
			add(method, path, &pattern)
		}
	}
	return targets
}
