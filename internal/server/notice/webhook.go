package notice

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/web"
)

const sendTimeout = 15 * time.Second

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type data struct {
	Guard       string             `json:"guard"`
	Site        string             `json:"site,omitempty"`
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

func typeOf(e *notice) string {
	if e.Kind == slowdoor.EventSignalEnded {
		return "signal.ended"
	}
	return map[topic]string{lock: "login.locked", signal: "signal.started", newDevice: "login.new_device"}[e.topic]
}

func (n *Notifier) wantsWebhook(e *notice) bool {
	return e.Webhook != nil && e.Webhook != n.goneWebhook.Load()
}

func (n *Notifier) prepareWebhook(ctx context.Context, e *notice) ([]delivery, error) {
	if ok, err := n.withinThrottles(ctx, e, "", n.hooks); !ok {
		return nil, err
	}
	p := payload{typeOf(e), e.Time.UTC(), data{
		Guard: e.Guard, Site: e.siteName(), Realm: e.Realm, User: e.User, IP: e.IP, Rule: e.Rule, WaitSeconds: web.Seconds(e.Wait),
		Count: e.Count, Signal: e.Signal, Source: e.Source, Evidence: e.Evidence,
	}}
	if e.topic == lock && e.concernsUser() {
		p.Data.UnlockURL = e.unlockURL(ctx, e.TypedUser())
	}
	body, err := json.Marshal(p)
	id := "msg_" + rand.Text()
	return []delivery{func(ctx context.Context) error { return n.sendWebhook(ctx, e.Webhook, id, body) }}, err
}

func (n *Notifier) sendWebhook(ctx context.Context, w *config.Webhook, id string, body []byte) error {
	if w == n.goneWebhook.Load() {
		return nil
	}
	now := time.Now()
	var signatures []string
	for _, key := range w.Keys {
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return err
		}
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	resp, err := n.webhookCalls.Do(ctx, http.MethodPost, w.URL, withCustom(http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}, w.Header), body)
	switch {
	case resp.Status/100 == 2:
		return nil
	case err != nil:
		return withoutSecrets(err, w.URL, w.Header)
	case resp.Status == http.StatusGone:
		n.goneWebhook.Store(w)
		return deliveryError{error: errors.New("the endpoint answered 410, so it gets no more until a reload"), final: true}
	}
	return deliveryError{error: fmt.Errorf("the endpoint answered %d", resp.Status), wait: retryAfter(resp.Header.Get("Retry-After"))}
}
