// Package demo runs the real server in front of a sample app.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/server"
)

// The sample app's account for the visitor.
const (
	User     = "mara"
	Password = "open-sesame"
)

//go:embed slowdoor.yaml
var settings []byte

// Options configure the demo. An empty address is the usual one, or a free
// port if that is taken.
type Options struct {
	Listen, APIListen string
	Attack            bool // start the sample attack at once
	Log               *slog.Logger
}

// A Demo is the server and the app, with their ports open.
type Demo struct {
	*server.Server
	AdminToken   string // made up for this run
	DashboardURL string // includes the admin token

	attack      *attack
	app         *http.Server
	appListener net.Listener
}

const anyPort = "127.0.0.1:0"

// Listen opens the ports. Call [Demo.Run] next.
func Listen(opts Options) (*Demo, error) {
	for _, address := range []string{opts.Listen, opts.APIListen} {
		if _, isSocket := config.SocketPath(address); isSocket {
			return nil, &config.Error{Problem: "the demo is for a browser, which cannot open " + address, Hint: "give a host and a port, such as 127.0.0.1:8080"}
		}
	}
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(config.Input{File: "the demo's settings", YAML: settings, Flags: map[string]string{
		"upstream":   "http://" + listener.Addr().String(),
		"listen":     cmp.Or(opts.Listen, ifFree("127.0.0.1:8080")),
		"api-listen": cmp.Or(opts.APIListen, ifFree("127.0.0.1:8081")),
	}})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	sample := &sampleApp{session: rand.Text(), stepUp: cfg.StepUps[gate.DefaultGuard]}
	secrets := config.RandomSecrets()
	secrets.AdminToken = rand.Text() // short enough to print
	s, err := server.Listen(app.Options{Config: cfg, Secrets: secrets, Log: opts.Log}, sample.feed.add)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	cfg.PublicURL = &url.URL{Scheme: "http", Host: s.ProxyAddress()} // for unlock links; the port is known only now
	sample.guard = s.App.Current().Top().Guards[gate.DefaultGuard].Guard
	sample.attack = newAttack(cfg.PublicURL.JoinPath("login").String(), sample.guard)
	sample.dashboard = "http://" + s.APIAddress() + "/#token=" + secrets.AdminToken
	if opts.Attack {
		sample.attack.start()
	}
	return &Demo{
		Server: s, AdminToken: secrets.AdminToken, DashboardURL: sample.dashboard, attack: sample.attack, appListener: listener,
		app: &http.Server{Handler: sample.handler(), ReadHeaderTimeout: 10 * time.Second},
	}, nil
}

func ifFree(address string) string {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return anyPort
	}
	l.Close()
	return address
}

// Run serves until ctx ends.
func (d *Demo) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, d.attack.stop)
	appDone := make(chan error, 1)
	go func() {
		appDone <- d.app.Serve(d.appListener)
		stop()
	}()
	err := errors.Join(d.Server.Run(ctx), d.app.Close())
	if appErr := <-appDone; !errors.Is(appErr, http.ErrServerClosed) {
		return errors.Join(err, appErr)
	}
	return err
}
