package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// The stored form is a version byte, and then a JSON object from limits' names to rates as text.
const ratesVersion = 1

// A rateSet is the rates that administrators have put in the place of limits' own. Like the
// blocks, they are one record of side state, and a replica's last copy holds through an outage.
type rateSet struct {
	side  *store.Side
	close func() // stops the reading

	updating sync.Mutex // keeps an older reading from replacing a newer one

	mu       sync.Mutex
	rates    map[string]slowdoor.Rate
	limiters map[string]*slowdoor.Limiter
}

func openRates(s *slowdoor.Store) *rateSet {
	set := &rateSet{side: store.OpenSide(s, store.SideOptions{Name: "rates.", MaxKeys: 1})}
	set.close = everySecond(func(ctx context.Context) {
		_ = set.update(ctx, nil) // the store reports its own outage
	})
	return set
}

// govern names the limits that follow the rates from now on.
func (s *rateSet) govern(limits map[string]*Limit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiters = map[string]*slowdoor.Limiter{}
	for name, l := range limits {
		s.limiters[name] = l.Limiter
		if rate, isSet := s.rates[name]; isSet {
			_ = l.Limiter.Override(rate) // as in adopt
		}
	}
}

// adopt touches only the limiters whose rate has changed, since a program that embeds the
// admin API may override others itself.
func (s *rateSet) adopt(rates map[string]slowdoor.Rate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, l := range s.limiters {
		// A rate can only fail here if this replica has a far larger burst than the one that took it.
		if rates[name] != s.rates[name] && l.Override(rates[name]) != nil {
			_ = l.Override(slowdoor.Rate{})
		}
	}
	s.rates = rates
}

// update reads the rates, stores them again after change unless that is nil, and puts them into effect.
func (s *rateSet) update(ctx context.Context, change func(map[string]slowdoor.Rate)) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	var (
		rates   map[string]slowdoor.Rate
		damaged error
	)
	err := s.side.Update(ctx, [16]byte{}, func(now int64, old []byte) *store.Record {
		if rates, damaged = decodeRates(old); damaged != nil || change == nil {
			return nil
		}
		change(rates)
		return &store.Record{Value: encodeRates(rates), Expires: now + longestClockJump.Milliseconds(), Permanent: true}
	})
	if err = errors.Join(err, damaged); err == nil {
		s.adopt(rates)
	}
	return err
}

func encodeRates(rates map[string]slowdoor.Rate) []byte {
	texts := map[string]string{}
	for name, rate := range rates {
		texts[name] = rate.String()
	}
	text, _ := json.Marshal(texts) // it has only strings
	return append([]byte{ratesVersion}, text...)
}

func decodeRates(value []byte) (map[string]slowdoor.Rate, error) {
	var texts map[string]string
	isDamaged := len(value) > 0 && (value[0] != ratesVersion || json.Unmarshal(value[1:], &texts) != nil)
	rates := map[string]slowdoor.Rate{}
	for name, text := range texts {
		rate, err := slowdoor.ParseRate(text)
		rates[name], isDamaged = rate, isDamaged || err != nil
	}
	if isDamaged {
		return nil, fmt.Errorf("reading the limits' rates: %w", wire.ErrDamaged)
	}
	return rates, nil
}

// SetRate puts a rate in the place of a limit's own on every replica, until it is called with
// the zero Rate. A rate that does not go with the limit's settings is a *[slowdoor.ConfigError].
func (a *App) SetRate(ctx context.Context, l *Limit, rate slowdoor.Rate) error {
	if err := l.Limiter.CheckRate(rate); err != nil {
		return err
	}
	name := l.Config.Name
	err := a.rates.update(ctx, func(rates map[string]slowdoor.Rate) {
		if rates[name] = rate; rate == (slowdoor.Rate{}) {
			delete(rates, name)
		}
	})
	if err != nil {
		return err
	}
	kind, now := history.RateChanged, l.Limiter.Rate().String()
	if rate == (slowdoor.Rate{}) {
		kind = history.RateRestored
	}
	a.Log.InfoContext(ctx, string(kind), "limit", name, "rate", now)
	a.History().Note(ctx, history.Entry{Kind: kind, Scope: history.Everything, Rule: name, Detail: now})
	return nil
}

// warnAboutRates keeps whoever has edited a rate in the settings from wondering why nothing changes.
func (a *App) warnAboutRates(s *State) {
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		if l := s.Limits[name]; l.Limiter.Rate() != l.Config.Rate {
			a.Warn(fmt.Sprintf("the limit %q runs at %v, which an administrator has set, and not at the %v of the settings; "+
				"DELETE /api/v0/limits/NAME/rate changes it back", name, l.Limiter.Rate(), l.Config.Rate))
		}
	}
}
