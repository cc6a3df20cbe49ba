package authlog_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

const request = ` - - [05/Mar/2030:14:07:00 +0000] "POST /login HTTP/1.1" 401 5 "-" "curl/8 (192.0.2.99)"`

var behindProxy = authlog.Options{ClientIP: clientip.Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}

func TestARequestInEveryWebLog(t *testing.T) {
	const caddy = `{"request":{"remote_ip":"10.0.0.2","client_ip":"10.0.0.2","method":"POST","host":"a.example.org","uri":"/login",` +
		`"headers":{"X-Forwarded-For":["192.0.2.7"]}},"user_id":"","status":401`
	for name, line := range map[string]string{
		"combined":                  "192.0.2.7" + request,
		"common":                    `192.0.2.7 - - [05/Mar/2030:14:07:00 +0000] "POST /login HTTP/1.1" 401 -`,
		"vhost_combined":            "a.example.org:443 192.0.2.7" + request,
		"a host in front":           "a.example.org 192.0.2.7" + request,
		"through syslog":            "Mar  5 14:07:00 host nginx: 192.0.2.7" + request,
		"nginx's main":              "10.0.0.2" + request + ` "192.0.2.7"`,
		"two proxies":               "10.0.0.2" + request + ` "192.0.2.99, 192.0.2.7, 10.0.0.3"`,
		"a forged header":           "192.0.2.7" + request + ` "192.0.2.99"`,
		"named fields":              "10.0.0.2" + request + ` rt=0.002 upstream=10.0.0.9:80 xff="192.0.2.7"`,
		"the header, then the peer": "192.0.2.7 10.0.0.2" + request,
		"the peer, then the header": "10.0.0.2 192.0.2.7" + request,
		"the upstream first":        "10.0.0.2" + request + ` "10.0.0.9:80" "192.0.2.7"`,
		"an address as the host":    "10.0.0.2" + request + ` host="203.0.113.1" x_forwarded_for="192.0.2.7"`,
		"one more empty field":      "192.0.2.7 -" + request,
		"a short name in JSON":      `{"time":"2030-03-05T14:07:00Z","remote_addr":"10.0.0.2","request":"POST /login HTTP/1.1","status":401,"xff":"192.0.2.7"}`,
		"a list in front":           "192.0.2.99, 192.0.2.7" + request,
		"Traefik's common":          "192.0.2.7" + request + ` 12 "app@docker" "http://10.0.0.9:80" 2ms`,
		"Caddy":                     `{"level":"info","ts":1898950019.5,"msg":"serving"}` + "\n" + caddy + `,"ts":1898950020.25,"msg":"handled request"}`,
		"Caddy's console":           "2030/03/05 14:07:00.250\tINFO\thttp.log.access\thandled request\t" + caddy + "}",
		"Caddy before 2.5":          `{"ts":1898950020,"request":{"remote_addr":"192.0.2.7:4000","method":"POST","uri":"/login"},"status":401}`,
		"nginx's variables":         `{"time_local":"05/Mar/2030:14:07:00 +0000","remote_addr":"10.0.0.2","request":"POST /login HTTP/1.1","status":"401","http_x_forwarded_for":"192.0.2.7"}`,
		"Traefik": `{"ClientAddr":"10.0.0.2:4000","ClientHost":"192.0.2.7","ClientUsername":"-","DownstreamStatus":401,"OriginStatus":0,"RequestMethod":"POST",` +
			`"RequestPath":"/login","StartUTC":"2030-03-05T14:07:00.25Z","level":"info","msg":"","time":"2030-03-05T14:07:01Z"}`,
	} {
		t.Run(name, func(t *testing.T) { checkRecords(t, behindProxy, line, "2030-03-05 14:07:00  192.0.2.7 POST/login401") })
	}
}

func TestOnlyAHostInFrontIsTheHost(t *testing.T) {
	for front, want := range map[string]string{"a.example.org:443": "a.example.org:443", "2030-03-05T14:07:00.1Z": "", "10.0.0.2": ""} {
		sources := []authlog.Source{{Name: "log", Reader: strings.NewReader(front + " 192.0.2.7" + request)}}
		var got string
		if _, err := authlog.Read(t.Context(), sources, behindProxy, func(r *authlog.Record) error { got = r.Host; return nil }, nil); err != nil || got != want {
			t.Errorf("%s: got %q, %v", front, got, err)
		}
	}
}

func TestAProxyThatStandsForItsClientsGetsARemark(t *testing.T) {
	for _, c := range []struct {
		opts       authlog.Options
		rest, want string
	}{{authlog.Options{}, ` "192.0.2.7"`, "trusted_proxies"}, {behindProxy, ` "-"`, "no forwarded address"}, {authlog.Options{}, ` "192.0.2.1" "192.0.2.7"`, "several addresses"}} {
		stats := checkRecords(t, c.opts, "10.0.0.2"+request+c.rest, "2030-03-05 14:07:00  10.0.0.2 POST/login401")
		if !strings.Contains(fmt.Sprint(stats.Remarks), c.want) {
			t.Errorf("%s: got %v", c.rest, stats.Remarks)
		}
	}
}
