package slowdoor

import "log/slog"

// LogWarnings is the default OnEvent of guards, limiters and stores. It logs the events that
// need someone's attention through [slog.Default], as warnings: a set-up that looks wrong, a
// store or a provider in trouble, and the start of a signal. Each of those is sent at a bounded
// rate. It ignores all others, so an OnEvent of your own can pass every event on to it.
func LogWarnings(e Event) {
	if e.isWarning() {
		slog.LogAttrs(e.Context(), slog.LevelWarn, "slowdoor: "+string(e.Kind), slog.Any("", e))
	}
}

func orLogWarnings(onEvent func(Event)) func(Event) {
	if onEvent == nil {
		return LogWarnings
	}
	return onEvent
}

func (e *Event) isWarning() bool { return e.Message != "" || e.Signal != "" && e.Signal == e.Kind }
