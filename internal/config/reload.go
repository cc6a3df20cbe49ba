package config

import (
	"cmp"
	"slices"
)

// Follow makes c fit to replace the running settings. Those that change only with
// a restart get their running values back, and it returns their names. Its error,
// an *[Error], says why c cannot take effect at all.
func (c *Config) Follow(running *Config) (ignored []string, err error) {
	if c.emptyFile {
		// It may be half saved, and would turn every limit off.
		return nil, &Error{Problem: "the file is empty", Hint: "write {} in it to go back to the defaults"}
	}
	listener := cmp.Or(
		toggled("upstream", running.HasProxy(), c.HasProxy()),
		toggled("tls", running.ProxyHasTLS(), c.ProxyHasTLS()),
		toggled("api_tls", running.APITLS != nil, c.APITLS != nil),
	)
	switch listener {
	case "":
	case "upstream":
		return nil, &Error{Setting: listener, Problem: "cannot be added or removed while running, if it is the only one",
			Hint: "restart the server; under sites: {} the proxy runs with no site, and they can all come and go"}
	default:
		return nil, &Error{Setting: listener, Problem: "cannot be added or removed while running", Hint: "restart the server"}
	}
	return slices.Concat(
		keep("listen", running.Listen, &c.Listen),
		keep("api_listen", running.APIListen, &c.APIListen),
		keep("unix_sockets", running.UnixSockets, &c.UnixSockets),
		keep("state_dir", running.StateDir, &c.StateDir),
		keep("store", running.Store, &c.Store),
		keep("prune_interval", running.PruneInterval, &c.PruneInterval),
		keep("log_format", running.LogJSON, &c.LogJSON),
		keep("log_level", running.LogLevel, &c.LogLevel),
	), nil
}

// toggled returns a setting's name if it has been added or removed.
func toggled(name string, running, next bool) string {
	if running == next {
		return ""
	}
	return name
}

// keep puts a setting's running value back, and returns its name if that changed it.
func keep[T comparable](name string, running T, next *T) []string {
	if *next == running {
		return nil
	}
	*next = running
	return []string{name}
}
