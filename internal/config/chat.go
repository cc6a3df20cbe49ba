package config

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A ChatService is a format for notices that people read, and the name of its setting.
type ChatService string

// The services.
const (
	Slack      ChatService = "slack"
	Mattermost ChatService = "mattermost"
	Discord    ChatService = "discord"
	Ntfy       ChatService = "ntfy"
)

// ChatServices lists them.
var ChatServices = []ChatService{Slack, Mattermost, Discord, Ntfy}

// ChatTopics are what a chat can be told about. It gets all of them unless it chooses.
var ChatTopics = []string{"lock", "signal", "new_device"}

// maxChats bounds the destinations at one service, since each has a queue.
const maxChats = 10

// A Chat is a channel or a push topic that gets notices.
type Chat struct {
	Name    string // such as "slack", or "slack 2" for the second; it is no secret
	Service ChatService
	Topics  []string

	// Both are secrets.
	URL    string
	Header http.Header
}

// chatFields returns a setting for each service, which takes one destination or a list.
func (r *reader) chatFields(chats *[]*Chat) fields {
	known := fields{}
	for _, service := range ChatServices {
		known[string(service)] = func(n *node) {
			if n.kind == list && len(n.items) > maxChats {
				r.fail(n.items[maxChats], "remove some, or pass notices on from the webhook", "there are more than %d destinations at one service", maxChats)
				return
			}
			for i, c := range each(r, func(n *node) *Chat { return r.chat(n, service) })(n) {
				if i > 0 {
					c.Name += fmt.Sprint(" ", i+1)
				}
				*chats = append(*chats, c)
			}
		}
	}
	return known
}

var endsInTopic = regexp.MustCompile(`/[-_A-Za-z0-9]{1,64}$`)

func (r *reader) chat(n *node, service ChatService) *Chat {
	c := &Chat{Name: string(service), Service: service, Topics: slices.Clone(ChatTopics)}
	var u *url.URL
	u, c.Header = r.endpoint(n, fields{"topics": into(&c.Topics, each(r, r.oneOf(ChatTopics...)))})
	switch {
	case service == Ntfy && !endsInTopic.MatchString(u.Path):
		r.fail(n.nearest("url"), "write such as https://ntfy.sh/TOPIC, with up to 64 letters, digits, - and _", "does not end in a topic")
	case service == Discord && (strings.HasSuffix(u.Path, "/slack") || strings.HasSuffix(u.Path, "/github")):
		r.fail(n.nearest("url"), "use the webhook's URL as Discord shows it, without /slack or /github", "is for another format than Discord's own")
	}
	c.URL = u.String()
	return c
}
