// Package server opens the listeners, puts the faces of an app behind them, and
// stops them in the right order.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/server/dashboard"
	"github.com/slowdoor/slowdoor/internal/server/notice"
	"github.com/slowdoor/slowdoor/internal/server/proxy"
	"github.com/slowdoor/slowdoor/internal/share"
)

// noticeGrace is how long notices get to go out once the ports have stopped.
const noticeGrace = time.Second

// A Server is an app with its ports open.
type Server struct {
	App *app.App

	api       *api.API
	dashboard *dashboard.Dashboard
	proxy     *proxy.Proxy
	notifier  *notice.Notifier

	manager   *ServiceManager // nil without one
	processor *share.Processor
	apiPort   *port
	proxyPort *port // nil without an upstream
}

// Listen starts an app and opens its ports. Call [Server.Run] next. Any observers
// get the app's events, as the log does.
func Listen(opts app.Options, observers ...func(slowdoor.Event)) (*Server, error) {
	return ListenUnder(nil, opts, observers...)
}

// ListenUnder is [Listen] for a server that a service manager may have started.
func ListenUnder(manager *ServiceManager, opts app.Options, observers ...func(slowdoor.Event)) (*Server, error) {
	if err := manager.inherit(opts.Config); err != nil {
		return nil, err
	}
	processor, err := share.NewProcessor(runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	a, err := app.Open(opts)
	if err != nil {
		processor.Close()
		return nil, err
	}
	s := &Server{App: a, api: api.New(a), dashboard: dashboard.New(a), proxy: proxy.New(a), notifier: notice.New(a), manager: manager, processor: processor}
	a.SendLink, a.Hold = s.notifier.SendLink, s.notifier.Hold
	for _, observe := range append(observers, s.api.Count, s.notifier.Observe) {
		a.Observe(observe)
	}
	if err := errors.Join(a.Apply(opts.Config), s.openPorts(processBudget())); err != nil {
		for _, p := range s.ports() {
			p.listener.Close()
		}
		return nil, errors.Join(err, s.close())
	}
	s.logStart()
	return s, nil
}

func (s *Server) settings() *config.Config { return s.App.Current().Config }

// openPorts gives each port a budget of its own, so that a siege of the proxy takes
// nothing from the API, and no app's pool of connections is weighed against a botnet.
func (s *Server) openPorts(budget share.Budget) (err error) {
	cfg := s.settings()
	apiBudget := budget
	if cfg.HasProxy() {
		apiBudget = budget.Part(1)
	}
	opts := s.portOptions(apiSetting, cfg.APIListen, s.strangersTakeTurns(s.dashboard.Handler(s.api)), share.Config{Budget: apiBudget, Processor: s.processor})
	if cfg.APITLS != nil {
		opts.certificate = func(string) *tls.Certificate { return s.settings().APITLS }
	}
	if s.apiPort, err = listen(opts); err != nil || !cfg.HasProxy() {
		return err
	}

	opts = s.portOptions(proxySetting, cfg.Listen, s.proxy, share.Config{Budget: budget.Part(3), Processor: s.processor, Forwards: true})
	opts.sendsProxyHeader = s.sendsProxyHeader
	if cfg.ProxyHasTLS() {
		opts.certificate = func(name string) *tls.Certificate { return s.settings().Certificate(name) }
	}
	if s.proxyPort, err = listen(opts); err != nil {
		return err
	}
	s.proxyPort.tellOfConnections(s.proxy.Connected)
	return nil
}

func (s *Server) sendsProxyHeader(peer netip.Addr) bool {
	cfg := s.settings()
	if !peer.IsValid() {
		return cfg.ProxyProtocolOnUnix
	}
	return slices.ContainsFunc(cfg.ProxyProtocol, func(p netip.Prefix) bool { return p.Contains(peer) })
}

// strangersTakeTurns keeps a flood of requests without a token from taking the processor.
// An app with a token speaks for all its users, so it is not held to one client's share.
func (s *Server) strangersTakeTurns(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.api.IsFromCaller(r) {
			share.TakeTurn(r.Context())
			share.EndTurn(r.Context())
		}
		next.ServeHTTP(w, r)
	})
}

