// Package storeevent turns what a store reports into public events.
package storeevent

import (
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Reporter returns the reporter that calls onEvent, which may be nil.
func Reporter(onEvent func(slowdoor.Event)) store.Reporter {
	send := func(kind slowdoor.EventKind, message string) {
		if onEvent != nil {
			onEvent(slowdoor.Event{Kind: kind, Time: time.Now(), Message: message})
		}
	}
	return store.Reporter{
		Failed:    func(message string) { send(slowdoor.EventStoreFailed, message) },
		Recovered: func() { send(slowdoor.EventStoreRecovered, "") },
		Warn:      func(message string) { send(slowdoor.EventWarning, message) },
	}
}
