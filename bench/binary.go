package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const apiToken = "the-benchmarks-api-token-0123456789"

// baseline is the commit of the first release, whose programs scripts/build-baseline builds.
const baseline = "87ee635"

// built returns a command for a program that make has put beside this one.
func built(program string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(filepath.Dir(must(os.Executable())), program), args...)
}

// A scratch is a directory for one measurement.
type scratch string

func newScratch() scratch { return scratch(must(os.MkdirTemp("", "slowdoor-bench"))) }

func (s scratch) remove() { check(os.RemoveAll(string(s))) }

func (s scratch) path(name string) string { return filepath.Join(string(s), name) }

// write makes a file, and returns its path.
func (s scratch) write(name, text string) string {
	check(os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

// serveCommand is slowdoor with its defaults: the disk store, signals, and a log
// of up to 100 lines a second for each event. Both the log and the state go to files in dir.
func serveCommand(dir scratch, apiAddress, settings string) *exec.Cmd {
	return serveWith("slowdoor", dir, apiAddress, settings)
}

func serveWith(program string, dir scratch, apiAddress, settings string) *exec.Cmd {
	cmd := built(program, "serve", "--api-listen", apiAddress, "--state-dir", string(dir), "--config", dir.write("slowdoor.yaml", settings))
	cmd.Env = append(os.Environ(), "SLOWDOOR_API_TOKEN="+apiToken)
	cmd.Stderr = must(os.Create(dir.path("slowdoor.log")))
	return cmd
}

var client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 100},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An answer has been read to its end.
type answer struct {
	status  int
	cookies []*http.Cookie
	body    []byte
}

func send(method, url, body string, header http.Header) answer {
	req := must(http.NewRequest(method, url, strings.NewReader(body)))
	req.Header = header
	resp, err := client.Do(req)
	check(err)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Cookies(), must(io.ReadAll(resp.Body))}
}

func get(url string) answer { return send(http.MethodGet, url, "", http.Header{}) }

func callAPI(address, route, body string) answer {
	return send(http.MethodPost, "http://"+address+"/api/v0/"+route, body, http.Header{"Authorization": {"Bearer " + apiToken}})
}

func (a answer) expect(status int) answer {
	if a.status != status {
		panic(fmt.Sprintf("the answer is %d, and should be %d: %s", a.status, status, a.body))
	}
	return a
}
