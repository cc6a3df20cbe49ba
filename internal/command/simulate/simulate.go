// Package simulate plays attacks against policies over virtual days, among
// honest users. The same seed gives the same history under every policy.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// Options choose a scenario's history.
type Options struct {
	Days  int
	Users int // zero leaves it to the scenario
	Seed  uint64
}

// A Result is how one policy has fared in one scenario.
type Result struct {
	Policy          string `json:"name"`
	Guesses         int    `json:"guesses"`          // what the attacker tried, apart from coming back
	GuessesAdmitted int    `json:"guesses_admitted"` // those whose password was checked
	MostOnOneName   int    `json:"most_guesses_on_one_name_in_24h"`
	RightGuesses    int    `json:"right_guesses"`
	AccountsTaken   int    `json:"accounts_taken"` // at once, or on coming back

	// The honest logins with the right password, and those that did not get in. Nobody asks
	// for an unlock link, so with mail a refused owner has a way in that is not counted.
	Logins        int `json:"logins"`
	LoginsRefused int `json:"logins_refused"`
	// The logins that got in after a challenge, a confirmation or both, and those among
	// them that needed the mail.
	LoginsSteppedUp int `json:"logins_stepped_up"`
	LoginsConfirmed int `json:"logins_confirmed"`

	Waves []Wave `json:"waves"`
}

// A Wave is a time of stuffing_detected, in seconds from the scenario's start.
type Wave struct {
	Start         int64 `json:"start_seconds"`
	End           int64 `json:"end_seconds"`
	GuessesBefore int   `json:"guesses_before"` // how many had been tried when it started
}

// Run plays a scenario under each policy.
func (sc Scenario) Run(ctx context.Context, policies []trial.Policy, opts Options) ([]Result, error) {
	s := newScript(&sc, opts)
	results, errs := make([]Result, len(policies)), make([]error, len(policies))
	var wg sync.WaitGroup
	for i, p := range policies {
		wg.Go(func() {
			r := run{
				Result: Result{Policy: p.Name, Waves: []Wave{}}, script: s, attacker: sc.attacker,
				devices: map[int]string{}, lastDay: map[int][]time.Duration{},
			}
			errs[i] = r.under(ctx, p, sc.guard)
			results[i] = r.Result
		})
	}
	wg.Wait()
	return results, cmp.Or(errs...)
}

var start = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)

// A run is one script under one policy.
type run struct {
	Result
	script   *script
	attacker attacker
	trial    *trial.Trial
	door     door

	devices     map[int]string          // the token on each person's own device
	lastDay     map[int][]time.Duration // when guesses at each person were admitted
	provedRight []int                   // whose password the attacker knows, and has not got in with
}

func (r *run) under(ctx context.Context, p trial.Policy, guard string) (err error) {
	opts := trial.Options{OnSignal: r.countWave, Challenger: freeChallenge{}}
	if p.IsBaseline {
		opts.OnSignal = nil // it would do nothing about a signal, and detection takes half of the time
	}
	if r.trial, err = trial.New(p, opts); err != nil {
		return err
	}
	if r.trial.Guard(guard) == nil {
		guard = gate.DefaultGuard
	}
	r.door = door{r.trial.Guard(guard), stepUpAt(p.Settings, guard)}
	return errors.Join(r.perform(ctx), r.trial.End(ctx))
}

func (r *run) perform(ctx context.Context) error {
	for i, step := range r.script.steps {
		if err := cmp.Or(r.trial.Advance(ctx, start.Add(step.at)), ctx.Err()); err != nil {
			return err
		}
		login, try := slowdoor.Login{User: name(step.person), IP: step.ip, Secret: strconv.Itoa(i)}, r.tryHonestly
		if step.kind == guess || step.kind == leaked {
			try = r.tryGuess
		}
		if err := try(ctx, step, login); err != nil {
			return err
		}
	}

	// Let any wave end, and then have the attacker come back.
	at := start.Add(r.script.span() + cmp.Or(r.attacker.returnsAfter, fullDay))
	if err := r.trial.Advance(ctx, at); err != nil || r.attacker.returnsAfter == 0 {
		return err
	}
	return r.comeBack(ctx, at)
}

func (r *run) tryGuess(ctx context.Context, step step, login slowdoor.Login) error {
	if r.Guesses++; step.kind == leaked {
		r.RightGuesses++
	}
	attempt, _, err := r.door.begin(ctx, login, r.attacker.solves)
	if attempt == nil {
		return err
	}
	r.GuessesAdmitted++
	recent := r.lastDay[step.person]
	recent = append(recent, step.at)
	for recent[0] <= step.at-fullDay {
		recent = recent[1:]
	}
	r.lastDay[step.person], r.MostOnOneName = recent, max(r.MostOnOneName, len(recent))
	if step.kind == guess {
		_, err = attempt.Fail(ctx)
		return err
	}
	entry, err := r.door.enter(ctx, attempt)
	if entry.isIn {
		r.AccountsTaken++
	} else {
		r.provedRight = append(r.provedRight, step.person) // only a right password is held
	}
	return err
}

// comeBack tries each password that proved right, from a new address, one a minute.
func (r *run) comeBack(ctx context.Context, at time.Time) error {
	for i, person := range r.provedRight {
		if err := r.trial.Advance(ctx, at.Add(time.Duration(i)*time.Minute)); err != nil {
			return err
		}
		var e entry
		attempt, _, err := r.door.begin(ctx, slowdoor.Login{User: name(person), IP: back(i)}, r.attacker.solves)
		if attempt != nil {
			e, err = r.door.enter(ctx, attempt)
		}
		if err != nil {
			return err
		}
		if e.isIn {
			r.AccountsTaken++
		}
	}
	return nil
}

func (r *run) tryHonestly(ctx context.Context, step step, login slowdoor.Login) error {
	if step.ownDevice {
		login.Device = r.devices[step.person]
	}
	if step.kind == stale {
		login.Secret = "old"
	}
	attempt, challenged, err := r.door.begin(ctx, login, step.kind == mistyped || step.kind == right)
	var e entry
	switch {
	case attempt == nil:
	case step.kind != right:
		_, err = attempt.Fail(ctx)
	case r.script.withCodes && step.person%2 == 1:
		e, err = r.door.enterWithCode(ctx, attempt, login)
	default:
		e, err = r.door.enter(ctx, attempt)
	}
	mailed := e.hold != nil
	if mailed {
		e, err = r.door.confirm(ctx, e.hold, login)
	}
	if step.ownDevice && e.device != "" {
		r.devices[step.person] = e.device
	}
	if step.kind == right && step.at >= 0 {
		r.countLogin(e.isIn, challenged, mailed)
	}
	return err
}

func (r *run) countLogin(isIn, challenged, mailed bool) {
	r.Logins++
	switch {
	case !isIn:
		r.LoginsRefused++
	case mailed:
		r.LoginsConfirmed++
		r.LoginsSteppedUp++
	case challenged:
		r.LoginsSteppedUp++
	}
}

func (r *run) countWave(e slowdoor.Event) {
	switch at := int64(e.Time.Sub(start) / time.Second); {
	case e.Signal != slowdoor.EventStuffingDetected:
	case e.Kind == slowdoor.EventSignalEnded:
		r.Waves[len(r.Waves)-1].End = at
	default:
		r.Waves = append(r.Waves, Wave{Start: at, GuessesBefore: r.Guesses})
	}
}
