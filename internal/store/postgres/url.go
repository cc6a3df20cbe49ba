package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor/internal/store/remote"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A Target is a Postgres and how to use it.
type Target struct {
	Name string // a URL with no user, password or options

	// Pool is the app's own, which the store never closes. Without it the store makes
	// pools from Config.
	Pool   *pgxpool.Pool
	Config *pgxpool.Config

	Schema  string
	Timeout time.Duration // of one round trip
	MaxRows int64
}

// Schemes are those of the URLs that [ParseURL] reads.
var Schemes = []string{"postgres", "postgresql"}

// defaultConnections leaves room for the guards, the limits and the side state to be
// written at once, beside [maxSlowCalls].
const defaultConnections = 8

// ParseURL reads a store's URL, and the files that it names. No error quotes
// the URL: a password with a stray / or ? ends up in any part of it.
func ParseURL(text string) (*Target, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	login, after, hasLogin := strings.Cut(rest, "@")
	if !slices.Contains(Schemes, scheme) || hasLogin && (strings.ContainsAny(login, "/?") || strings.Contains(after, "@")) {
		return nil, errNoURL
	}
	_, options, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(strings.ReplaceAll(options, "+", "%2B")) // to pgx a plus is no space
	if err != nil {
		return nil, errNoURL
	}
	if err := checkFiles(query); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(text)
	// After a slip such as /app&password=x, the password would be in a part that is logged.
	if err != nil || strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database+config.ConnConfig.User, "=") {
		return nil, errNoURL
	}
	if !query.Has("pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	// A ping would cost a round trip, and a read is sent again anyway if its connection has broken.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }

	// pgx would send the options that it does not know to the server.
	params := config.ConnConfig.RuntimeParams
	params["application_name"] = cmp.Or(params["application_name"], "slowdoor")
	t := newTarget(config)
	t.Config = config
	for _, name := range []string{"schema", "timeout", "max_rows"} {
		if value, ok := params[name]; ok {
			if err := t.Set(name, value); err != nil {
				return nil, err
			}
			delete(params, name)
		}
	}
	return t, nil
}

// checkFiles goes before pgx, which would read a file of any size, and whose errors quote the URL.
func checkFiles(query url.Values) error {
	for _, option := range []string{"sslrootcert", "sslcert", "sslkey", "passfile", "servicefile"} {
		for _, name := range query[option] {
			if name == "" || option == "sslrootcert" && name == "system" {
				continue
			}
			if _, err := textfile.ReadSmall(name); err != nil {
				return fmt.Errorf("has a file in %s that cannot be read: %w", option, err)
			}
		}
	}
	return nil
}

var errNoURL = errors.New("is not a URL such as postgres://user:password@host:5432/database?sslmode=verify-full, " +
	"with valid options, and any @ / ? or % in the password percent-encoded")

// OnPool returns the target for an app's own pool.
func OnPool(pool *pgxpool.Pool) *Target {
	t := newTarget(pool.Config())
	t.Pool = pool
	return t
}

// newTarget has the defaults. The timeout is longer than Valkey's, since a write waits for a disk.
func newTarget(config *pgxpool.Config) *Target {
	c := config.ConnConfig
	return &Target{
		Name:   "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database,
		Schema: "slowdoor", Timeout: time.Second, MaxRows: 5_000_000,
	}
}

var validSchema = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// Set checks and sets one of the options schema, timeout and max_rows.
func (t *Target) Set(option, value string) (err error) {
	switch option {
	case "schema":
		if t.Schema = value; !validSchema.MatchString(value) || strings.HasPrefix(value, "pg_") {
			return errors.New("has a schema that is not up to 63 small letters, digits and _, or that starts with a digit or pg_")
		}
	case "timeout":
		t.Timeout, err = remote.ParseTimeout(value)
	case "max_rows":
		if t.MaxRows, err = strconv.ParseInt(value, 10, 64); err != nil || t.MaxRows < 1 {
			return errors.New("has a max_rows that is not a number from 1 up")
		}
	}
	return err
}
