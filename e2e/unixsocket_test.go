//go:build unix

package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A host is a directory with a server's settings, state and sockets, and an app that
// answers with the client's address. Its path is short enough for a socket.
type host struct {
	t        *testing.T
	dir, app string
}

func newHost(t *testing.T) host {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "client=", r.Header.Get("X-Forwarded-For"))
	}))
	t.Cleanup(app.Close)
	h := host{t, sharedDir(t), app.URL}
	check(t, os.Chmod(h.dir, 0o755))
	return h
}

func (h host) path(name string) string { return filepath.Join(h.dir, name) }

// configure writes the settings, in which DIR and APP stand for the host's.
func (h host) configure(yaml string) {
	write(h.t, h.dir, "slowdoor.yaml", strings.NewReplacer("DIR", h.dir, "APP", h.app).Replace("state_dir: DIR/state\n"+yaml))
}

func (h host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"SLOWDOOR_CONFIG=" + h.path("slowdoor.yaml"), "SLOWDOOR_API_TOKEN=" + apiToken}
	return cmd
}

func (h host) serve(args ...string) *proctest.Process {
	return proctest.Launch(h.t, h.command(binary, append([]string{"serve"}, args...)...))
}

const onUnixSockets = "upstream: APP\napp: gitea\nlisten: unix:DIR/proxy.sock\napi_listen: unix:DIR/api.sock\n"

// askOver sends a GET on a connection, after a preface, and returns the status and the body.
func askOver(t *testing.T, c net.Conn, preface string, headers ...string) string {
	t.Helper()
	defer c.Close()
	fmt.Fprintf(c, "%sGET / HTTP/1.1\r\n%s\r\n\r\n", preface, strings.Join(append(headers, "Host: a"), "\r\n"))
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return "no answer"
	}
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, " ", string(must(io.ReadAll(resp.Body))))
}

func (h host) wantAnswer(network, address, want string, headers ...string) {
	h.t.Helper()
	c, err := net.Dial(network, address)
	check(h.t, err)
	if got := askOver(h.t, c, "", headers...); got != want {
		h.t.Errorf("%s answers %q, want %q", address, got, want)
	}
}

