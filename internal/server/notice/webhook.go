package notice

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/outside"
	"github.com/slowdoor/slowdoor/internal/web"
)

const sendTimeout = 15 * time.Second

// A Webhook is an endpoint that takes Standard Webhooks.
type Webhook struct {
	url     string
	signers []*standardwebhooks.Webhook
	service *outside.Service
	gone    atomic.Bool
}

// NewWebhook returns an endpoint. Its secrets are separated by commas, and all sign.
func NewWebhook(url, secrets string) (*Webhook, error) {
	w := &Webhook{url: url, service: outside.New(sendTimeout)}
	for secret := range strings.SplitSeq(secrets, ",") {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
		if err != nil || len(key) < 24 || len(key) > 64 {
			return nil, errors.New("is not whsec_ and the base64 of 24 to 64 bytes")
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, err
		}
		w.signers = append(w.signers, signer)
	}
	return w, nil
}

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type data struct {
	Guard       string             `json:"guard"`
	Realm       string             `json:"realm,omitempty"`
	User        string             `json:"user,omitempty"`
	IP          netip.Addr         `json:"ip,omitzero"`
	Rule        string             `json:"rule,omitempty"`
	WaitSeconds int64              `json:"wait_seconds,omitempty"`
	Count       int                `json:"count,omitempty"`
	Signal      slowdoor.EventKind `json:"signal,omitempty"`
	Source      string             `json:"source,omitempty"`
	Evidence    string             `json:"evidence,omitempty"`
	UnlockURL   string             `json:"unlock_url,omitempty"`
}

func typeOf(e *slowdoor.Event) string {
	if e.Kind == slowdoor.EventSignalEnded {
		return "signal.ended"
	}
	return map[topic]string{lock: "login.locked", signal: "signal.started", newDevice: "login.new_device"}[topicOf(e)]
}

func wantsWebhook(s *Settings, _ *slowdoor.Event) bool {
	return s.Webhook != nil && !s.Webhook.gone.Load()
}

func (n *Notifier) prepareWebhook(ctx context.Context, s *Settings, e *slowdoor.Event) ([]delivery, error) {
	if ok, err := n.passes(ctx, e, "", n.hooks); !ok {
		return nil, err
	}
	p := payload{typeOf(e), e.Time.UTC(), data{
		Guard: e.Guard, Realm: e.Realm, User: e.User, IP: e.IP, Rule: e.Rule, WaitSeconds: web.Seconds(e.Wait),
		Count: e.Count, Signal: e.Signal, Source: e.Source, Evidence: e.Evidence,
	}}
	if topicOf(e) == lock && concernsUser(e) {
		p.Data.UnlockURL = s.UnlockURL(ctx, e.Guard, slowdoor.Login{Realm: e.Realm, User: e.User})
	}
	body, err := json.Marshal(p)
	id := "msg_" + rand.Text()
	return []delivery{func(ctx context.Context) error { return s.Webhook.send(ctx, id, body) }}, err
}

func (w *Webhook) send(ctx context.Context, id string, body []byte) error {
	if w.gone.Load() {
		return nil
	}
	now := time.Now()
	var signatures []string
	for _, signer := range w.signers {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	resp, err := w.service.Do(ctx, http.MethodPost, w.url, http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}, body)
	switch {
	case resp.Status/100 == 2:
		return nil
	case err != nil:
		return err
	case resp.Status == http.StatusGone:
		w.gone.Store(true)
		return refusal{error: errors.New("the endpoint answered 410, so it gets no more until a reload"), final: true}
	}
	return refusal{error: fmt.Errorf("the endpoint answered %d", resp.Status), wait: retryAfter(resp.Header.Get("Retry-After"))}
}

// retryAfter reads seconds or a date. Anything else is no wait.
func retryAfter(value string) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(value, 10, 32)
	return time.Duration(seconds) * time.Second
}
