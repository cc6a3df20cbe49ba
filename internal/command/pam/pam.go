// Package pam is the command that pam_exec runs for each step of a login.
package pam

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// How long a server that has stopped answering can hold a login up. The first step waits
// far longer than a busy server takes, or a flood would get guesses past it.
const (
	beginTimeout  = api.PAMMaxWait + 7*time.Second
	reportTimeout = 2 * time.Second
)

// FillIn adds to a question the login that PAM describes in the environment. It returns
// false if there is nothing to ask.
func FillIn(question *api.PAMRequest, getenv func(string) string) bool {
	question.User = getenv("PAM_USER")
	host := getenv("PAM_RHOST")
	// With UseDNS, sshd gives a host's name, which the client may have chosen.
	peer, _, _ := strings.Cut(getenv("SSH_CONNECTION"), " ")
	for _, text := range []string{host, peer} {
		if ip, err := clientip.Parse(text); err == nil && question.IP == "" {
			question.IP = ip.String()
		}
	}
	own, _ := os.Hostname() // without it, only localhost is local
	isLocal := host == "" || question.IP == "" && (host == "localhost" || host == own)
	if question.Step == api.PAMSession {
		return !isLocal && question.IP != "" && question.User != "" && getenv("PAM_TYPE") != "close_session"
	}
	return !isLocal
}

// A Server answers the questions.
type Server interface {
	PAM(context.Context, api.PAMRequest) (api.Decision, error)
}

// Ask reports whether the login may go on.
func Ask(ctx context.Context, server Server, question api.PAMRequest) (allowed bool, _ error) {
	timeout := reportTimeout
	if question.Step == api.PAMBegin {
		timeout = beginTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	decision, err := server.PAM(ctx, question)
	return decision.Allowed, err
}
