// Package webtest is the HTTP client that the tests of whole servers share.
package webtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Client follows no redirect and adds no header that it can leave out.
type Client struct {
	T    *testing.T
	Base string         // the scheme and host
	Jar  http.CookieJar // optional
	From string         // optional: the loopback address to connect from
}

// A Response has been read whole. Its status is zero if the request failed.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// FormType is the header line for a urlencoded body.
const FormType = "Content-Type: application/x-www-form-urlencoded"

// Do sends a request, given as "METHOD /target", a body, and header lines. It
// may be called from any goroutine.
func (c Client) Do(line, body string, headers ...string) Response {
	c.T.Helper()
	method, target, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(c.T.Context(), method, c.Base+target, strings.NewReader(body))
	if err != nil {
		c.T.Error(err)
		return Response{}
	}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Add(name, value)
	}
	req.Host = req.Header.Get("Host")
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.From)}}
	// A server that refuses a large body unread, and has been asked to close the
	// connection, resets it, and its answer may be lost.
	transport := &http.Transport{DialContext: dialer.DialContext, DisableCompression: true, DisableKeepAlives: len(body) <= 64<<10}
	defer transport.CloseIdleConnections()
	client := http.Client{Transport: transport, Jar: c.Jar, Timeout: 2 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		c.T.Error(err)
		return Response{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		c.T.Error(err)
	}
	return Response{resp.StatusCode, resp.Header, string(data)}
}

// Form encodes a form, given a name, its value, the next name, and so on.
func Form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

// Cookie returns "name=value" for a cookie that the response sets, or "".
func (r Response) Cookie(name string) string {
	pair := ""
	for _, c := range (&http.Response{Header: r.Header}).Cookies() {
		if c.Name == name {
			pair = name + "=" + c.Value
		}
	}
	return pair
}

// Decode returns a response's JSON body.
func Decode[T any](t *testing.T, r Response) T {
	t.Helper()
	var v T
	if err := json.Unmarshal([]byte(r.Body), &v); err != nil {
		t.Fatalf("status %d, body %q: %v", r.Status, r.Body, err)
	}
	return v
}

// Statuses makes n requests at once, and counts their statuses.
func Statuses(n int, request func(i int) Response) map[int]int {
	var (
		mu     sync.Mutex
		wg     sync.WaitGroup
		counts = map[int]int{}
	)
	for i := range n {
		wg.Go(func() {
			status := request(i).Status
			mu.Lock()
			defer mu.Unlock()
			counts[status]++
		})
	}
	wg.Wait()
	return counts
}

// Eventually waits for something that another goroutine or process will do.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

// A Log collects output, and can be read meanwhile.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *Log) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(b)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}
