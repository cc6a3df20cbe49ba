package notice

import (
	"mime"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestALongNameLeavesRoomForWhatFollows(t *testing.T) {
	long := strings.Repeat(`\x00`, 256)
	got := decodePost(discordPost(message{strings.Repeat("t", 999), "Realm: " + long + "\nUser: " + long + "\nFrom: 192.0.2.7\n"})).Content
	if !strings.HasSuffix(got, "…\nFrom: 192.0.2.7\n```") || len(got) > 2000 {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func TestNtfysTitleIsAValidHeader(t *testing.T) {
	sent := ntfyPost(message{title: "Übersicht", text: "a"}).header.Get("X-Title")
	if got, err := new(mime.WordDecoder).DecodeHeader(sent); got != "Übersicht" || len(sent) != utf8.RuneCountInString(sent) {
		t.Errorf("%q reads as %q, %v", sent, got, err)
	}
}
