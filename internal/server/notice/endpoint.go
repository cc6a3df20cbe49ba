package notice

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// This file has what posts to the webhook and to chats have in common.

// withCustom returns a format's own headers, and those of the settings that it has not set.
// The settings' User-Agent does replace the format's.
func withCustom(own, custom http.Header) http.Header {
	header := http.Header{}
	maps.Copy(header, custom)
	maps.Copy(header, own)
	if agent := custom.Get("User-Agent"); agent != "" {
		header.Set("User-Agent", agent)
	}
	return header
}

// withoutSecrets takes the parts of an endpoint's URL and its headers' values out of a call's
// error. That names the host if it cannot be reached, and may quote a malformed answer.
func withoutSecrets(err error, endpoint string, header http.Header) error {
	const shortest = 4 // a shorter text is no secret, and turns up in any sentence
	var secrets []string
	if u, err := url.Parse(endpoint); err == nil {
		password, _ := u.User.Password()
		secrets = append(strings.Split(u.EscapedPath(), "/"), u.RawQuery, password, u.Hostname())
	}
	for name := range header {
		secrets = append(secrets, header.Get(name))
	}
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortest {
			pairs = append(pairs, secret, "(hidden)")
		}
	}
	return errors.New(strings.NewReplacer(pairs...).Replace(err.Error()))
}

// retryAfter reads seconds or a date, and returns at most [longestWait]. Anything else is no wait.
func retryAfter(value string) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return min(time.Until(date), longestWait)
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second))
	}
	return 0
}
