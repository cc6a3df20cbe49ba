package slowdoor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// An Outage says how to decide while a Valkey store is down. Whatever it says,
// Trust, Forget, Entries, releases and resets then return [ErrUnavailable].
type Outage string

// The choices.
const (
	// OutageLocal decides in this process's memory, starting from what the
	// process last saw in Valkey. Each replica has budgets of its own
	// meanwhile, and what they count is forgotten afterwards.
	OutageLocal Outage = "local"

	// OutageRefuse refuses with [ReasonUnavailable].
	OutageRefuse Outage = "refuse"

	// OutageAllow admits everything, and counts nothing.
	OutageAllow Outage = "allow"
)

// outageWait is what a client is told under OutageRefuse.
const outageWait = 5 * time.Second

func (o Outage) validate() *ConfigError {
	if slices.Contains([]Outage{"", OutageLocal, OutageRefuse, OutageAllow}, o) {
		return nil
	}
	return &ConfigError{"on_outage", fmt.Sprintf("%q is not a choice", o), "use local, refuse or allow"}
}

func (lim *limit) openMeters(rule *meter.Rule, bounds store.Bounds) {
	cfg := &lim.given
	lim.meter = cfg.Store.backend().Meter(cfg.Name, rule, bounds)
	shared, ok := cfg.Store.backend().(store.Shared)
	if !ok {
		return
	}
	if cfg.OnOutage == OutageLocal {
		lim.standby = shared.Standby().Meter(cfg.Name, rule, bounds)
	}
	shared.Announce("limit "+cfg.Name, store.Terms{Settings: limitDigest(cfg)})
}

// standBy follows the store's answer to one charge, as takeAll does for several.
func (lim *limit) standBy(ctx context.Context, c store.Charge, outcome store.Outcome, err error) (store.Outcome, error) {
	switch {
	case err == nil:
		return outcome, lim.mirror(ctx, c.Key, outcome)
	case !errors.Is(err, ErrUnavailable):
		return outcome, err
	case lim.standby == nil:
		return lim.withoutStore(), nil
	}
	return lim.standby.Take(ctx, c.Key, c.Cost, c.Mode)
}

// takeAll asks the store, and if that is down, does what each limit says.
func takeAll(ctx context.Context, limits []*limit, charges []store.Charge) ([]store.Outcome, error) {
	backend := limits[0].given.Store.backend()
	outcomes, err := backend.Take(ctx, charges)
	if shared, ok := backend.(store.Shared); ok && errors.Is(err, ErrUnavailable) {
		return takeInOutage(ctx, shared.Standby(), limits, charges)
	}
	for i, outcome := range outcomes {
		err = errors.Join(err, limits[i].mirror(ctx, charges[i].Key, outcome))
	}
	return outcomes, err
}

func takeInOutage(ctx context.Context, standby store.Backend, limits []*limit, charges []store.Charge) ([]store.Outcome, error) {
	var objections store.Objections
	outcomes := make([]store.Outcome, len(charges))
	for i, lim := range limits {
		if lim.standby == nil {
			outcomes[i] = lim.withoutStore()
			objections.Add(charges[i].Mode, outcomes[i])
		}
	}
	var local []store.Charge
	for i, c := range charges {
		if !objections.Records(c.Mode) {
			c.Mode |= store.Peek
		}
		if c.Meter = limits[i].standby; c.Meter != nil {
			local = append(local, c)
		}
	}
	taken, err := standby.Take(ctx, local)
	for i, lim := range limits {
		if lim.standby != nil && err == nil {
			outcomes[i], taken = taken[0], taken[1:]
		}
	}
	return outcomes, err
}

// withoutStore is the outcome in an outage for a limit that has no standby.
func (lim *limit) withoutStore() store.Outcome {
	if lim.given.OnOutage == OutageRefuse {
		return store.Outcome{Wait: outageWait.Milliseconds(), Cause: store.Outage}
	}
	return store.Outcome{Remaining: int64(lim.capacity)}
}

// mirror tells the standby, if there is one, how much of a key's budget is used.
func (lim *limit) mirror(ctx context.Context, key store.MeterKey, o store.Outcome) error {
	used := int64(lim.capacity) - o.Remaining
	switch {
	case lim.standby == nil:
		return nil
	case used == 0:
		return lim.standby.Reset(ctx, key)
	}
	_, err := lim.standby.Take(ctx, key, used, store.Replace)
	return err
}
