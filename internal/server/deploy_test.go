package server_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// connect opens a connection, sends a PROXY header if there is one, and starts
// TLS if a certificate is given.
func connect(t *testing.T, address, proxyHeader string, trusted []byte) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if fmt.Fprint(conn, proxyHeader); trusted == nil {
		return conn
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
}

// logInOn returns the status of a right login, or zero, and its cookies.
func logInOn(conn net.Conn) (int, string) {
	const form = "username=mara&password=right"
	fmt.Fprintf(conn, "POST /login HTTP/1.1\r\nHost: app\r\n%s\r\nX-Forwarded-For: 203.0.113.9\r\nContent-Length: %d\r\n\r\n%s", webtest.FormType, len(form), form)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	return resp.StatusCode, strings.Join(resp.Header["Set-Cookie"], "\n")
}

func TestTLSWithAReload(t *testing.T) {
	dir := t.TempDir()
	renew := func() []byte {
		cert, _ := certtest.Write(t, dir)
		pem, err := os.ReadFile(cert)
		if err != nil {
			t.Fatal(err)
		}
		return pem
	}
	first := renew()
	pair := fmt.Sprintf("{cert_file: %s/cert.pem, key_file: %[1]s/key.pem}\n", dir)
	settings := "tls: " + pair + "api_tls: " + pair + formLogin
	f := start(t, settings, &app{})
	want := func(when string, cert []byte) {
		t.Helper()
		status, cookies := logInOn(connect(t, f.ProxyAddress(), "", cert))
		if onAPI, _ := logInOn(connect(t, f.APIAddress(), "", cert)); status != 302 || !strings.Contains(cookies, "Secure") || onAPI != 404 {
			t.Errorf("%s: the proxy answers %d with %q, and the API %d", when, status, cookies, onAPI)
		}
	}
	want("at first", first)

	second := renew()
	f.reload(settings)
	want("after a renewal", second)

	if err := os.WriteFile(dir+"/cert.pem", first, 0o600); err != nil {
		t.Fatal(err)
	}
	f.reload(settings)
	f.reload(formLogin)
	want("after a certificate that does not fit the key, and then none", second)
	if got := strings.Count(f.log.String(), "reload_failed"); got != 2 {
		t.Errorf("%d reloads have failed", got)
	}
}

func TestProxyProtocol(t *testing.T) {
	const (
		v1 = "PROXY TCP4 192.0.2.1 192.0.2.99 4000 80\r\n"
		v2 = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x02\xc0\x00\x02\x63\x0f\xa0\x00\x50"
	)
	cert, key := certtest.Write(t, t.TempDir())
	pem, err := os.ReadFile(cert)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		settings, header string
		cert             []byte
		client           string // empty if it must not get in
	}{
		{"proxy_protocol: 127.0.0.1", v1, nil, "192.0.2.1"},
		{"proxy_protocol: 127.0.0.0/8\n" + behindProxy, v2, nil, "192.0.2.2"},
		{fmt.Sprintf("proxy_protocol: 127.0.0.1\ntls: {cert_file: %s, key_file: %s}", cert, key), v2, pem, "192.0.2.2"},
		{"proxy_protocol: 127.0.0.1", "", nil, ""},
		{"proxy_protocol: 10.0.0.0/8", v1, nil, ""},
		{"proxy_protocol: 10.0.0.0/8", "", nil, "127.0.0.1"},
	} {
		f := start(t, c.settings+"\n"+formLogin, &app{})
		status, _ := logInOn(connect(t, f.ProxyAddress(), c.header, c.cert))
		if (status == 302) != (c.client != "") || status == 302 && !strings.Contains(f.log.String(), "ip="+c.client+" ") {
			t.Errorf("%s with %q: got %d, and\n%s", c.settings, c.header, status, f.log.String())
		}
	}
}

func TestAClientCannotDescribeItself(t *testing.T) {
	claims := []string{
		"X_Forwarded_For: 192.0.2.1", "X_Forwarded_Proto: https", "X_Real_IP: 192.0.2.1", "True-Client-IP: 192.0.2.1", "CF-Connecting-IP: 192.0.2.1",
		"X-Forwarded-Ssl: on",
	}
	for settings, want := range map[string]string{"": "", behindProxy: "X-Forwarded-Ssl: on\r\n"} {
		f := start(t, settings+formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = r.Header.WriteSubset(w, map[string]bool{"User-Agent": true, "X-Forwarded-Host": true})
		}))
		want = "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\n" + want + "X-Real-Ip: 127.0.0.1\r\n"
		if diff := cmp.Diff(want, f.proxy.Do("GET /", "", claims...).Body); diff != "" {
			t.Error(diff)
		}
	}
}

func (f *fixture) lock(user string) {
	for i := range 5 {
		f.logIn(user, strconv.Itoa(i))
	}
}

func TestListedOriginsCanReadRefusals(t *testing.T) {
	const origin = "https://app.example"
	f := start(t, "cors_origins: [HTTPS://app.example:443/]\nlimits: [{match: GET /pdf, rate: 1/hour}]\n"+formLogin, &app{})
	f.lock("mara")
	if got := f.proxy.Do("GET /pdf", "", "Origin: "+origin); got.Header["Access-Control-Allow-Origin"] != nil {
		t.Errorf("the app's own answer has %v", got.Header)
	}
	forwarded := []string{asApp, "X-Forwarded-Method: GET", "X-Forwarded-Uri: /pdf", "X-Forwarded-For: 127.0.0.1"}
	for from, want := range map[string]string{origin: origin, "https://evil.example": ""} {
		for _, got := range []webtest.Response{
			f.logIn("mara", "a", "Origin: "+from), f.proxy.Do("GET /pdf", "", "Origin: "+from),
			f.api.Do("GET /api/v0/forward-auth", "", append(forwarded, "Origin: "+from)...),
		} {
			exposed := strings.Contains(got.Header.Get("Access-Control-Expose-Headers"), "Retry-After")
			if got.Status != 429 || got.Header.Get("Access-Control-Allow-Origin") != want || exposed != (want != "") {
				t.Errorf("%s gets %d %v", from, got.Status, got.Header)
			}
		}
	}
}

func TestARefusalOfYourOwn(t *testing.T) {
	const disguise = "refusal: {status: 200, body: wrong name or password, headers: {Cache-Control: max-age=300}}\n"
	f := start(t, disguise+formLogin+`  - {match: "* /git", user: basic, success: {status: 200}}`, &app{})
	wrong := f.logIn("mara", "0")
	f.lock("mara")
	refused := f.logIn("mara", "right")
	wrong.Header.Del("Date")
	refused.Header.Del("Date")
	if diff := cmp.Diff(wrong, refused); diff != "" {
		t.Error(diff)
	}
	if got := f.proxy.Do("GET /git", "", basicAs("mara", "right")).Status; got != 429 {
		t.Errorf("git gets %d", got)
	}

	f.reload(disguise + formLogin + "    refusal: {body: 'Wait {wait} ({seconds} s).'}")
	if got := f.logIn("mara", "right"); got.Status != 429 || got.Body != "Wait 5 minutes (300 s)." || got.Header.Get("Retry-After") != "300" {
		t.Errorf("got %+v", got)
	}
}
