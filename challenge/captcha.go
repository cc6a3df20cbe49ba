package challenge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/outside"
	"github.com/slowdoor/slowdoor/internal/web"
)

// CAPTCHAConfig configures [NewCAPTCHA]. The first three are required.
type CAPTCHAConfig struct {
	Provider        string // turnstile, hcaptcha, or recaptcha (version 2)
	SiteKey, Secret string

	// Hostname, if set, is the only site on which a widget may have been solved.
	// hCaptcha takes the browser's word for it, and may leave it out.
	Hostname string

	// VerifyURL replaces the provider's own siteverify.
	VerifyURL string

	// Timeout is how long a login waits for the provider. The default is 3 seconds.
	Timeout time.Duration
}

// NewCAPTCHA returns a challenger that asks a provider about each answer, or a
// *[slowdoor.ConfigError].
func NewCAPTCHA(cfg CAPTCHAConfig) (slowdoor.Challenger, error) {
	provider, known := web.CAPTCHAs[cfg.Provider]
	switch {
	case !known:
		return nil, &slowdoor.ConfigError{Setting: "provider", Problem: fmt.Sprintf("%q is not a provider", cfg.Provider), Hint: "use turnstile, hcaptcha or recaptcha"}
	case cfg.SiteKey == "" || cfg.Secret == "":
		return nil, &slowdoor.ConfigError{Setting: "site_key", Problem: "the site key or the secret is missing", Hint: "get both from the provider"}
	}
	cfg.VerifyURL = cmp.Or(cfg.VerifyURL, provider.VerifyURL)
	return &siteverify{cfg, outside.New(cmp.Or(cfg.Timeout, 3*time.Second))}, nil
}

type siteverify struct {
	cfg     CAPTCHAConfig
	service *outside.Service
}

func (s *siteverify) Describe() slowdoor.Challenge {
	return slowdoor.Challenge{Provider: s.cfg.Provider, SiteKey: s.cfg.SiteKey}
}

const maxAnswer = 16 << 10

// badAnswerCodes are the error codes for a bad answer. Any other is a fault of
// the settings or the provider, even beside a success: over its quota,
// reCAPTCHA passes every answer and adds a code.
var badAnswerCodes = []string{
	"missing-input-response", "invalid-input-response", "timeout-or-duplicate",
	"expired-input-response", "already-seen-response", "invalid-or-already-seen-response",
}

func (s *siteverify) Verify(ctx context.Context, answer slowdoor.ChallengeAnswer) (bool, error) {
	if answer.Text == "" || len(answer.Text) > maxAnswer {
		return false, nil
	}
	form := url.Values{"secret": {s.cfg.Secret}, "response": {answer.Text}}
	if answer.IP.IsValid() {
		form.Set("remoteip", answer.IP.String())
	}
	if s.cfg.Provider == "hcaptcha" {
		form.Set("sitekey", s.cfg.SiteKey) // one secret serves all of an account's sites
	}
	resp, err := s.service.Do(ctx, http.MethodPost, s.cfg.VerifyURL, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()))
	if err != nil {
		return false, fmt.Errorf("asking %s: %w", s.cfg.Provider, err)
	}

	var result struct {
		Success  *bool    `json:"success"`
		Hostname string   `json:"hostname"`
		Codes    []string `json:"error-codes"`
	}
	switch {
	case json.Unmarshal(resp.Body, &result) != nil || result.Success == nil || resp.Status >= http.StatusInternalServerError:
		return false, fmt.Errorf("%s answered %d, with no verdict", s.cfg.Provider, resp.Status)
	case slices.ContainsFunc(result.Codes, func(code string) bool { return !slices.Contains(badAnswerCodes, code) }):
		return false, errors.New(s.cfg.Provider + " reports " + strings.Join(result.Codes, ", "))
	}
	return *result.Success && s.isOurs(result.Hostname), nil
}

func (s *siteverify) isOurs(hostname string) bool {
	withheld := s.cfg.Provider == "hcaptcha" && hostname == "not-provided" // as it may be under heavy traffic
	return s.cfg.Hostname == "" || withheld || strings.EqualFold(hostname, s.cfg.Hostname)
}
