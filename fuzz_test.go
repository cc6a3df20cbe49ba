package slowdoor_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

func FuzzRates(f *testing.F) {
	for i, text := range []string{
		"10/minute", " 1_000 Requests per 5 Hours", "10r/m", "5/1h30m", "3/1.5s", "1/1ms", "284836/366d", "1000000000/s",
		"0/s", "-1/s", "5/mins", "99999999999999999999/99999999999d",
	} {
		f.Add(text, uint64(1)<<(3*i), uint64(1)<<(44-4*i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, count, span uint64, unit uint8) {
		rate, err := slowdoor.ParseRate(text)
		if bad, ok := errors.AsType[*slowdoor.ConfigError](err); err == nil {
			checkRate(t, rate)
		} else if !ok || bad.Hint == "" {
			t.Errorf("%q: %v has no hint", text, err)
		}

		// Numbers too large for a rate are refused, and never wrap round.
		text = fmt.Sprintf("%d per %d %s", count, span, []string{"seconds", "minutes", "hours", "days"}[unit%4])
		seconds := new(big.Int).Mul(new(big.Int).SetUint64(span), big.NewInt([]int64{1, 60, 3600, 86400}[unit%4]))
		switch rate, err = slowdoor.ParseRate(text); {
		case err != nil && count > 0 && count <= 100_000 && span > 0 && span <= 366:
			t.Error(err)
		case err != nil:
		case uint64(rate.Count) != count || seconds.Cmp(big.NewInt(int64(rate.Per/time.Second))) != 0:
			t.Errorf("%q is read as %v", text, rate)
		default:
			checkRate(t, rate)
		}
	})
}

// checkRate sees that a rate can be read back, and that limiters keep to it.
func checkRate(t *testing.T, rate slowdoor.Rate) {
	if again, err := slowdoor.ParseRate(rate.String()); again != rate {
		t.Errorf("%#v is read back as %v, %v", rate, again, err)
	}
	clock := &fakeClock{}
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock.now})
	defer store.Close()
	for _, algorithm := range []slowdoor.Algorithm{slowdoor.SlidingLog, slowdoor.SlidingCounter, slowdoor.TokenBucket, slowdoor.FixedWindow} {
		l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "a", Rate: rate, Algorithm: algorithm, Store: store}))
		take := func(cost int) slowdoor.Decision { return must(l.Take(t.Context(), string(algorithm), cost)) }
		all, oneMore := take(rate.Count), take(1)
		clock.advance(oneMore.RetryAfter)
		if !all.Allowed || oneMore.Allowed || oneMore.RetryAfter > 2*rate.Per || !take(1).Allowed {
			t.Errorf("%s does not keep to %v: %+v, then %+v", algorithm, rate, all, oneMore)
		}
	}
}

// The kinds of token.
const (
	entryID = iota // read first, since the other readers add entries
	deviceCookie
	attemptID
	pass
	unlockToken
	tokenKinds
)

