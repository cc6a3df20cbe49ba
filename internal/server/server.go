// Package server puts the guards, the proxy and the APIs together, and runs them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/api"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/proxy"
)

// stopGrace is how long requests get to finish once the server is told to stop.
// It is under the 10 s that Docker allows before it kills.
const stopGrace = 8 * time.Second

// Options are what a server needs.
type Options struct {
	Config  *config.Config
	Secrets config.Secrets
	Log     *slog.Logger

	// OnEvent, if set, gets the guards' events as well as the log.
	OnEvent func(slowdoor.Event)
	// Now, if set, is the store's clock.
	Now func() time.Time
}

// A Server is slowdoor with its ports open.
type Server struct {
	log    *slog.Logger
	store  *slowdoor.Store
	guards map[string]*slowdoor.Guard

	api       *api.API
	apiPort   *port
	proxy     *proxy.Proxy // nil without an upstream
	proxyPort *port
}

// Listen opens the server's ports. Call [Server.Run] next.
func Listen(opts Options) (*Server, error) {
	s := &Server{
		log:    opts.Log,
		store:  slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: opts.Now, PruneInterval: opts.Config.PruneInterval}),
		guards: map[string]*slowdoor.Guard{},
	}
	if err := errors.Join(s.startGuards(opts), s.openPorts(opts)); err != nil {
		for _, p := range s.ports() {
			p.listener.Close()
		}
		s.store.Close()
		return nil, err
	}
	s.logStart(opts)
	return s, nil
}

func (s *Server) startGuards(opts Options) (err error) {
	for name, cfg := range opts.Config.Guards {
		cfg.Store, cfg.Secrets = s.store, opts.Secrets.Signing
		cfg.OnEvent = func(e slowdoor.Event) {
			logs.Event(s.log, e)
			if opts.OnEvent != nil {
				opts.OnEvent(e)
			}
		}
		if s.guards[name], err = slowdoor.New(cfg); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) openPorts(opts Options) error {
	cfg := opts.Config
	resolving := cfg.ClientIP
	resolving.OnWarning = s.warn
	resolver, err := clientip.New(resolving)
	if err != nil {
		return err
	}

	s.api = api.New(api.Config{Settings: cfg, Secrets: opts.Secrets, Guards: s.guards, ClientIP: resolver, Log: s.log})
	if s.apiPort, err = listen("api_listen", cfg.APIListen, s.api, s.log); err != nil || cfg.Upstream == nil {
		return err
	}
	s.proxy = proxy.New(proxy.Config{Upstream: cfg.Upstream, Logins: cfg.Logins, Guards: s.guards, ClientIP: resolver, Log: s.log})
	s.proxyPort, err = listen("listen", cfg.Listen, s.proxy, s.log)
	return err
}

func (s *Server) ports() []*port {
	return slices.DeleteFunc([]*port{s.apiPort, s.proxyPort}, func(p *port) bool { return p == nil })
}

func (s *Server) warn(message string) { s.log.Warn(string(slowdoor.EventWarning), "message", message) }

func (s *Server) logStart(opts Options) {
	for _, message := range slices.Concat(opts.Config.Warnings, opts.Secrets.Warnings()) {
		s.warn(message)
	}
	if files := opts.Secrets.Files; len(files) > 0 {
		s.log.Info("secrets_kept", "files", strings.Join(files, ","))
	}
	if s.proxy != nil {
		s.log.Info("proxy_listening", "address", s.ProxyAddress(), "upstream", opts.Config.Upstream.String(), "logins", len(opts.Config.Logins))
	}
	s.log.Info("api_listening", "address", s.APIAddress(), "store", opts.Config.Store)
}

// APIAddress returns the host and port of the APIs.
func (s *Server) APIAddress() string { return s.apiPort.listener.Addr().String() }

// ProxyAddress returns the host and port of the proxy, which must be configured.
func (s *Server) ProxyAddress() string { return s.proxyPort.listener.Addr().String() }

// Guard returns the guard with a name, or nil.
func (s *Server) Guard(name string) *slowdoor.Guard { return s.guards[name] }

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
	s.log.Info("stopping")
	s.stop()
	s.log.Info("stopped")
	return errors.Join(err, s.store.Close())
}

func (s *Server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var proxyStopped sync.WaitGroup
	if s.proxy != nil {
		proxyStopped.Go(func() {
			s.proxyPort.stop(ctx)
			s.proxy.Close()
		})
	}
	// The API stays open meanwhile, to take outcomes and to say that it is not ready.
	s.api.Drain(ctx)
	proxyStopped.Wait()
	s.apiPort.stop(ctx)
}
