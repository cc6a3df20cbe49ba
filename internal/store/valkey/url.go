package valkey

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store/remote"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A Target is a Valkey and how to use it.
type Target struct {
	Name    string // the URL without its user, password and options
	Client  valkey.ClientOption
	Prefix  string
	Timeout time.Duration // of one round trip
}

// Schemes are those of the URLs that [ParseURL] reads.
var Schemes = []string{"valkey", "valkeys", "redis", "rediss"}

var options = []string{
	"addr", "master_set", "sentinel_user", "sentinel_password", "prefix", "timeout", "ca_file", "cert_file", "key_file",
}

// Braces would choose a Cluster's slot, and the rest would upset SCAN's patterns.
var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,64}$`)

// ParseURL reads a store's URL, and the files that it names. No error quotes
// the URL: a password with a stray / or ? ends up in any part of it.
func ParseURL(text string) (*Target, error) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(Schemes, u.Scheme) || u.Hostname() == "" || u.Fragment != "" {
		return nil, errors.New("is not a URL such as valkey://user:password@host:6379, with any / ? # or % in the password percent-encoded")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(query)), func(name string) bool { return !slices.Contains(options, name) }) {
		return nil, errors.New("has an option that is not one of " + strings.Join(options, ", "))
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil {
		return nil, errors.New("has a port that is out of range")
	}
	client, err := valkey.ParseURL(text)
	if err != nil || client.SelectDB < 0 {
		return nil, errors.New("has a path that is not a database's number")
	}
	t := &Target{Name: u.Scheme + "://" + u.Host + u.Path, Client: client, Prefix: cmp.Or(query.Get("prefix"), "slowdoor")}
	t.Client.Sentinel.Username, t.Client.Sentinel.Password = query.Get("sentinel_user"), query.Get("sentinel_password")
	if !validPrefix.MatchString(t.Prefix) {
		return nil, errors.New("has a prefix that is not up to 64 letters, digits and any of _ . : / -")
	}
	if t.Timeout, err = remote.ParseTimeout(cmp.Or(query.Get("timeout"), "250ms")); err != nil {
		return nil, err
	}
	return t, t.loadCertificates(query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file"))
}

func (t *Target) loadCertificates(caFile, certFile, keyFile string) error {
	config := t.Client.TLSConfig
	if config == nil && caFile+certFile+keyFile != "" {
		return errors.New("names certificates, but only valkeys:// and rediss:// use TLS")
	}
	if caFile != "" {
		pem, err := textfile.ReadSmall(caFile)
		if err != nil {
			return fmt.Errorf("has a ca_file that cannot be read: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("has a ca_file with no PEM certificate in it")
		}
	}
	if certFile+keyFile != "" {
		cert, certErr := textfile.ReadSmall(certFile)
		key, keyErr := textfile.ReadSmall(keyFile)
		pair, err := tls.X509KeyPair(cert, key)
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return fmt.Errorf("has a cert_file and key_file that cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// clientOption returns the options for one new client.
func (t *Target) clientOption() valkey.ClientOption {
	o := t.Client
	o.InitAddress = slices.Clone(o.InitAddress)
	o.DisableCache = true
	o.ClientSetInfo = valkey.DisableClientSetInfo // one command less for an ACL to allow
	o.DisableRetry = true                         // its pauses would use up the timeout
	// Otherwise a lone command's timeout closes the connection, and nothing
	// notices when the server closes an idle one.
	o.AlwaysPipelining = true
	o.PipelineMultiplex = -1                       // one connection to each server, which is the one that was probed
	o.Dialer.Timeout = max(t.Timeout, time.Second) // covers TLS and the login too
	// Otherwise only a redirection updates the map of slots, and SCAN gets none.
	o.ClusterOption.ShardsRefreshInterval = 2 * time.Second
	o.Sentinel.Dialer, o.Sentinel.TLSConfig = o.Dialer, o.TLSConfig
	return o
}
