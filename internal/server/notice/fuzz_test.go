package notice

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/config"
)

var (
	bareLink    = regexp.MustCompile(`\w://|\w\.\pL{2}`)
	bareMention = regexp.MustCompile(`@\w`)
	slackMarkup = regexp.MustCompile(`<.*>`) // <!channel>, <@U1> and <URL|label>
)

// faultsAt says, by each service's rules, what a post would do other than show its text.
var faultsAt = map[config.ChatService]func(p post) map[string]bool{
	config.Slack: func(p post) map[string]bool {
		body := decodePost(p)
		return map[string]bool{
			"has markup that Slack reads in code too": slackMarkup.MatchString(body.Text),
			"is parsed automatically":                 bareMention.MatchString(body.Text) || bareLink.MatchString(body.Text),
			"leaves the code block":                   outsideCode(body.Text) != "*A title*\n",
			"unfurls":                                 string(body.UnfurlLinks) != "false" || string(body.UnfurlMedia) != "false",
			"is split":                                utf8.RuneCountInString(body.Text) > 4000,
		}
	},
	config.Mattermost: func(p post) map[string]bool {
		body := decodePost(p)
		return map[string]bool{
			"is rewritten":                        slackMarkup.MatchString(body.Text),
			"has words outside code, which count": outsideCode(body.Text) != "**A title**\n",
			"is split":                            utf8.RuneCountInString(body.Text) > 4000,
		}
	},
	config.Discord: func(p post) map[string]bool {
		body := decodePost(p)
		return map[string]bool{
			"allows mentions":       string(body.AllowedMentions) != `{"parse":[]}`,
			"has embeds":            body.Flags&4 == 0,
			"leaves the code block": outsideCode(body.Content) != "**A title**\n",
			"is refused":            utf8.RuneCountInString(body.Content) > 2000,
		}
	},
	config.Ntfy: func(p post) map[string]bool {
		return map[string]bool{
			"becomes an attachment": len(p.body) >= 4096 || !utf8.Valid(p.body),
			"is Markdown":           p.header.Get("X-Markdown") != "no",
			"is linked by the apps": bareLink.Match(p.body),
		}
	},
}

type postBody struct {
	Text, Content   string
	Flags           int
	UnfurlLinks     json.RawMessage `json:"unfurl_links"`
	UnfurlMedia     json.RawMessage `json:"unfurl_media"`
	AllowedMentions json.RawMessage `json:"allowed_mentions"`
}

func decodePost(p post) (body postBody) {
	if err := json.Unmarshal(p.body, &body); err != nil {
		panic(err)
	}
	return body
}

// outsideCode returns the text around a code block, or all of it unless there is exactly one.
func outsideCode(text string) string {
	parts := strings.Split(text, "```")
	if len(parts) != 3 || strings.Count(text, "`") != 6 {
		return text
	}
	return parts[0] + parts[2]
}

func FuzzAChatMessageIsOnlyText(f *testing.F) {
	for _, text := range []string{
		"<!channel> @everyone", "@all @here <@U123> <@&42> <!subteam^S1>", "```\n@channel\n```", "`` ` ``", "&lt;!channel&gt;",
		"<https://evil.example|reset>", "[reset](https://evil.example)", "www.evil.example a.b.cd", "mara@example.org", "\xff\xfe",
		strings.Repeat("&", 9000), strings.Repeat("@ä.a<`\n", 2000),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, service := range config.ChatServices {
			p := chatFormats[service](message{"A title", text})
			for fault, found := range faultsAt[service](p) {
				if found {
					t.Errorf("at %s, %.200q %s", service, p.body, fault)
				}
			}
		}
	})
}
