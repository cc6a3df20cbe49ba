// Package simulate plays attacks against policies over virtual days, among
// honest users. The same seed gives the same history under every policy.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/gate"
)

const (
	fullDay = 24 * time.Hour

	// The honest users, who have been logging in for some days before.
	people       = 200
	loginsPerDay = 3
	daysBefore   = 3
)

type kind int

const (
	guess kind = iota
	mistyped
	stale // an old password, from a device with no token
	right
)

type step struct {
	at        time.Duration // from the scenario's start
	kind      kind
	user      string
	ip        netip.Addr
	ownDevice bool
}

// A script is the list of logins that a scenario makes.
type script struct {
	days   int
	random *rand.Rand
	steps  []step
}

func (s *script) span() time.Duration { return time.Duration(s.days) * fullDay }

func (s *script) within(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *script) guessEvery(gap time.Duration, next func(i int) (user string, ip netip.Addr)) {
	for i := range int(s.span() / gap) {
		user, ip := next(i)
		s.steps = append(s.steps, step{at: time.Duration(i) * gap, kind: guess, user: user, ip: ip})
	}
}

// logIn adds a successful login. Each try has one chance in ten of being a typo, and is
// then repeated.
func (s *script) logIn(at time.Duration, person int, ip netip.Addr, ownDevice bool) {
	for ; s.random.IntN(10) == 0; at += 10 * time.Second {
		s.steps = append(s.steps, step{at, mistyped, name(person), ip, ownDevice})
	}
	s.steps = append(s.steps, step{at, right, name(person), ip, ownDevice})
}

// addHonestUsers has one login in five come from a new address, and a quarter of
// those from a new device too.
func (s *script) addHonestUsers() {
	for day := -daysBefore; day < s.days; day++ {
		for i := range people * loginsPerDay {
			person, at := i%people, time.Duration(day)*fullDay+7*time.Hour+s.within(16*time.Hour)
			if s.random.IntN(5) > 0 {
				s.logIn(at, person, home(person), true)
			} else {
				s.logIn(at, person, away(s.random.IntN(1<<16)), s.random.IntN(4) > 0)
			}
		}
	}
}

// A Result is how one policy has fared in one scenario.
type Result struct {
	Policy          string `json:"name"`
	Guesses         int    `json:"guesses"`
	GuessesAdmitted int    `json:"guesses_admitted"`
	MostOnOneName   int    `json:"most_guesses_on_one_name_in_24h"`
	Logins          int    `json:"logins"`
	LoginsRefused   int    `json:"logins_refused"`
}

// Run plays a scenario under each policy.
func (sc Scenario) Run(ctx context.Context, policies []trial.Policy, days int, seed uint64) (results []Result, err error) {
	s := &script{days: days, random: rand.New(rand.NewPCG(seed, 0))}
	s.addHonestUsers()
	sc.play(s)
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for _, p := range policies {
		t, err := trial.New(p, nil)
		if err != nil {
			return nil, err
		}
		result, err := s.perform(ctx, t, cmp.Or(t.Guard(sc.guard), t.Guard(gate.DefaultGuard)))
		if err := errors.Join(err, t.End(ctx)); err != nil {
			return nil, err
		}
		result.Policy = p.Name
		results = append(results, result)
	}
	return results, nil
}

var start = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)

func (s *script) perform(ctx context.Context, t *trial.Trial, guard *slowdoor.Guard) (r Result, err error) {
	devices, lastDay := map[string]string{}, map[string][]time.Duration{}
	for i, step := range s.steps {
		if err := cmp.Or(t.Advance(ctx, start.Add(step.at)), ctx.Err()); err != nil {
			return r, err
		}
		login, settle := slowdoor.Login{User: step.user, IP: step.ip, Secret: strconv.Itoa(i)}, (*slowdoor.Attempt).Fail
		if step.ownDevice {
			login.Device = devices[step.user]
		}
		switch step.kind {
		case stale:
			login.Secret = "old"
		case right:
			settle = (*slowdoor.Attempt).Succeed
		}
		result, refusal, err := trial.Try(ctx, guard, login, settle)
		if err != nil {
			return r, err
		}
		if step.ownDevice && result.Device != "" {
			devices[step.user] = result.Device
		}

		switch {
		case step.kind == right && step.at >= 0:
			r.Logins++
			if refusal != nil {
				r.LoginsRefused++
			}
		case step.kind == guess:
			r.Guesses++
			if refusal == nil {
				r.GuessesAdmitted++
				recent := slices.DeleteFunc(append(lastDay[step.user], step.at), func(at time.Duration) bool { return at <= step.at-fullDay })
				lastDay[step.user], r.MostOnOneName = recent, max(r.MostOnOneName, len(recent))
			}
		}
	}
	return r, nil
}
