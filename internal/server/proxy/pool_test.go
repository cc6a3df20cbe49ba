package proxy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func load(t *testing.T, yaml string) *config.Config {
	t.Helper()
	cfg, err := config.Load(config.Input{File: "slowdoor.yaml", YAML: []byte(yaml)})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func getThrough(t *testing.T, p *pool) {
	r := httptest.NewRequest(http.MethodGet, p.to.URL.String(), nil)
	r.RequestURI = ""
	resp, err := p.RoundTrip(r)
	if err != nil {
		t.Error(err)
		return
	}
	resp.Body.Close()
}

func TestAPoolLastsAsLongAsItsUpstream(t *testing.T) {
	closed := make(chan struct{}, 2)
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	app.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	app.Start()
	defer app.Close()

	var ps pools
	first, same, other := load(t, "upstream: "+app.URL), load(t, "upstream: {url: '"+app.URL+"/'}"), load(t, "upstream: unix:/run/app.sock")
	to := first.Upstreams()[0]
	used := ps.find(first, to)
	getThrough(t, used)
	if ps.find(same, same.Upstreams()[0]) != used || ps.open.Load() != 1 {
		t.Errorf("a reload has replaced the pool, and %d connections are open", ps.open.Load())
	}
	if n := testing.AllocsPerRun(10, func() { ps.find(same, to) }); n > 0 {
		t.Errorf("finding a pool takes %v allocations", n)
	}

	ps.find(other, other.Upstreams()[0])
	<-closed
	getThrough(t, ps.find(other, to)) // as a request would that began before the reload
	<-closed
}

func TestIdleConnectionsAreBoundedAcrossPools(t *testing.T) {
	const burst = 8
	var arrived sync.WaitGroup
	arrived.Add(burst)
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	defer app.Close()

	var ps pools
	var requests sync.WaitGroup
	cfg := load(t, "upstream: "+app.URL)
	for range burst {
		requests.Go(func() { getThrough(t, ps.find(cfg, cfg.Upstreams()[0])) })
	}
	requests.Wait()
	ps.open.Add(maxIdle - burst) // those of other pools
	for _, want := range []int64{maxIdle, maxIdle - burst + 1} {
		ps.beginRequest()
		if ps.endRequest(); ps.open.Load() != want {
			t.Errorf("%d connections are open, want %d", ps.open.Load(), want)
		}
		ps.open.Add(1)
	}
}
