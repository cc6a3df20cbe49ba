package scenario

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

// run runs a command once.
func (w *world) run(c call) ([]string, error) {
	ctx := w.t.Context()
	switch c.verb {
	case "use":
		w.current = c.args[0]
		return nil, nil
	case "advance":
		d, err := time.ParseDuration(c.args[0])
		w.clock.Add(int64(d))
		return nil, err
	case "begin", "fail", "login", "cancel", "inconclusive":
		return w.attempt(c)
	case "settle":
		return w.settled(c)(w.settle(c, w.attempts[c.args[0]], c.args[1]))
	case "record":
		return w.settled(c)(w.guard().Record(ctx, w.login(c)))
	case "trust":
		return w.settled(c)(w.guard().TrustAs(ctx, w.login(c), identity(c)))
	case "account":
		return w.account(c)
	case "revoke":
		return nil, w.revoke(c)
	case "forget":
		return nil, w.guard().Forget(ctx, w.login(c))
	case "check":
		return w.check(c)
	case "release":
		return count(w.guard().Release(ctx, w.login(c)))
	case "clear":
		return count(w.guard().ReleaseAll(ctx))
	case "len":
		return count(w.store.Len(ctx))
	case "prune":
		return count(w.store.Prune(ctx))
	case "entries", "search":
		return w.entries(c)
	case "solve":
		pass, err := challenge.Solve(ctx, *w.challenge)
		w.attempts[c.args[0]] = pass
		return nil, err
	case "link":
		token, err := w.guard().UnlockToken(ctx, w.login(c))
		w.attempts[c.options["as"]] = token
		return nil, err
	case "unlock":
		return w.settled(c)(w.guard().Unlock(ctx, w.attempts[c.args[0]], slowdoor.Login{Device: w.jars[c.options["device"]]}))
	case "take", "peek", "refund", "reset":
		return w.charge(c)
	case "events":
		return w.takeEvents(c.args), nil
	}
	return nil, fmt.Errorf("no command %q", c.verb)
}

func count(n int, err error) ([]string, error) { return []string{strconv.Itoa(n)}, err }

func (w *world) attempt(c call) ([]string, error) {
	a, err := w.guard().Begin(w.t.Context(), w.login(c))
	if err != nil {
		return nil, err
	}
	admitted := "admitted " + cmp.Or(string(a.Lane()), "uncounted")
	if c.verb == "begin" {
		w.attempts[c.options["as"]] = a.ID()
		return []string{admitted}, nil
	}
	result, err := w.settle(c, a.ID(), map[string]string{"fail": "failure", "login": "success", "cancel": "cancel", "inconclusive": "inconclusive"}[c.verb])
	w.keepDevice(c, result)
	return []string{words(admitted, locks(result))}, err
}

// settle goes through the attempt's id, as another process would.
func (w *world) settle(c call, id, outcome string) (slowdoor.Result, error) {
	a, err := w.guard().Resume(id)
	if err != nil {
		return slowdoor.Result{}, err
	}
	switch outcome {
	case "success":
		return a.SucceedAs(w.t.Context(), identity(c))
	case "failure":
		return a.Fail(w.t.Context())
	case "inconclusive":
		return a.Inconclusive(w.t.Context())
	case "cancel":
		return a.Cancel(w.t.Context())
	}
	return slowdoor.Result{}, fmt.Errorf("no outcome %q", outcome)
}

func (w *world) settled(c call) func(slowdoor.Result, error) ([]string, error) {
	return func(result slowdoor.Result, err error) ([]string, error) {
		w.keepDevice(c, result)
		return []string{words(when(!result.Settled, "not"), "settled", locks(result), when(result.Device != "", "with a token"))}, err
	}
}

func (w *world) keepDevice(c call, result slowdoor.Result) {
	if jar := c.options["device"]; jar != "" && result.Device != "" {
		w.jars[jar] = result.Device
	}
}

func locks(result slowdoor.Result) string {
	return when(result.Locked, "and locked "+result.RetryAfter.String())
}

func (w *world) check(c call) ([]string, error) {
	s, err := w.guard().Check(w.t.Context(), w.login(c))
	if !s.Allowed {
		return []string{refused(s.Reason, s.Rule, s.RetryAfter)}, err
	}
	return []string{words("allowed", string(s.Lane), strconv.Itoa(s.Remaining))}, err
}

func (w *world) entries(c call) ([]string, error) {
	q := slowdoor.Query{All: slices.Contains(c.args, "all"), Rule: c.options["rule"], Realm: c.options["realm"], User: c.options["user"]}
	if ip := c.options["ip"]; ip != "" {
		q.IP = netip.MustParseAddr(ip)
	}
	if c.verb == "search" {
		q.Search = c.args[0]
	}
	page, err := w.guard().Entries(w.t.Context(), q)
	if len(page.Entries) == 0 {
		return []string{"none"}, err
	}
	var lines []string
	for _, e := range page.Entries {
		lines = append(lines, words(e.Rule, e.Identifier, strconv.Itoa(e.Failures),
			when(e.InFlight > 0, "+"+strconv.Itoa(e.InFlight)), when(e.Level > 0, "level "+strconv.Itoa(e.Level)),
			when(e.Locked, "locked"), when(e.Demoted, "demoted"), when(e.Wait > 0, e.Wait.String()), when(e.DryRun, "dry")))
	}
	slices.Sort(lines)
	return lines, err
}

func (w *world) takeEvents(kinds []string) []string {
	var lines []string
	for _, e := range w.events {
		if len(kinds) == 0 || slices.Contains(kinds, string(e.Kind)) {
			lines = append(lines, words(string(e.Kind), e.User, string(e.Reason), e.Rule,
				when(e.Wait > 0, e.Wait.String()), when(e.Repeat, "repeat"), when(e.DryRun, "dry")))
		}
	}
	if w.events = nil; len(lines) == 0 {
		return []string{"none"}
	}
	return lines
}

func (w *world) charge(c call) ([]string, error) {
	cost, err := strconv.Atoi(cmp.Or(c.options["cost"], "1"))
	w.must(err)
	var rate slowdoor.Rate
	if text := c.options["rate"]; text != "" {
		rate, err = slowdoor.ParseRate(text)
		w.must(err)
	}
	var charges []slowdoor.Charge
	for _, arg := range c.args {
		name, key, _ := strings.Cut(arg, ":")
		charges = append(charges, slowdoor.Charge{Limiter: w.limiters[name], Key: key, Cost: cost, Rate: rate})
	}
	var d slowdoor.Decision
	switch first := charges[0]; c.verb {
	case "reset":
		return nil, first.Limiter.Reset(w.t.Context(), first.Key)
	case "peek":
		d, err = slowdoor.PeekAll(w.t.Context(), charges...)
	case "refund":
		given, err := first.Limiter.Refund(w.t.Context(), first.Key, cost)
		return []string{"refunded " + strconv.Itoa(given)}, err
	default:
		d, err = slowdoor.TakeAll(w.t.Context(), charges...)
	}
	answer := words("allowed", strconv.Itoa(d.Remaining), when(d.Delay > 0, "after "+d.Delay.String()))
	if !d.Allowed {
		answer = refused(d.Reason, "", d.RetryAfter)
	}
	if c.options["reset"] != "" {
		answer += ", whole in " + d.ResetAfter.String() + " at " + d.ResetAt().UTC().Format("2006-01-02T15:04:05.999Z")
	}
	return []string{answer}, err
}
