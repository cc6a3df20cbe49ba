// Package server puts the guards, the proxy and the APIs together, and runs them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/server/blocks"
	"github.com/slowdoor/slowdoor/internal/server/dashboard"
	"github.com/slowdoor/slowdoor/internal/server/limits"
	"github.com/slowdoor/slowdoor/internal/server/metrics"
	"github.com/slowdoor/slowdoor/internal/server/notice"
	"github.com/slowdoor/slowdoor/internal/server/proxy"
)

// stopGrace is how long requests get to finish once the server is told to stop.
// With noticeGrace it is under the 10 s that Docker allows before it kills.
const (
	stopGrace   = 8 * time.Second
	noticeGrace = time.Second
)

// Options are what a server needs.
type Options struct {
	Config  *config.Config
	Secrets config.Secrets
	Log     *slog.Logger

	// OnEvent, if set, gets the guards' events as well as the log.
	OnEvent func(slowdoor.Event)
	// Now, if set, is the clock of a store in memory or on disk.
	Now func() time.Time
}

// A Server is slowdoor with its ports open.
type Server struct {
	opts      Options // as it started
	store     *slowdoor.Store
	metrics   *metrics.Metrics
	notifier  *notice.Notifier
	blocks    *blocks.Set
	dashboard *dashboard.Dashboard
	live      atomic.Pointer[handlers]
	drain     api.Drain

	apiPort   *port
	proxyPort *port // nil without an upstream
}

// Listen opens the server's ports. Call [Server.Run] next.
func Listen(opts Options) (*Server, error) {
	store, err := openStore(opts)
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, store: store, metrics: metrics.New(store), notifier: notice.New(store, opts.Log)}
	s.blocks = blocks.Open(store, opts.Now)
	s.dashboard = dashboard.New(dashboard.Options{Store: store, Blocks: s.blocks, Secrets: opts.Secrets, Log: opts.Log, Now: opts.Now})
	s.live.Store(&handlers{limits: limits.NewSet(s.store, opts.Log, s.metrics), proxy: proxy.New()})
	if err := errors.Join(s.apply(opts.Config), s.openPorts(opts.Config)); err != nil {
		for _, p := range s.ports() {
			p.listener.Close()
		}
		return nil, errors.Join(err, s.close())
	}
	s.logStart()
	return s, nil
}

func (s *Server) openPorts(cfg *config.Config) (err error) {
	s.apiPort, err = listen("api_listen", cfg.APIListen, s.opts.Log, func(w http.ResponseWriter, r *http.Request) {
		s.live.Load().api.ServeHTTP(w, r)
	})
	if err != nil {
		return err
	}
	if cfg.APITLS != nil {
		s.apiPort.useTLS(func() *tls.Certificate { return s.live.Load().cfg.APITLS })
	}
	if cfg.Upstream == nil {
		return nil
	}
	s.proxyPort, err = listen("listen", cfg.Listen, s.opts.Log, func(w http.ResponseWriter, r *http.Request) {
		s.live.Load().proxy.ServeHTTP(w, r)
	})
	if err != nil {
		return err
	}
	s.proxyPort.expectProxyHeaders(func() []netip.Prefix { return s.live.Load().cfg.ProxyProtocol })
	if cfg.TLS != nil {
		s.proxyPort.useTLS(func() *tls.Certificate { return s.live.Load().cfg.TLS })
	}
	return nil
}

func (s *Server) ports() []*port {
	return slices.DeleteFunc([]*port{s.apiPort, s.proxyPort}, func(p *port) bool { return p == nil })
}

func (s *Server) warn(message string) {
	s.opts.Log.Warn(string(slowdoor.EventWarning), "message", message)
}

func (s *Server) logStart() {
	opts := &s.opts
	for _, message := range opts.Secrets.Warnings() {
		s.warn(message)
	}
	if files := opts.Secrets.Files; len(files) > 0 {
		opts.Log.Info("secrets_kept", "files", strings.Join(files, ","))
	}
	if s.proxyPort != nil {
		opts.Log.Info("proxy_listening", "address", s.ProxyAddress(), "upstream", opts.Config.Upstream.String(), "logins", len(opts.Config.Logins))
	}
	opts.Log.Info("api_listening", "address", s.APIAddress(), "store", opts.Config.Store.Name, "dashboard", s.dashboardURL())
}

func (s *Server) dashboardURL() string {
	if s.opts.Config.APITLS != nil {
		return "https://" + s.APIAddress() + "/"
	}
	return "http://" + s.APIAddress() + "/"
}

// APIAddress returns the host and port of the APIs.
func (s *Server) APIAddress() string { return s.apiPort.listener.Addr().String() }

// ProxyAddress returns the host and port of the proxy, which must be configured.
func (s *Server) ProxyAddress() string { return s.proxyPort.listener.Addr().String() }

// Guard returns the guard with a name, or nil.
func (s *Server) Guard(name string) *slowdoor.Guard { return s.live.Load().guards[name] }

// Run serves until ctx ends, and then lets what is in flight settle.
func (s *Server) Run(ctx context.Context) error {
	failed := make(chan error, len(s.ports()))
	for _, p := range s.ports() {
		go func() {
			if err := p.server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
				failed <- fmt.Errorf("serving on %s: %w", p.listener.Addr(), err)
			}
		}()
	}
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	s.opts.Log.Info("stopping")
	s.stop()
	defer s.opts.Log.Info("stopped")
	return errors.Join(err, s.close())
}

func (s *Server) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), noticeGrace)
	defer cancel()
	s.live.Load().closeGuards()
	s.notifier.Close(ctx)
	s.blocks.Close()
	return errors.Join(s.dashboard.Close(), s.store.Close())
}

func (s *Server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var proxyStopped sync.WaitGroup
	if s.proxyPort != nil {
		proxyStopped.Go(func() {
			s.proxyPort.stop(ctx)
			s.live.Load().proxy.Close()
		})
	}
	// The API stays open meanwhile, to take outcomes and to say that it is not ready.
	s.drain.Wait(ctx)
	proxyStopped.Wait()
	s.apiPort.stop(ctx)
}