func TestNginxInFrontOfUnixSockets(t *testing.T) {
	program, h := proctest.Need(t, "nginx"), newHost(t)
	here := strings.NewReplacer("/run/slowdoor", h.dir, "http://127.0.0.1:3000", h.app)
	prefix := sharedDir(t)
	otherUser, group := unprivileged(t, prefix), os.Getegid()
	if otherUser.Credential != nil {
		group = int(otherUser.Credential.Gid)
	}
	settings := here.Replace(shownBlocks("listeners.md", "yaml")[0])
	h.configure(settings)
	gate := h.serve()
	gate.Await(`(api_listening address=unix:)`)

	address := proctest.FreeAddress()
	// The guide's block, with the one line that the page on listeners changes.
	pass := regexp.MustCompile("`(proxy_pass .*?)`").FindSubmatch(must(os.ReadFile("../docs/listeners.md")))[1]
	block := strings.NewReplacer("proxy_pass http://127.0.0.1:8080;", here.Replace(string(pass)), "127.0.0.1:8000", address).
		Replace(shownBlocks("front-proxy.md", "nginx")[0])
	check(t, os.WriteFile(filepath.Join(prefix, "nginx.conf"), fmt.Appendf(nil, nginxFrame, block), 0o644))
	nginx := exec.Command(program, "-p", prefix, "-e", "stderr", "-c", "nginx.conf")
	if otherUser.Credential != nil { // that user may not be able to reach the program where it is
		nginx.Path, nginx.SysProcAttr = filepath.Join(prefix, "nginx"), otherUser
		run(t, exec.Command("install", program, nginx.Path))
	}
	proctest.Launch(t, nginx)
	proctest.AwaitListener(t, address)
	front := webtest.Client{T: t, Base: "http://" + address, From: "127.0.0.2"}
	if got := front.Do("GET /", "").Status; otherUser.Credential != nil && got != 502 {
		t.Errorf("a user outside the socket's group gets %d", got)
	}

	gate.Stop()
	h.configure(fmt.Sprintf("%sunix_sockets: {group: %d}", settings, group))
	h.serve().Await(`(api_listening)`)
	if got := front.Do("GET /", "", from(1)); got.Body != "client=127.0.0.2" {
		t.Errorf("the app saw %q", got.Body)
	}
	guess := func(i int) int {
		return front.Do("POST /user/login", webtest.Form("user_name", fmt.Sprint("user", i), "password", "wrong"), webtest.FormType, from(i)).Status
	}
	for i := range 21 {
		if got := guess(i); (got == 429) != (i == 20) {
			t.Errorf("guess %d got %d", i+1, got)
		}
	}
	if front.From = "127.0.0.3"; guess(21) != 200 {
		t.Error("another client shares the lock")
	}
	if out, err := h.command(binary, "locks", "list").CombinedOutput(); err != nil || !strings.Contains(string(out), "127.0.0.2") {
		t.Errorf("locks list gives %v and\n%s", err, out)
	}
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	h := newHost(t)
	h.configure(onUnixSockets)
	socket := h.path("proxy.sock")
	wantFailure := func(want string, args ...string) {
		t.Helper()
		p := h.serve(append(args, "--store", "memory", "--api-listen", "127.0.0.1:0")...)
		if p.Wait() == 0 || !strings.Contains(p.Output.String(), want) || !strings.Contains(p.Output.String(), "hint:") {
			t.Errorf("want %q, got %s", want, p.Output.String())
		}
	}

	first := h.serve()
	first.Await(`(api_listening)`)
	if mode := must(os.Stat(socket)).Mode(); mode != fs.ModeSocket|0o660 {
		t.Errorf("the socket's mode is %v", mode)
	}
	wantFailure("another process is listening on " + socket)
	h.wantAnswer("unix", socket, "200 client=192.0.2.7", "X-Forwarded-For: 192.0.2.7")

	first.Kill()
	second := h.serve()
	second.Await(`(api_listening)`)
	h.wantAnswer("unix", socket, "200 client=")
	if second.Stop(); len(must(filepath.Glob(h.path("*.sock")))) > 0 {
		t.Error("a stopped server has left its sockets")
	}

	write(t, h.dir, "proxy.sock", "notes")
	wantFailure("is not a socket")
	if got := string(must(os.ReadFile(socket))); got != "notes" {
		t.Errorf("the file now has %q", got)
	}
	wantFailure("a directory that exists", "--listen", "unix:"+h.path("missing/proxy.sock"))
}

func TestWhoTheClientIsOnAUnixSocket(t *testing.T) {
	h := newHost(t)
	const forwarded = "X-Forwarded-For: 192.0.2.7, 203.0.113.9"
	socket := h.path("proxy.sock")
	write(t, h.dir, "cdn.txt", "198.51.100.0/24")
	h.configure(onUnixSockets + "client_ip: {trusted_proxies: {file: DIR/cdn.txt}}")
	p, reloads := h.serve(), 0
	p.Await(`(api_listening)`)
	reload := func() {
		reloads++
		p.Signal(syscall.SIGHUP)
		p.Await(fmt.Sprintf(`(?s)(.*msg=reloaded){%d}`, reloads))
	}

	h.wantAnswer("unix", socket, "200 client=203.0.113.9", forwarded)
	write(t, h.dir, "cdn.txt", "203.0.113.0/24")
	reload()
	h.wantAnswer("unix", socket, "200 client=192.0.2.7", forwarded)

	t.Chdir(h.dir)
	named := must(net.DialUnix("unix", &net.UnixAddr{Name: "127.0.0.1:80"}, &net.UnixAddr{Name: socket}))
	if got := askOver(t, named, ""); got != "200 client=" {
		t.Errorf("a peer that is named like an address gets %q", got)
	}

	h.configure(onUnixSockets + "client_ip: {trust_headers: false}")
	reload()
	h.wantAnswer("unix", socket, "200 client=", forwarded)

	h.configure(onUnixSockets + "proxy_protocol: unix")
	reload()
	for preface, isServed := range map[string]bool{"PROXY TCP4 198.51.100.1 192.0.2.1 4 80\r\n": true, "": false} {
		got := askOver(t, must(net.Dial("unix", socket)), preface, forwarded)
		if strings.HasPrefix(got, "200") != isServed || isServed && got != "200 client=198.51.100.1" {
			t.Errorf("after %q the answer is %q", preface, got)
		}
	}
}
