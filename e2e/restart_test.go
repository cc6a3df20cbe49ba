//go:build linux

package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const guardsGitea = "upstream: APP\napp: gitea\nclient_ip: {trusted_proxies: 127.0.0.1}\nsignals: off\n"

// A steadyLoad is seven clients that never send a POST twice. On fresh and on kept connections,
// they get pages, log in through the proxy, and begin and settle attempts at the API. The
// seventh logs in over HTTP/2.
type steadyLoad struct {
	t       *testing.T
	logins  atomic.Int64
	rounds  [7]atomic.Int64
	stop    func()
	mu      sync.Mutex
	count   int
	longest time.Duration
}

// A caller sends one request, and returns the body of its answer.
type caller func(method, path, body string, headers ...string) string

// A reuse is how a client treats its connections.
type reuse int

const (
	fresh reuse = iota
	kept
	multiplexed
)

func startLoad(t *testing.T, network, proxy, api string) *steadyLoad {
	l := &steadyLoad{t: t}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var clients sync.WaitGroup
	for i := range l.rounds {
		address, round := []string{proxy, proxy, api, proxy}[i/2], []func(caller){l.getPage, l.logIn, l.attempt, l.logIn}[i/2]
		call := l.caller(network, address, []reuse{kept, fresh, kept, fresh, kept, fresh, multiplexed}[i])
		clients.Go(func() {
			for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil && !t.Failed(); <-pace {
				round(call)
				l.rounds[i].Add(1)
			}
		})
	}
	l.stop = func() {
		cancel()
		clients.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func (l *steadyLoad) caller(network, address string, conns reuse) caller {
	transport := &http.Transport{DisableKeepAlives: conns == fresh, ResponseHeaderTimeout: time.Minute,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, address) }}
	if conns == multiplexed {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	l.t.Cleanup(transport.CloseIdleConnections)
	return func(method, path, body string, headers ...string) string {
		req := must(http.NewRequest(method, "http://a"+path, strings.NewReader(body)))
		if conns != multiplexed { // where GOAWAY tells a client which requests were not taken
			req.GetBody = nil // so that net/http cannot send a POST again
		}
		for _, h := range headers {
			name, value, _ := strings.Cut(h, ": ")
			req.Header.Set(name, value)
		}
		start := time.Now()
		resp, err := transport.RoundTrip(req)
		if err != nil {
			l.t.Errorf("%s %.20s: %v", method, path, err)
			return ""
		}
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode != 200 {
			l.t.Errorf("%s %.20s: %d %s %v", method, path, resp.StatusCode, answer, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count, l.longest = l.count+1, max(l.longest, time.Since(start))
		return string(answer)
	}
}

// stranger returns a name and a subnet that nobody has used, so that no rule refuses them.
func (l *steadyLoad) stranger() (user, ip string) {
	n := l.logins.Add(1)
	return fmt.Sprint("user", n), fmt.Sprintf("10.%d.%d.1", n/256, n%256)
}

func (l *steadyLoad) getPage(call caller) { call("GET", "/", "") }

func (l *steadyLoad) logIn(call caller) {
	user, ip := l.stranger()
	call("POST", "/user/login", webtest.Form("user_name", user, "password", user), webtest.FormType, "X-Forwarded-For: "+ip)
}

func (l *steadyLoad) attempt(call caller) { l.settle(call, l.begin(call)) }

func (l *steadyLoad) begin(call caller) (id string) {
	user, ip := l.stranger()
	var begun struct{ Attempt string }
	answer := call("POST", "/api/v0/attempts", fmt.Sprintf(`{"user":%q,"ip":%q}`, user, ip), "Authorization: Bearer "+apiToken)
	_ = json.Unmarshal([]byte(answer), &begun) // without an id, settling fails
	return begun.Attempt
}

func (l *steadyLoad) settle(call caller, id string) {
	if got := call("POST", "/api/v0/attempts/"+id, `{"outcome":"success"}`, "Authorization: Bearer "+apiToken); !strings.Contains(got, `"settled":true`) {
		l.t.Errorf("settling gives %s", got)
	}
}

// awaitProgress waits until every client has made some more rounds.
func (l *steadyLoad) awaitProgress() {
	for i := range l.rounds {
		goal := l.rounds[i].Load() + 20
		webtest.Eventually(l.t, "more requests", func() bool { return l.t.Failed() || l.rounds[i].Load() >= goal })
	}
}

func TestRestartsDuringSteadyRequestsRefuseNone(t *testing.T) {
	unit := string(must(os.ReadFile("../packaging/slowdoor.service")))
	packaged := regexp.MustCompile(`(?m)^Environment=(.*)$`).FindStringSubmatch(unit)[1]
	for _, keeper := range []string{"units", "store"} {
		for _, network := range []string{"tcp", "unix"} {
			t.Run(keeper+"/"+network, func(t *testing.T) {
				s := newStandIn(t, packaged)
				proxy, api, prefix := proctest.FreeAddress(), proctest.FreeAddress(), ""
				if network == "unix" {
					proxy, api, prefix = s.path("proxy.sock"), s.path("api.sock"), "unix:"
				}
				s.configure(fmt.Sprintf("%slisten: %s\napi_listen: %s", guardsGitea, prefix+proxy, prefix+api))
				if keeper == "units" {
					s.listen("listen", network, proxy)
					s.listen("api_listen", network, api)
				}

				p := s.start()
				load := startLoad(t, network, proxy, api)
				for restart := range 5 {
					load.awaitProgress()
					app := load.caller(network, api, []reuse{kept, fresh}[min(restart, 1)]) // the first one is left idle
					id := load.begin(app)
					s.stop(p)
					p = s.start()
					load.settle(app, id)
				}
				load.awaitProgress()
				load.stop()
				t.Logf("the longest of %d requests took %v", load.count, load.longest)
				if len(s.sockets) != 2 {
					t.Errorf("the manager holds %d sockets", len(s.sockets))
				}
			})
		}
	}
}

func TestStoredSocketsFollowTheSettings(t *testing.T) {
	s := newStandIn(t, "FDSTORE=16")
	address, socket := proctest.FreeAddress(), s.path("proxy.sock")
	var p *proctest.Process
	restartWith := func(listen, api string) {
		t.Helper()
		if p != nil {
			s.stop(p)
		}
		s.configure(fmt.Sprintf("%slisten: %s\napi_listen: %s", guardsGitea, listen, api))
		if p = s.start(); len(s.sockets) != 2 {
			t.Errorf("the manager holds %d sockets", len(s.sockets))
		}
	}

	restartWith(address, "unix:"+socket)
	p.Kill()
	waiting := must(net.Dial("tcp", address))
	p = s.start()
	if got := askOver(t, waiting, ""); got != "200 client=127.0.0.1" {
		t.Errorf("a client that came after a crash gets %q", got)
	}

	restartWith("unix:"+socket, address) // each needs the address that the other had
	s.wantAnswer("unix", socket, "200 client=")

	check(t, os.Remove(socket))
	restartWith("unix:"+socket, address)
	s.wantAnswer("unix", socket, "200 client=")

	restartWith("127.0.0.1:0", "127.0.0.1:0")
	for network, old := range map[string]string{"tcp": address, "unix": socket} {
		if c, err := net.Dial(network, old); err == nil {
			c.Close()
			t.Errorf("%s is still open", old)
		}
	}
}

func TestOneListenerInheritsSeveralSocketsAndTheOtherOpensItsOwn(t *testing.T) {
	s := newStandIn(t)
	named, unnamed := s.listen("listen", "tcp", "127.0.0.1:0"), s.listen("web.socket", "tcp", "127.0.0.2:0")
	socket := s.listen("listen", "unix", s.path("proxy.sock"))
	s.configure(guardsGitea + "api_listen: unix:DIR/api.sock\nlisten: " + unnamed)
	p := s.start()
	s.wantAnswer("tcp", named, "200 client=127.0.0.1")
	s.wantAnswer("tcp", unnamed, "200 client=127.0.0.1")
	s.wantAnswer("unix", socket, "200 client=192.0.2.7", "X-Forwarded-For: 192.0.2.7")
	run(t, s.command(binary, "locks", "list"))

	p.Signal(syscall.SIGHUP)
	s.wantState("RELOADING=1")
	s.wantState("READY=1")
	s.stop(p)
	if left := must(filepath.Glob(s.path("*.sock"))); !slices.Equal(left, []string{socket}) {
		t.Errorf("the sockets that are left are %v", left)
	}
}

func TestASocketThatFitsNeitherListenerIsAnError(t *testing.T) {
	holdAndClose := func(s *standIn, socket io.Closer) {
		defer socket.Close()
		s.hold("api_listen", socket.(syscall.Conn))
	}
	for want, hold := range map[string]func(*standIn){
		`named "web", is for neither listener`: func(s *standIn) { s.listen("web", "tcp", "127.0.0.1:0") },
		"is for the proxy, which does not run": func(s *standIn) { s.listen("listen", "tcp", "127.0.0.1:0") },
		"use ListenStream=":                    func(s *standIn) { holdAndClose(s, must(net.ListenPacket("udp", "127.0.0.1:0"))) },
		"leave out Accept=":                    func(s *standIn) { holdAndClose(s, must(net.Dial("tcp", strings.TrimPrefix(s.app, "http://")))) },
	} {
		s := newStandIn(t)
		s.configure("api_listen: 127.0.0.1:0")
		hold(s)
		p := s.launch()
		if p.Await(`(hint:)`); p.Wait() != 2 || !strings.Contains(p.Output.String(), want) {
			t.Errorf("want %q, got %s", want, p.Output.String())
		}
	}
}

// systemd-socket-activate turns into the program that it starts. So that is a shell here,
// which keeps the sockets and runs the server twice.
func TestARestartUnderSystemdSocketActivate(t *testing.T) {
	program, h := proctest.Need(t, "systemd-socket-activate"), newHost(t)
	proxy, api := proctest.FreeAddress(), proctest.FreeAddress()
	h.configure(guardsGitea + "api_listen: " + api)
	const twice = `trap 'kill $server' TERM
		for run in 1 2; do
			sh -c 'LISTEN_PID=$$ exec "$0" serve' "$0" & server=$!
			wait $server; wait $server
		done`
	p := proctest.Launch(t, h.command(program, "-l", proxy, "-l", api, "--fdname=listen:api_listen",
		"-E", "SLOWDOOR_CONFIG", "-E", "SLOWDOOR_API_TOKEN", "/bin/sh", "-c", twice, binary))
	p.Await(`(Listening on \S+ as 4)`)
	load := startLoad(t, "tcp", proxy, api)
	load.awaitProgress()
	p.Signal(syscall.SIGTERM)
	p.Await(`(?s)(api_listening.*msg=stopped.*api_listening)`)
	load.awaitProgress()
	load.stop()
	t.Logf("the longest of %d requests took %v", load.count, load.longest)
}

func TestSystemdAcceptsThePackagedUnits(t *testing.T) {
	program, dir := proctest.Need(t, "systemd-analyze"), t.TempDir()
	args := []string{"verify", "--man=no"}
	for _, name := range []string{"slowdoor.service", "slowdoor.socket", "slowdoor-api.socket"} {
		unit := string(must(os.ReadFile("../packaging/" + name)))
		args = append(args, write(t, dir, name, strings.ReplaceAll(unit, "/usr/bin/slowdoor", binary)))
	}
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil || strings.Contains(string(out), "slowdoor") {
		t.Errorf("%v\n%s", err, out)
	}
}
