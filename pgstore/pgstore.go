// Package pgstore keeps the state of guards and limiters in PostgreSQL 15 or later, so
// that all replicas of a program share one budget. It makes and migrates its own tables,
// can use the program's own pool, and works through PgBouncer in transaction mode. Time
// is the server's, so the replicas' clocks do not matter.
//
// Give every replica the same [slowdoor.Config.Secrets] and policy; they warn
// if those differ. While the server is down, each guard and limiter decides as
// its [slowdoor.Outage] says, without waiting, and the store reconnects by itself.
// What a replica has counted meanwhile is then added to the server's counts.
package pgstore

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/postgres"
)

// Config configures [Open]. It needs a URL or a Pool, and not both.
type Config struct {
	// URL is postgres://user:password@host:5432/database, with any of the options that
	// [pgxpool.ParseConfig] reads, such as sslmode=verify-full. The default of pool_max_conns
	// is 8. The options schema, timeout and max_rows are the defaults of the fields below.
	URL string

	// Password, if set, replaces the URL's.
	Password string

	// Pool is the program's own. The store borrows a connection for each batch of decisions,
	// changes nothing about it, and never closes the pool. Getting no connection for 2 seconds,
	// or for Timeout if that is longer, is an outage. So do not call a guard or a limiter while
	// holding one of the pool's connections, or all of them may end up held.
	Pool *pgxpool.Pool

	// Schema has the store's tables, and is created if it is missing. Deployments
	// with different schemas share nothing. The default is slowdoor.
	Schema string

	// Timeout bounds one round trip, with its commit. The default is one second.
	Timeout time.Duration

	// MaxRows is about how many keys the store holds. Beyond that it is full: it is still read,
	// but takes no writes until a tenth has been pruned. The default is 5,000,000.
	MaxRows int64

	// PruneInterval is how often expired rows are removed, by any one of the replicas.
	// The default is one minute.
	PruneInterval time.Duration

	// OnEvent receives [slowdoor.EventStoreFailed] once when an outage begins,
	// [slowdoor.EventStoreRecovered] when it ends, and warnings. Recovery waits
	// for it, so it should be quick. It may close the store.
	// The default is [slowdoor.LogWarnings].
	OnEvent func(slowdoor.Event)
}

// Open connects to the server. If that is down, the store starts in an outage. A bad
// setting is a *[slowdoor.ConfigError]. A server that rejects the login, has a certificate
// that cannot be trusted, or has the tables of a newer version, is an error too.
func Open(cfg Config) (*slowdoor.Store, error) {
	target, err := cfg.target()
	if err != nil {
		return nil, &slowdoor.ConfigError{Setting: "store", Problem: err.Error(), Hint: "the simplest is postgres://user@127.0.0.1/database"}
	}
	if cfg.OnEvent == nil {
		cfg.OnEvent = slowdoor.LogWarnings
	}
	s, err := postgres.Open(postgres.Options{
		Target: target, PruneInterval: cmp.Or(max(0, cfg.PruneInterval), time.Minute),
		Report: func(kind, message string) {
			cfg.OnEvent(slowdoor.Event{Kind: slowdoor.EventKind(kind), Time: time.Now(), Message: message})
		},
	})
	if err != nil {
		return nil, err
	}
	return store.Attach(new(slowdoor.Store), s), nil
}

func (cfg *Config) target() (t *postgres.Target, err error) {
	switch {
	case cfg.Pool != nil && cfg.URL+cfg.Password != "":
		return nil, errors.New("has a URL or a Password beside its Pool, which has its own")
	case cfg.Pool != nil:
		t = postgres.OnPool(cfg.Pool)
	default:
		if t, err = postgres.ParseURL(cfg.URL); err != nil {
			return nil, err
		}
		t.Config.ConnConfig.Password = cmp.Or(cfg.Password, t.Config.ConnConfig.Password)
	}
	return t, cmp.Or(
		t.Set("schema", cmp.Or(cfg.Schema, t.Schema)),
		t.Set("timeout", cmp.Or(cfg.Timeout, t.Timeout).String()),
		t.Set("max_rows", strconv.FormatInt(cmp.Or(cfg.MaxRows, t.MaxRows), 10)))
}
