// Package valkeystore keeps the state of guards and limiters in Valkey or Redis,
// so that all replicas of a program share one budget. One node, Sentinel and
// Cluster all work. Time is the server's, so the replicas' clocks do not matter.
//
// Give every replica the same [slowdoor.Config.Secrets] and policy; they warn
// if those differ. While the server is down, each guard and limiter decides as
// its [slowdoor.Outage] says, without waiting, and the store reconnects by itself.
// What a replica has counted meanwhile is then added to the server's counts.
package valkeystore

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/valkey"
)

// Config configures [Open]. Only URL is required.
type Config struct {
	// URL is valkey://user:password@host:6379/0, of which only the host is
	// required. The schemes valkeys and rediss use TLS, and redis does not. A
	// Cluster is recognised by itself. The query can have:
	//
	//	addr               another node of a Cluster, or another Sentinel; may repeat
	//	master_set         the name under which the hosts, as Sentinels, know the primary
	//	sentinel_user      the Sentinels' own login, with sentinel_password
	//	prefix             starts every key; the default is slowdoor
	//	timeout            of one round trip; the default is 250ms
	//	ca_file            PEM certificates to trust in place of the system's
	//	cert_file          a client certificate, with key_file
	URL string

	// Password, if set, replaces the URL's.
	Password string

	// TLS, if set, replaces what the URL says about TLS.
	TLS *tls.Config

	// OnEvent receives [slowdoor.EventStoreFailed] once when an outage begins,
	// [slowdoor.EventStoreRecovered] when it ends, and warnings. Recovery waits
	// for it, so it should be quick. It may close the store.
	// The default is [slowdoor.LogWarnings].
	OnEvent func(slowdoor.Event)
}

// Open connects to the server. If that is down, the store starts in an outage.
// A bad URL is a *[slowdoor.ConfigError]. A server that rejects the login, or
// has a certificate that cannot be trusted, is an error too.
func Open(cfg Config) (*slowdoor.Store, error) {
	target, err := valkey.ParseURL(cfg.URL)
	if err != nil {
		return nil, &slowdoor.ConfigError{Setting: "store", Problem: err.Error(), Hint: "the simplest is valkey://127.0.0.1:6379"}
	}
	target.Client.Password = cmp.Or(cfg.Password, target.Client.Password)
	target.Client.TLSConfig = cmp.Or(cfg.TLS, target.Client.TLSConfig)
	if cfg.OnEvent == nil {
		cfg.OnEvent = slowdoor.LogWarnings
	}
	report := func(kind, message string) {
		cfg.OnEvent(slowdoor.Event{Kind: slowdoor.EventKind(kind), Time: time.Now(), Message: message})
	}
	s, err := valkey.Open(valkey.Options{Target: target, Report: report})
	if err != nil {
		return nil, err
	}
	return store.Attach(new(slowdoor.Store), s), nil
}
