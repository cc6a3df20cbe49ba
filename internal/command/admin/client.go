// Package admin calls a running server's admin API, and formats its answers for a
// terminal.
package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
)

const (
	dialTimeout = 3 * time.Second
	callTimeout = 10 * time.Minute // a release walks the whole store
	maxAnswer   = 32 << 20

	findHint = "give this command the server's --config, or set SLOWDOOR_API_LISTEN and SLOWDOOR_STATE_DIR"
)

// An Error says why a call has failed, and what to do about it.
type Error struct{ Problem, Hint string }

func (e *Error) Error() string { return e.Problem }

// A Client calls the server that some settings describe.
type Client struct {
	address   string // a host and a port, or the path of a socket
	base      url.URL
	transport http.RoundTripper // used without an http.Client, so no redirect is followed

	token, tokenSource string
	isCaller           bool // the token need not be the admin's
}

// New finds the server's address and its admin token.
func New(cfg *config.Config, getenv func(string) string) (*Client, error) {
	token, source, err := config.FindAdminToken(cfg, getenv)
	if _, bad := errors.AsType[*config.Error](err); bad {
		return nil, err
	}
	if err != nil {
		return nil, &Error{fmt.Sprintf("cannot read the admin token from %s: %v", source, err), "run as the server's user and " + findHint + "; or set SLOWDOOR_ADMIN_TOKEN"}
	}
	return connect(cfg, token, source), nil
}

// NewCaller is [New] for the decision API alone.
func NewCaller(cfg *config.Config, getenv func(string) string) (*Client, error) {
	token, source, err := config.FindCallerToken(cfg, getenv)
	if err != nil {
		return nil, fmt.Errorf("cannot read the API token from %s: %w", source, err)
	}
	c := connect(cfg, token, source)
	c.isCaller = true
	return c, nil
}

func connect(cfg *config.Config, token, source string) *Client {
	network, address := dialable(cfg.APIListen)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		},
		TLSHandshakeTimeout: dialTimeout,
	}
	c := &Client{address: address, base: url.URL{Scheme: "http", Host: address}, transport: transport, token: token, tokenSource: source}
	if network == "unix" {
		c.base.Host = "localhost"
	}
	if cfg.APITLS != nil {
		c.base.Scheme, transport.TLSClientConfig = "https", pinCertificate(cfg.APITLS)
	}
	return c
}

// dialable says how to reach a listener. For one that listens everywhere, that is loopback.
func dialable(listen string) (network, address string) {
	if path, ok := config.SocketPath(listen); ok {
		return "unix", path
	}
	host, port, _ := net.SplitHostPort(listen) // the settings have checked it
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		return "tcp", net.JoinHostPort("127.0.0.1", port)
	}
	return "tcp", listen
}

// pinCertificate accepts only the server's own certificate. The usual check would fail,
// since a certificate seldom names the address that the server listens on.
func pinCertificate(cert *tls.Certificate) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection is stricter
		VerifyConnection: func(s tls.ConnectionState) error {
			if !bytes.Equal(s.PeerCertificates[0].Raw, cert.Certificate[0]) {
				return errors.New("its certificate is not the one in api_tls; after a renewal, send it SIGHUP")
			}
			return nil
		},
	}
}

// call is [Client.send] for an answer in JSON.
func call[Answer any](ctx context.Context, c *Client, method, path string, query url.Values, body any) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.send(ctx, method, path, query, body)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer) != nil {
		return answer, c.notSlowdoor(resp)
	}
	return answer, nil
}

// send sends body, if there is one, to a path below /api/v0. Any status but 200 is an error.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body any) (*http.Response, error) {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base.String()+"/api/v0/"+path+"?"+query.Encode(), &sent)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.transport.RoundTrip(req)
	if errors.Is(err, fs.ErrPermission) && c.address != c.base.Host {
		return nil, &Error{"this user may not connect to " + c.address, "run as root, as the server's user, or in the socket's group"}
	}
	if err != nil {
		return nil, &Error{fmt.Sprintf("no answer from the server at %s: %v", c.address, err), "start it with slowdoor serve; if it runs, " + findHint}
	}
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer resp.Body.Close()

	var problem struct{ Detail, Reason string }
	switch status := resp.StatusCode; {
	case json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&problem) != nil || problem.Detail+problem.Reason == "":
		return nil, c.notSlowdoor(resp)
	case status == http.StatusUnauthorized && c.isCaller:
		return nil, &Error{Problem: "the token in " + c.tokenSource + " is not the server's API token"}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, &Error{"the token in " + c.tokenSource + " is not the server's admin token", "set SLOWDOOR_ADMIN_TOKEN to the server's, or unset it and " + findHint}
	case problem.Detail == "":
		return nil, &Error{Problem: "the server has refused, for the reason " + printable(problem.Reason)}
	default:
		return nil, &Error{Problem: "the server says: " + printable(problem.Detail)}
	}
}

func (c *Client) notSlowdoor(resp *http.Response) error {
	return &Error{fmt.Sprintf("the answer from %s, with status %d, is not slowdoor's API", c.address, resp.StatusCode), findHint}
}