// FuzzTokens edits a token and shows it to the readers of all kinds. Only the
// reader that it was made for may take it, and only if it is unchanged.
func FuzzTokens(f *testing.F) {
	for kind := range uint8(tokenKinds) {
		f.Add(kind, uint8(0), uint16(0), uint16(0), "")
		f.Add(kind, uint8(1), uint16(7), uint16(1), "A")
		f.Add(kind, uint8(2), uint16(0), uint16(0), "a.b.c.d.")
		f.Add(kind, uint8(0), uint16(0), uint16(1000), "")
		f.Add(kind, uint8(0), uint16(4), uint16(0), "\r\n")
	}
	users := []string{"mara", "M\x00\xffá", strings.Repeat("é", 200)}
	// A mint is slow to make, and stays as it was until a reader takes a token.
	mints := map[string]*mint{}
	f.Cleanup(func() {
		for _, m := range mints {
			m.store.Close()
		}
	})
	f.Fuzz(func(t *testing.T, kind, userIndex uint8, at, cut uint16, insert string) {
		user := users[int(userIndex)%len(users)]
		if mints[user] == nil {
			mints[user] = newMint(t.Context(), slowdoor.Login{User: user, IP: home})
		}
		m := mints[user]
		token := m.tokens[kind%tokenKinds]
		from := min(int(at), len(token))
		edited := token[:from] + insert + token[min(from+int(cut), len(token)):]

		for reader := range tokenKinds {
			want := edited == m.tokens[reader]
			switch parts := strings.Split(edited, "."); reader {
			case deviceCookie:
				want = slices.Contains(parts[:min(5, len(parts))], m.tokens[reader])
			case unlockToken: // what follows a dot tells one press of the button from another
				want = parts[0] == m.tokens[reader]
			case entryID:
				want = slices.Contains(m.entryIDs, edited)
			}
			got := m.takes(t, reader, edited)
			if got != want {
				t.Errorf("reader %d on %q, made from %q: taken is %t", reader, edited, token, got)
			}
			if got {
				delete(mints, user)
			}
		}
		if mints[user] == nil {
			m.store.Close()
		}
	})
}

// A mint is a guard that has made one token of each kind for a locked-out client.
type mint struct {
	guard    *slowdoor.Guard
	store    *slowdoor.Store
	login    slowdoor.Login
	tokens   [tokenKinds]string
	entryIDs []string // of all entries
}

type yesChallenger struct{}

func (yesChallenger) Describe() slowdoor.Challenge { return slowdoor.Challenge{} }

func (yesChallenger) Verify(_ context.Context, answer slowdoor.ChallengeAnswer) (bool, error) {
	return answer.Text == "yes", nil
}

func newMint(ctx context.Context, login slowdoor.Login) *mint {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: new(fakeClock).now})
	guard := must(slowdoor.New(slowdoor.Config{Store: store, Challenger: yesChallenger{}, MaxWait: -1}))
	m := &mint{guard: guard, store: store, login: login}
	m.tokens[deviceCookie] = must(guard.Trust(ctx, slowdoor.Login{User: login.User})).Device
	m.tokens[unlockToken] = must(guard.UnlockToken(ctx, login))
	for n := range 10 {
		attempt := must(guard.Begin(ctx, slowdoor.Login{User: login.User, IP: bot(n)}))
		m.tokens[attemptID] = attempt.ID()
		must(attempt.Fail(ctx))
	}
	_, err := guard.Begin(ctx, login)
	m.tokens[pass] = refusal(err).Challenge.ID + ".yes"
	for _, e := range must(guard.Entries(ctx, slowdoor.Query{All: true})).Entries {
		m.entryIDs = append(m.entryIDs, e.ID)
	}
	m.tokens[entryID] = m.entryIDs[0]
	return m
}

func (m *mint) takes(t *testing.T, reader int, token string) bool {
	var err error
	switch login := m.login; reader {
	case deviceCookie:
		login.Device = token
		if renewed := must(m.guard.Trust(t.Context(), slowdoor.Login{User: "other", Device: token})).Device; len(renewed) > 5*(len(m.tokens[reader])+1) {
			t.Errorf("the cookie has grown to %q", renewed)
		}
		_, err = m.guard.Begin(t.Context(), login)
	case pass:
		login.ChallengePass = token
		_, err = m.guard.Begin(t.Context(), login)
	case attemptID:
		_, err = m.guard.Resume(token)
	case unlockToken:
		_, err = m.guard.Unlock(t.Context(), token, login)
	case entryID:
		err = m.guard.ReleaseEntry(t.Context(), token)
	}
	if err != nil && !errors.Is(err, slowdoor.ErrNotFound) && refusal(err).Reason != slowdoor.ReasonChallenge {
		t.Errorf("reader %d on %q: %v", reader, token, err)
	}
	return err == nil
}
