//go:build unix

package e2e_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	library "github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const nginxFrame = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    %s
}`

// startNginx runs nginx with the given contents for its http block.
func startNginx(t *testing.T, program, config string) (dir string) {
	dir = t.TempDir()
	proctest.Launch(t, exec.Command(program, "-p", dir, "-e", "stderr", "-c", write(t, dir, "nginx.conf", fmt.Sprintf(nginxFrame, config))))
	return dir
}

// A logged request is one as nginx saw it, on its own clock, in milliseconds.
type logged struct {
	status        int
	arrived, took int64
}

// TestLeakyBucketMatchesNginx sends bursts to limit_req, and then replays them
// at the times that nginx logged, so that jitter in sending cannot matter.
func TestLeakyBucketMatchesNginx(t *testing.T) {
	program := proctest.Need(t, "nginx")
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(app.Close)
	const rate, step = "70r/m", 857 * time.Millisecond // from one request to the next

	for options, cfg := range map[string]library.LimitConfig{
		"":                {},
		"burst=3":         {Burst: 3},
		"burst=5 delay=2": {Burst: 5, Delay: 2},
		"burst=5 nodelay": {Burst: 5, NoDelay: true},
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			address := proctest.FreeAddress()
			dir := startNginx(t, program, fmt.Sprintf(`limit_req_zone $binary_remote_addr zone=z:1m rate=%s;
				log_format times '$status $msec $request_time';
				server { listen %s; access_log times.log times; location / { limit_req zone=z %s; proxy_pass %s; } }`,
				rate, address, options, app.URL))
			proctest.AwaitListener(t, address)

			var wg sync.WaitGroup
			for _, burst := range []int{8, 3, 1, 4} {
				for range burst {
					wg.Go(func() { webtest.Client{T: t, Base: "http://" + address}.Do("GET /", "") })
				}
				time.Sleep(step * 7 / 5)
			}
			wg.Wait()

			var now time.Time
			cfg.Algorithm, cfg.Rate = library.LeakyBucket, must(library.ParseRate(rate))
			cfg.Name, cfg.Store = "z", library.NewMemoryStore(library.MemoryConfig{Now: func() time.Time { return now }, PruneInterval: time.Hour})
			defer cfg.Store.Close()
			limiter := must(library.NewLimiter(cfg))
			for i, r := range readTimes(t, dir, 16) {
				now = time.UnixMilli(r.arrived)
				d := must(limiter.Take(t.Context(), "k", 1))
				// nginx's figure includes the app's answer, so it is a little more.
				late := time.Duration(r.took)*time.Millisecond - d.Delay
				if d.Allowed != (r.status == 200) || late < -10*time.Millisecond || late > step*3/4 {
					t.Errorf("request %d: nginx gave %d after %d ms, and slowdoor %+v", i, r.status, r.took, d)
				}
			}
		})
	}
}

// readTimes returns n requests in the order in which limit_req saw them.
func readTimes(t *testing.T, dir string, n int) []logged {
	var text string
	webtest.Eventually(t, "nginx's log", func() bool {
		text = string(must(os.ReadFile(filepath.Join(dir, "times.log"))))
		return strings.Count(text, "\n") == n
	})
	var requests []logged
	for line := range strings.Lines(strings.ReplaceAll(text, ".", "")) {
		var r logged
		must(fmt.Sscanf(line, "%d %d %d", &r.status, &r.arrived, &r.took))
		r.arrived -= r.took
		requests = append(requests, r)
	}
	slices.SortFunc(requests, func(a, b logged) int {
		return cmp.Or(cmp.Compare(a.arrived, b.arrived), cmp.Compare(a.status, b.status), cmp.Compare(a.took, b.took))
	})
	return requests
}
