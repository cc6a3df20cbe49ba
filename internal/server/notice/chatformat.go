package notice

import (
	"encoding/json"
	"mime"
	"net/http"
	"regexp"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// This file turns a message into each service's request. Whatever the message's text is,
// the result mentions nobody, has no link and no markup, and fits the service's size limit.

// A post is the body of a request, and the headers that go with it.
type post struct {
	header http.Header
	body   []byte
}

var chatFormats = map[config.ChatService]func(message) post{
	config.Slack: slackPost, config.Mattermost: mattermostPost, config.Discord: discordPost, config.Ntfy: ntfyPost,
}

// These are in bytes. With a title and a code block's marks, a text stays under Discord's 2,000
// characters, the 4,000 at which Slack and Mattermost may split a message and so its code
// block, and the 4,096 bytes from which ntfy makes it an attachment.
const (
	maxTitle       = 200
	maxLine        = 500 // so that a long name does not push out the lines after it
	maxDiscordText = 1750
	maxText        = 3750
)

// Slack reads <!channel> and <URL|label> even in a code block, unless they are entities.
var slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackPost(m message) post {
	return jsonPost(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: m.defused().escaped(slackEntities).cut(maxText).inCodeBlock("*")})
}

// Mattermost rewrites <!channel> and <URL|label> as well, but shows entities in a code block as they are.
var mattermostBrackets = strings.NewReplacer("<", `\x3c`, ">", `\x3e`)

func mattermostPost(m message) post {
	return jsonPost(map[string]string{"text": m.defused().escaped(mattermostBrackets).cut(maxText).inCodeBlock("**")})
}

func discordPost(m message) post {
	const suppressEmbeds = 1 << 2
	p := jsonPost(struct {
		Content         string              `json:"content"`
		AllowedMentions map[string][]string `json:"allowed_mentions"`
		Flags           int                 `json:"flags"`
	}{m.defused().cut(maxDiscordText).inCodeBlock("**"), map[string][]string{"parse": {}}, suppressEmbeds})
	p.header.Set("User-Agent", "DiscordBot (https://github.com/slowdoor/slowdoor, 1)") // the form that Discord asks for
	return p
}

// ntfyPost uses ntfy's headers and not its JSON, which has to go to the server's root. So the
// topic's URL works as it is, also under a path or with ?auth=, and custom headers can add tags.
func ntfyPost(m message) post {
	m = m.defused().cut(maxText)
	return post{http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "X-Markdown": {"no"},
		"X-Title": {mime.BEncoding.Encode("utf-8", m.title)},
	}, []byte(m.text)}
}

func jsonPost[T any](value T) post {
	body, _ := json.Marshal(value) // it has only strings, numbers and booleans
	return post{http.Header{"Content-Type": {"application/json"}}, body}
}

var (
	// A backtick could end the code block. The escape is Go's, as in the rest of a quoted name.
	mentionsAndLinks = strings.NewReplacer("`", `\x60`, "@", "[@]", "://", "[:]//")
	dotInHost        = regexp.MustCompile(`\.(\pL)`)
)

// defused breaks up mentions and links, so that mara@example.org becomes mara[@]example[.]org.
// No switch does that everywhere: Slack and ntfy's apps link a bare host even in plain text.
func (m message) defused() message {
	defuse := func(text string) string {
		return dotInHost.ReplaceAllString(mentionsAndLinks.Replace(strings.ToValidUTF8(text, "\uFFFD")), "[.]$1")
	}
	return message{defuse(m.title), defuse(m.text)}
}

func (m message) escaped(escapes *strings.Replacer) message {
	return message{escapes.Replace(m.title), escapes.Replace(m.text)}
}

// cut shortens the title, each line, and then the whole text to a number of bytes.
func (m message) cut(size int) message {
	lines := strings.Split(strings.TrimSpace(m.text), "\n")
	for i, line := range lines {
		lines[i] = shorten(line, maxLine)
	}
	return message{shorten(m.title, maxTitle), shorten(strings.Join(lines, "\n"), size)}
}

func shorten(text string, size int) string {
	const mark = "…"
	if len(text) <= size {
		return text
	}
	return ident.Clip(text, size-len(mark)) + mark
}

// inCodeBlock takes the service's mark for bold text. In a code block no service applies
// markup, and Mattermost does not look for the words that notify its users.
func (m message) inCodeBlock(bold string) string {
	return bold + m.title + bold + "\n```\n" + m.text + "\n```"
}
