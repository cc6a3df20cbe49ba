package app

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/wire"
)

func TestARateReachesEveryReplicaWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		defer s.Close()
		perMinute := func(n int) slowdoor.Rate { return slowdoor.Rate{Count: n, Per: time.Minute} }
		replica := func() (*App, *Limit) {
			l, err := slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "api", Rate: perMinute(60), Store: s})
			if err != nil {
				t.Fatal(err)
			}
			a, detach, err := Embed(Parts{Limiters: []*slowdoor.Limiter{l}, Log: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(detach)
			return a, a.Current().Limits["api"]
		}
		a, here := replica()
		_, there := replica()
		want := func(l *Limit, count int) {
			t.Helper()
			time.Sleep(time.Second)
			synctest.Wait()
			if got := l.Limiter.Rate(); got != perMinute(count) {
				t.Errorf("the rate is %v, want %d a minute", got, count)
			}
		}
		set := func(rate slowdoor.Rate) {
			if err := a.SetRate(t.Context(), here, rate); err != nil {
				t.Fatal(err)
			}
		}

		set(perMinute(5))
		want(there, 5)
		_, late := replica()
		want(late, 5)
		set(slowdoor.Rate{})
		want(there, 60)

		if err := there.Limiter.Override(perMinute(7)); err != nil {
			t.Fatal(err)
		}
		want(there, 7) // the program's own override is left alone
	})
}

func TestDamagedRatesAreAnError(t *testing.T) {
	for _, value := range []string{"\x02{}", "\x01", "\x01[]", "\x01{\"api\":\"0/minute\"}"} {
		if _, err := decodeRates([]byte(value)); !errors.Is(err, wire.ErrDamaged) {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