// portOptions fills in what both ports have in common.
func (s *Server) portOptions(setting, address string, handler http.Handler, shares share.Config) portOptions {
	shares.IsProxy = func(peer netip.Addr) bool {
		onUnixSocket := !peer.IsValid()
		return onUnixSocket || s.App.Current().ClientIP.ResolveLines(peer, nil).TrustedPeer
	}
	shares.ClientOf = func(r *http.Request) netip.Addr { return s.App.Current().ClientIP.IP(r) }
	count := s.api.SheddingCounter(setting)
	shares.OnShed = func(shed share.Shedding) {
		count(shed)
		s.App.Log.Warn("connections_shed", "listener", setting, "reason", shed.For.String(), "count", shed.Count, "ip", shed.Heaviest)
	}
	socket := socketOptions{setting: setting, address: address, access: s.settings().UnixSockets, manager: s.manager}
	return portOptions{socketOptions: socket, handler: handler, log: s.App.Log, shares: shares}
}

func (s *Server) ports() []*port {
	return slices.DeleteFunc([]*port{s.apiPort, s.proxyPort}, func(p *port) bool { return p == nil })
}

func (s *Server) logStart() {
	cfg, log := s.settings(), s.App.Log
	for _, message := range s.App.Secrets.Warnings() {
		s.App.Warn(message)
	}
	if files := s.App.Secrets.Files; len(files) > 0 {
		log.Info("secrets_kept", "files", strings.Join(files, ","))
	}
	if s.proxyPort != nil {
		idle, active := s.proxyPort.listener.Capacity()
		about := slices.Concat([]any{"address", s.ProxyAddress()}, s.App.Current().ProxyAttrs())
		log.Info("proxy_listening", append(about, "max_connections", idle, "max_requests", active)...)
	}
	about := []any{"address", s.APIAddress(), "store", cfg.Store.Name}
	if _, onUnix := config.SocketPath(s.APIAddress()); !onUnix {
		scheme := "http://"
		if cfg.APITLS != nil {
			scheme = "https://"
		}
		about = append(about, "dashboard", scheme+s.APIAddress()+"/")
	}
	idle, active := s.apiPort.listener.Capacity()
	log.Info("api_listening", append(about, "max_connections", idle, "max_requests", active)...)
}

// APIAddress returns the host and port of the APIs, or unix: and a path.
func (s *Server) APIAddress() string { return addressOf(s.apiPort.listener) }

// ProxyAddress is the same for the proxy, which must be configured.
func (s *Server) ProxyAddress() string { return addressOf(s.proxyPort.listener) }

// Run serves until ctx ends, and then lets what is in flight settle.
func (s *Server) Run(ctx context.Context) error {
	failed := make(chan error, len(s.ports()))
	for _, p := range s.ports() {
		p.serve(failed)
	}
	s.manager.ready()
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	s.App.Log.Info("stopping")
	s.manager.stopping()
	s.stopPorts()
	defer s.App.Log.Info("stopped")
	return errors.Join(err, s.close())
}

// Reload is [app.App.Reload], of which the service manager is told.
func (s *Server) Reload(load func() (*config.Config, error)) {
	s.manager.reloading()
	defer s.manager.ready()
	s.App.Reload(load)
}

// close stops the app's events before the notices, which then still have the store.
func (s *Server) close() error {
	s.App.Stop()
	s.proxy.Close()
	ctx, cancel := context.WithTimeout(context.Background(), noticeGrace)
	defer cancel()
	s.notifier.Close(ctx)
	return errors.Join(s.processor.Close(), s.api.Close(), s.dashboard.Close(), s.App.Close())
}
