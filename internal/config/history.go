package config

import (
	"time"

	"github.com/slowdoor/slowdoor/history"
)

// history reads how long history is kept, which may be [history.Off].
func (r *reader) history(n *node) time.Duration {
	const hint = "write from 1d to 366d, such as 30d, or off"
	switch {
	case isOff(n):
		return history.Off
	case isOn(n):
		return history.DefaultKeep
	}
	keep, err := ParseDuration(r.word(n))
	if err != nil || keep < history.ShortestKeep || keep > history.LongestKeep {
		r.fail(n, hint, "%q is not a time for which history can be kept", n.text)
	}
	return keep
}
