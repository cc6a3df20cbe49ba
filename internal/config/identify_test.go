package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestABadIdentifySaysWhereAndWhatToDo(t *testing.T) {
	const (
		basic = "logins: [{match: '* /', user: basic, verify: {get: /me}, identify: %s}]"
		one   = "{get: /me, account: json:name}"
	)
	for setting, want := range map[string]string{
		"identify: on":                                            "does not say what to ask",
		"identify: {account: json:name}":                          "needs a path to get",
		"identify: {get: 'http://a/me', account: json:name}":      "needs a path to get",
		"identify: {get: /me, id: json:id}":                       "has no account",
		"identify: {get: /me, account: name}":                     "does not start with json",
		"identify: {get: /me, account: {json: name}}":             "is not a place",
		"identify: {get: /me, account: 'html:a[['}":               "is not a CSS selector",
		"identify: {get: /me, account: json:a, email: json:b}":    "counts only if it is verified",
		"identify: {get: /me, account: json:a, verified: always}": "has no address",
		"identify: [" + one + ", {get: /more}]":                   "reads nothing",
		"identify: [" + strings.Repeat(one+",", 4) + "]":          "too many",
		fmt.Sprintf(basic, one):                                   "no effect beside verify",
	} {
		_, err := config.Load(config.Input{File: "f.yaml", YAML: []byte("upstream: http://a\n" + setting)})
		if e, ok := errors.AsType[*config.Error](err); !ok || e.Where != "f.yaml:2" || e.Hint == "" || !strings.Contains(e.Problem, want) {
			t.Errorf("%s: got %#v, want %q", setting, err, want)
		}
	}
}

func TestWhatIdentifyTurnsOn(t *testing.T) {
	const mail = "\nnotices: {mail: {server: smtp://localhost, from: a@example.org}}\npublic_url: http://a\nupstream: http://a"
	for setting, want := range map[string]string{
		"app: gitea":                     "confirm waves, links true, 2 questions, 0 warnings",
		"app: gitea\nidentify: off":      "confirm off, links false, 0 questions, 0 warnings",
		"app: wordpress":                 "confirm off, links false, 1 questions, 0 warnings",
		"app: wordpress\nconfirm: waves": "confirm waves, links false, 1 questions, 1 warnings",
		"app: django\nsites: {b: {hosts: b, upstream: 'http://b', app: gitea}}":                 "confirm off, links false, 0 questions, 1 warnings",
		"app: django\nsites: {b: {hosts: b, upstream: 'http://b', app: gitea, users: default}}": "confirm waves, links true, 0 questions, 1 warnings",
		"app: wordpress\nidentify: {email: 'html:#email @value', verified: always}":             "confirm waves, links true, 1 questions, 0 warnings",
	} {
		cfg, err := config.Load(config.Input{YAML: []byte(setting + mail)})
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("confirm %s, links %t, %d questions, %d warnings", cfg.Guards["login"].Confirm, cfg.MailsLinks, len(cfg.Logins[0].Identify), len(cfg.Warnings))
		if got != want {
			t.Errorf("%s: got %s, want %s; the warnings are %q", setting, got, want, cfg.Warnings)
		}
	}
}
