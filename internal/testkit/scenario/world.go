package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// tester is what a world needs of *testing.T and *rapid.T.
type tester interface {
	Context() context.Context
	Cleanup(func())
	Fatal(...any)
}

// A world is the state of one case.
type world struct {
	t     tester
	kind  Store
	place string
	clock atomic.Int64 // Unix nanoseconds
	store *slowdoor.Store

	current     string // the guard in use
	guardConfig map[string]slowdoor.Config
	limitConfig map[string]slowdoor.LimitConfig
	guards      map[string]*slowdoor.Guard
	limiters    map[string]*slowdoor.Limiter

	settings  string
	challenge *slowdoor.Challenge // the last refusal's

	attempts map[string]string // ids, passes and links by name
	jars     map[string]string
	events   []slowdoor.Event
	serial   int
}

var worlds atomic.Int64

func newWorld(t tester, kind Store) *world {
	w := &world{
		t: t, kind: kind, place: fmt.Sprint("case", worlds.Add(1)),
		guardConfig: map[string]slowdoor.Config{}, limitConfig: map[string]slowdoor.LimitConfig{},
		attempts: map[string]string{}, jars: map[string]string{},
	}
	w.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	w.start()
	t.Cleanup(func() { w.must(w.store.Close()) })
	w.define("guard", "login {}")
	return w
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	store, err := w.kind.Open(w.place, func() time.Time { return time.Unix(0, w.clock.Load()) })
	w.must(err)
	w.store, w.guards, w.limiters = store, map[string]*slowdoor.Guard{}, map[string]*slowdoor.Limiter{}
	for name := range w.guardConfig {
		w.makeGuard(name)
	}
	for name := range w.limitConfig {
		w.makeLimiter(name)
	}
}

// define reads a guard's or a limit's name and settings, and puts them into effect.
func (w *world) define(what, definition string) {
	name, settings, _ := strings.Cut(definition, " ")
	layout := map[string]string{"guard": "guards: {%s: %s}", "limit": "limits: [{name: %s, <<: %s}]"}[what]
	all, err := config.Load(config.Input{File: what, YAML: fmt.Appendf([]byte(w.settings), layout, strings.ReplaceAll(name, ".", "-"), settings)})
	w.must(err)
	if what == "limit" {
		w.limitConfig[name] = all.Limits[0].Config
		w.makeLimiter(name)
		return
	}
	w.guardConfig[name], w.current = all.Guards[name], name
	w.makeGuard(name)
}

func (w *world) makeGuard(name string) {
	cfg := w.guardConfig[name]
	cfg.Signals = nil
	cfg.Store, cfg.Secrets, cfg.MaxWait = w.store, []string{strings.Repeat("scenario", 4)}, -1
	cfg.OnEvent = func(e slowdoor.Event) { w.events = append(w.events, e) }
	guard, err := slowdoor.New(cfg)
	w.must(err)
	w.guards[name] = guard
}

func (w *world) makeLimiter(name string) {
	cfg := w.limitConfig[name]
	cfg.Name, _, _ = strings.Cut(name, ".")
	cfg.Store = w.store
	limiter, err := slowdoor.NewLimiter(cfg)
	w.must(err)
	w.limiters[name] = limiter
}

func (w *world) guard() *slowdoor.Guard { return w.guards[w.current] }

// A call is a parsed command.
type call struct {
	verb    string
	args    []string
	options map[string]string
	times   int
}

var (
	argument = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)
	repeat   = regexp.MustCompile(`^x\d+$`)
)

func (w *world) parseCall(command string) call {
	words := argument.FindAllString(command, -1)
	c := call{verb: words[0], options: map[string]string{}, times: 1}
	for _, word := range words[1:] {
		var err error
		switch key, value, isOption := strings.Cut(word, "="); {
		case word[0] == '"':
			word, err = strconv.Unquote(word)
			c.args = append(c.args, word)
		case isOption:
			c.options[key] = value
		case repeat.MatchString(word):
			c.times, err = strconv.Atoi(word[1:])
		default:
			c.args = append(c.args, word)
		}
		w.must(err)
	}
	return c
}

// do runs a command, and returns its output with runs of equal lines counted.
func (w *world) do(command string) []string {
	if w.kind.Restarts {
		w.must(w.store.Close())
		w.start()
	}
	switch what, definition, _ := strings.Cut(command, " "); what {
	case "guard", "limit":
		w.define(what, definition)
		return nil
	case "settings":
		w.settings += definition + "\n"
		return nil
	}
	c := w.parseCall(command)
	var lines []string
	for range c.times {
		output, err := w.run(c)
		if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
			output = []string{refused(refusal.Reason, refusal.Rule, refusal.RetryAfter)}
			w.challenge = refusal.Challenge
		} else if err != nil {
			output = []string{"error: " + err.Error()}
		}
		lines = append(lines, output...)
	}

	var counted []string
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n] == lines[0] {
			n++
		}
		counted = append(counted, words(lines[0], when(n > 1, "x"+strconv.Itoa(n))))
		lines = lines[n:]
	}
	return counted
}

func (w *world) login(c call) slowdoor.Login {
	w.serial++
	n := w.serial
	login := slowdoor.Login{Realm: c.options["realm"], Secret: "secret" + strconv.Itoa(n), Device: w.jars[c.options["device"]]}
	login.OddName = c.options["odd"] != ""
	if pass, ok := c.options["pass"]; ok {
		login.ChallengePass = w.attempts[pass]
	}
	if secret, ok := c.options["secret"]; ok {
		login.Secret = secret
	}
	switch user := c.args[0]; user {
	case "-":
	case "*":
		login.User = "user" + strconv.Itoa(n)
	default:
		login.User = user
	}
	switch ip := append(c.args, "-")[1]; ip {
	case "-":
	case "*":
		login.IP = netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})
	default:
		// A * in place of the last number is a new host in that subnet.
		login.IP = netip.MustParseAddr(strings.Replace(ip, "*", strconv.Itoa(n%250+1), 1))
	}
	return login
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func refused(reason slowdoor.Reason, rule string, wait time.Duration) string {
	return words("refused", when(reason != slowdoor.ReasonLocked, string(reason)), rule, wait.String())
}
