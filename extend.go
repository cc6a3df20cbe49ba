package slowdoor

import (
	"slices"
	"time"
)

// This file has what add-ons, such as the packages admin and metrics, need in order to
// work with guards and limiters that other code has made.

// Config returns a copy of the guard's settings, with the defaults filled in. It has
// no Secrets, and its Store is never nil.
func (guard *Guard) Config() Config { return guard.live.Load().given.withDefaults() }

// Config returns the limiter's settings, with the defaults filled in. Its Store is never nil.
func (l *Limiter) Config() LimitConfig {
	cfg := l.live.Load().cfg
	if cfg.NoDelay {
		cfg.Delay = 0 // Update does not accept both
	}
	return cfg
}

// An Extension works beside the fields of a [Config] that have the same names.
// Either may be nil.
type Extension struct {
	Block   func(Login) time.Duration // the longest block holds
	OnEvent func(Event)               // it is called after the config's
}

// Extend adds an extension to the guard until remove is called. [Guard.Update] does not remove it.
func (guard *Guard) Extend(ext Extension) (remove func()) {
	guard.changeExtensions(func(all []*Extension) []*Extension { return append(all, &ext) })
	return func() {
		guard.changeExtensions(func(all []*Extension) []*Extension {
			return slices.DeleteFunc(all, func(other *Extension) bool { return other == &ext })
		})
	}
}

func (guard *Guard) changeExtensions(edit func([]*Extension) []*Extension) {
	guard.changing.Lock()
	defer guard.changing.Unlock()
	guard.extensions = edit(guard.extensions)
	guard.apply(guard.live.Load().given)
}

// extended returns a config whose Block and OnEvent also call those of the extensions.
func (c Config) extended(extensions []*Extension) Config {
	for _, ext := range extensions {
		switch block := c.Block; {
		case block == nil:
			c.Block = ext.Block
		case ext.Block != nil:
			c.Block = func(login Login) time.Duration { return max(block(login), ext.Block(login)) }
		}
		if onEvent := orLogWarnings(c.OnEvent); ext.OnEvent != nil {
			c.OnEvent = func(e Event) {
				onEvent(e)
				ext.OnEvent(e)
			}
		}
	}
	return c
}
