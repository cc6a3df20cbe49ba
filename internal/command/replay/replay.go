// Package replay runs policies over logs, and reports whom they would have stopped.
package replay

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/authlog"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Report is what a replay has found. The embedded Counts are those of the first policy.
type Report struct {
	Counts
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Policies   []*Result `json:"policies"`
	TopSources []Entry   `json:"top_sources"`
	TopTargets []Entry   `json:"top_targets"`
	authlog.Stats

	timeline timeline
}

// Counts are of a log's logins under one policy.
type Counts struct {
	Failures         int `json:"failures"`
	Successes        int `json:"successes"`
	FailuresAdmitted int `json:"failures_admitted"`
	SuccessesRefused int `json:"successes_refused"`
}

// Stopped is the number of wrong guesses that were not admitted.
func (c Counts) Stopped() int { return c.Failures - c.FailuresAdmitted }

// A Result is what one policy would have done.
type Result struct {
	Name string `json:"name"`
	Counts
	Refused     []Refusal `json:"refusals"` // the first maxListed
	SignalCount int       `json:"signal_count"`
	Signals     []Signal  `json:"signals"` // the first maxListed
	Limits      []*Limit  `json:"limits"`
	Notes       []string  `json:"notes"` // on what the log cannot show
}

const maxListed = 10_000

// A Refusal is a real login that would not have got in.
type Refusal struct {
	Time        time.Time       `json:"time"`
	File        string          `json:"file"`
	Line        int             `json:"line"`
	User        string          `json:"user"`
	IP          netip.Addr      `json:"ip"`
	Reason      slowdoor.Reason `json:"reason"`
	Rule        string          `json:"rule"` // or the limit
	WaitSeconds int64           `json:"wait_seconds"`
	Why         string          `json:"why"`
}

// A Signal is an attack that the guard would have detected.
type Signal struct {
	Time     time.Time          `json:"time"`
	Kind     slowdoor.EventKind `json:"signal"`
	User     string             `json:"user,omitempty"`
	Source   string             `json:"source,omitempty"`
	Evidence string             `json:"evidence"`
}

// A run is one policy's part in a replay.
type run struct {
	*Result
	*trial.Trial
	settings *config.Config
	web      *webLog
	shift    time.Duration // of the latest record
}

// A replay is one pass over the logs.
type replay struct {
	policies   []trial.Policy
	report     *Report
	runs       []*run
	topSources topCounter[netip.Addr]
	topTargets topCounter[string]
}

// Run replays logs under each policy. A policy with no routes, such as a preset, borrows
// the logins of the first that has some, and all go by the first that names its proxies.
// Memory is bounded by each policy's max_keys.
func Run(ctx context.Context, sources []authlog.Source, opts authlog.Options, policies []trial.Policy) (_ *Report, err error) {
	for _, p := range slices.Backward(policies) {
		if proxies := p.Settings.ClientIP; len(proxies.TrustedProxies) > 0 || proxies.Hops > 0 {
			opts.ClientIP = proxies
		}
	}
	p := &replay{policies: policies}
	defer func() { err = cmp.Or(err, p.end(ctx)) }()
	if err := p.start(); err != nil {
		return nil, err
	}
	stats, err := authlog.Read(ctx, sources, opts,
		func(rec *authlog.Record) error { return p.add(ctx, rec) },
		func() error { return errors.Join(p.end(ctx), p.start()) })

	report := p.report
	report.Stats, report.Counts, report.TopSources, report.TopTargets = stats, p.runs[0].Counts, p.topSources.first(), p.topTargets.first()
	if err == nil && report.Failures+report.Successes == 0 && len(p.runs[0].Limits) == 0 {
		err = errors.New("no line is about a login of this policy's; for a web server's log, check the routes and hosts in --config")
	}
	return report, err
}

func (p *replay) start() (err error) {
	p.report, p.runs, p.topSources, p.topTargets = &Report{}, nil, topCounter[netip.Addr]{}, topCounter[string]{}
	for _, policy := range p.policies {
		r := &run{settings: policy.Settings, Result: &Result{Name: policy.Name, Refused: []Refusal{}, Signals: []Signal{}, Limits: []*Limit{}, Notes: []string{}}}
		if r.Trial, err = trial.New(policy, trial.Options{OnSignal: r.addSignal}); err != nil {
			return err
		}
		p.runs, p.report.Policies = append(p.runs, r), append(p.report.Policies, r.Result)
	}
	return nil
}

func (p *replay) end(ctx context.Context) (err error) {
	for _, r := range p.runs {
		err = cmp.Or(err, r.End(ctx))
	}
	return err
}

func (p *replay) add(ctx context.Context, rec *authlog.Record) error {
	p.report.From, p.report.To = cmp.Or(p.report.From, rec.Time), rec.Time
	for i, r := range p.runs {
		outcome, stopped, err := r.decide(ctx, rec, p.policies)
		if err != nil {
			return err
		}
		if i > 0 {
			continue
		}
		p.report.timeline.add(rec.Steady(), outcome, stopped)
		if outcome == authlog.Failure || outcome == authlog.UnknownUser || outcome == authlog.Request && stopped {
			p.topSources.add(rec.IP, stopped, keepAddress)
			p.topTargets.add(ident.KeyForLog(rec.User), stopped, keepName) // it may be a password
		}
	}
	return ctx.Err()
}

