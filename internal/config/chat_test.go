package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestMistakesInAChatQuoteNoSecret(t *testing.T) {
	const url = "url: 'https://a/hunter2'"
	for yaml, want := range map[string]string{
		"slack: hooks.example/hunter2":                           "notices.slack: is not an http or https URL",
		"slack: 'https://a/%hunter2'":                            "notices.slack: is not an http or https URL",
		"slack: {https://a/hunter2}":                             "notices.slack: has something that is not a setting",
		"slack: {url: {https://a/hunter2}}":                      "notices.slack.url: must have either env or file",
		"slack: {env: 'https://a/hunter2'}":                      "notices.slack.env: is not the name of a variable",
		"slack: {env: hunter2}":                                  "notices.slack.env: names a variable that is not set",
		"slack: {env: NO_URL}":                                   "notices.slack: is not an http or https URL",
		"slack: {file: 'https://a/hunter2'}":                     "notices.slack.file: ",
		"slack: {topics: lock}":                                  "notices.slack: has no url",
		"slack:":                                                 "notices.slack: has no value",
		"slack: {" + url + ", topics: [locks]}":                  `notices.slack.topics[0]: "locks" is not a known value`,
		"slack: {" + url + ", header: {}}":                       "notices.slack.header: unknown setting",
		"slack: [" + strings.Repeat("'https://a', ", 11) + "]":   "notices.slack[10]: there are more than 10",
		"ntfy: https://hunter2.example":                          "notices.ntfy: does not end in a topic",
		"discord: https://a/hunter2/slack":                       "notices.discord: is for another format",
		"ntfy: {" + url + ", headers: {Authorization:hunter2}}":  "notices.ntfy.headers: has something that is not a header",
		"ntfy: {" + url + ", headers: {hunter2}}":                "notices.ntfy.headers: has something that is not a header",
		"ntfy: {" + url + `, headers: {A: "hunter2\r\nB: c"}}`:   "notices.ntfy.headers.A: has a line break",
		"ntfy: {" + url + ", headers: {A: hunter2, a: hunter2}}": "notices.ntfy.headers.a: is set twice",
		"webhook: {" + url + ", headers: {host: hunter2}}":       "notices.webhook.headers.host: is a header that slowdoor decides on",
	} {
		_, err := config.Load(input("notices:\n  "+yaml, "NO_URL=hunter2"))
		bad, ok := errors.AsType[*config.Error](err)
		if !ok || !strings.Contains(bad.Error(), "slowdoor.yaml:2: "+want) || bad.Hint == "" || strings.Contains(bad.Error()+bad.Hint, "hunter2") {
			t.Errorf("%s\ngot %v, want %s", yaml, err, want)
		}
	}
}

func TestSettingsThatWillNotServeNeedNoChatSecret(t *testing.T) {
	in := input("notices: {ntfy: {url: {env: UNSET}, headers: {Authorization: {file: missing}}}}")
	in.Offline = true
	if chats := load(t, in).Notices.Chats; len(chats) != 1 || chats[0].Service != config.Ntfy {
		t.Errorf("got %v", chats)
	}
}
