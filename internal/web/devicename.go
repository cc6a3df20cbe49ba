package web

import (
	"net/http"
	"regexp"
	"strings"
)

// A mark is a piece of a User-Agent, and what it stands for.
type mark struct{ text, name string }

// Browsers and systems claim to be each other, so those that are claimed come last.
var (
	browsers = []mark{
		{"Edg/", "Edge"}, {"EdgA/", "Edge"}, {"EdgiOS/", "Edge"}, {"OPR/", "Opera"}, {"SamsungBrowser/", "Samsung Internet"},
		{"Firefox/", "Firefox"}, {"FxiOS/", "Firefox"}, {"Chrome/", "Chrome"}, {"CriOS/", "Chrome"}, {"Safari/", "Safari"},
	}
	systems = []mark{
		{"iPhone", "iPhone"}, {"iPad", "iPad"}, {"Android", "Android"}, {"Windows", "Windows"},
		{"CrOS", "ChromeOS"}, {"Macintosh", "macOS"}, {"Linux", "Linux"},
	}
	program = regexp.MustCompile(`^[A-Za-z][\w.-]{0,23}`)
)

// DeviceName returns a few words for a request's client, such as "Firefox on Windows" or
// "curl", or "". It is the client's own claim, and only helps a person to tell devices apart.
func DeviceName(r *http.Request) string {
	agent := r.UserAgent()
	name, system := firstMark(agent, browsers), firstMark(agent, systems)
	if own := program.FindString(agent); name == "" && own != "Mozilla" {
		name = own
	}
	if name == "" || system == "" {
		return name + system
	}
	return name + " on " + system
}

func firstMark(agent string, marks []mark) string {
	for _, m := range marks {
		if strings.Contains(agent, m.text) {
			return m.name
		}
	}
	return ""
}