func addressText(ip netip.Addr) string {
	if !ip.IsValid() {
		return ""
	}
	return ip.String()
}

const waveNote = "During stuffing_detected the proxy makes strangers step up. A log cannot show who would have, so no guess is counted as stopped by that."

func (r *run) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *run) addSignal(e slowdoor.Event) {
	if e.Kind == slowdoor.EventSignalEnded {
		return
	}
	if e.Kind == slowdoor.EventStuffingDetected {
		r.note(waveNote)
	}
	r.SignalCount++
	if len(r.Signals) < maxListed {
		r.Signals = append(r.Signals, Signal{e.Time.UTC().Add(-r.shift), e.Kind, e.User, cmp.Or(e.Source, addressText(e.IP)), e.Evidence})
	}
}

// decide runs one record through the policy. The outcome is the record's own, except that
// a web request to one of the policy's login routes becomes a success or a failure.
func (r *run) decide(ctx context.Context, rec *authlog.Record, policies []trial.Policy) (outcome authlog.Outcome, stopped bool, err error) {
	if err := r.Advance(ctx, rec.Steady()); err != nil {
		return 0, false, err
	}
	r.shift = rec.Shift
	outcome, guard := rec.Outcome, cmp.Or(rec.Guard, gate.DefaultGuard)
	var refusal *slowdoor.RefusedError
	if outcome == authlog.Request {
		if r.web == nil {
			if r.web, err = newWebLog(r, policies); err != nil {
				return 0, false, err
			}
		}
		if outcome, guard, refusal, err = r.web.decide(ctx, rec); err != nil {
			return 0, false, err
		}
	}
	if outcome == authlog.Request || r.Guard(guard) == nil {
		if outcome != authlog.Request {
			r.note("Logins at guards that the policy does not have are left out.")
		}
		return authlog.Request, refusal != nil, nil
	}
	if refusal == nil {
		if refusal, err = try(ctx, r.Guard(guard), rec, outcome); err != nil {
			return 0, false, err
		}
	}
	r.count(rec, outcome, guard, refusal)
	return outcome, refusal != nil, nil
}

var settlements = map[authlog.Outcome]func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error){
	authlog.Failure: (*slowdoor.Attempt).Fail, authlog.UnknownUser: (*slowdoor.Attempt).FailUnknownUser, authlog.Success: (*slowdoor.Attempt).Succeed,
}

func try(ctx context.Context, g *slowdoor.Guard, rec *authlog.Record, outcome authlog.Outcome) (*slowdoor.RefusedError, error) {
	login := slowdoor.Login{Realm: rec.Realm, User: rec.User, IP: rec.IP}
	if rec.Repeat {
		login.Secret = "the same again"
	}
	if rec.Device && rec.User != "" {
		trusted, err := g.Trust(ctx, slowdoor.Login{Realm: rec.Realm, User: rec.User})
		if err != nil {
			return nil, err
		}
		login.Device = trusted.Device
	}
	attempt, err := g.Begin(ctx, login)
	// A login that no rule can count, for want of a name or an address, is treated as admitted.
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok || errors.Is(err, slowdoor.ErrIncomplete) {
		return refusal, nil
	}
	if err == nil {
		_, err = settlements[outcome](attempt, ctx)
	}
	return nil, err
}

func (r *run) count(rec *authlog.Record, outcome authlog.Outcome, guard string, refusal *slowdoor.RefusedError) {
	if outcome != authlog.Success {
		r.Failures++
		if refusal == nil {
			r.FailuresAdmitted++
		}
		return
	}
	r.Successes++
	if refusal == nil {
		return
	}
	r.SuccessesRefused++
	if len(r.Refused) < maxListed {
		r.Refused = append(r.Refused, Refusal{
			Time: rec.Time, File: rec.File, Line: rec.Line, User: ident.ClipName(rec.User), IP: rec.IP,
			Reason: refusal.Reason, Rule: refusal.Rule, WaitSeconds: web.Seconds(refusal.RetryAfter), Why: why(refusal, r.settings.Guards[guard].Policy),
		})
	}
}

var countedBy = map[slowdoor.By]string{
	slowdoor.ByUser: "on this name", slowdoor.ByIP: "from this address", slowdoor.ByUserIP: "on this name from this address",
	slowdoor.BySubnet: "from this subnet", slowdoor.ByDevice: "from this device",
}

func why(refusal *slowdoor.RefusedError, policy *slowdoor.Policy) string {
	wait := ", with " + web.InWords(refusal.RetryAfter) + " to wait"
	switch rule := policy.Rule(refusal.Rule); {
	case refusal.Reason == slowdoor.ReasonLimited:
		return "over the limit " + refusal.Rule + wait
	case refusal.Reason == slowdoor.ReasonBlocked:
		return "the address is denied"
	case rule != nil:
		return "too many failures " + countedBy[rule.By] + " (rule " + rule.Name + ")" + wait
	}
	return "refused as " + string(refusal.Reason) + wait
}
