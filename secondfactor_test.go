package slowdoor_test

import (
	"context"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A thousand people log in within 17 minutes. One in three mistypes the password, one in
// ten the code, and each takes half a minute over the code.
func TestASecondFactorRaisesNoSignal(t *testing.T) {
	type settle func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error)
	for recipe, rightPassword := range map[string]settle{"pending": (*slowdoor.Attempt).Pending, "cancel": (*slowdoor.Attempt).Cancel} {
		for preset, policy := range map[string]*slowdoor.Policy{"default": slowdoor.DefaultPolicy(), "layered": slowdoor.LayeredPolicy()} {
			t.Run(recipe+" under "+preset, func(t *testing.T) {
				cfg := slowdoor.Config{Policy: policy, Signals: &slowdoor.Signals{Manual: true}, OnEvent: func(e slowdoor.Event) {
					if e.Signal != "" {
						t.Errorf("%s at the guard %s: %s", e.Kind, e.Guard, e.Evidence)
					}
				}}
				passwords, clock := newGuardOnFakeClock(t, cfg)
				cfg.Name, cfg.Policy, cfg.Store = "otp", slowdoor.CodePolicy(), slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock.now})
				defer cfg.Store.Close()
				codes, ctx := newGuard(t, cfg), t.Context()

				person := func(i int) slowdoor.Login { return slowdoor.Login{User: name(i), IP: bot(i)} }
				try := func(guard *slowdoor.Guard, i int, mistypes bool, right settle) {
					if mistypes {
						must(must(guard.Begin(ctx, person(i))).Fail(ctx))
					}
					must(right(must(guard.Begin(ctx, person(i))), ctx))
				}
				const people, codeTakes = 1000, 30
				for second := range people + codeTakes {
					if i := second; i < people {
						try(passwords, i, i%3 == 0, rightPassword)
					}
					if i := second - codeTakes; i >= 0 {
						try(codes, i, i%10 == 0, (*slowdoor.Attempt).Succeed)
						must(passwords.Trust(ctx, person(i)))
					}
					clock.advance(time.Second)
					for _, guard := range []*slowdoor.Guard{passwords, codes} {
						if err := guard.Detect(ctx); err != nil {
							t.Fatal(err)
						}
					}
				}
			})
		}
	}
}
