package netlist_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

func TestTheUsualForms(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("203.0.113.0/24\r\n")
	for _, text := range []string{
		"203.0.113.0/24",
		"\ufeff# 192.0.2.1 is fine\r\n\r\n  203.0.113.77/24  # a remark\r\n",
		"; Spamhaus DROP List\n; Last-Modified: Mon, 1 Jan 2030 10:00:00 GMT\n203.0.113.0/24 ; SBL1 192.0.2.1\n",
		`{"cidr":"203.0.113.0/24","sblid":"SBL1"}` + "\n" + `{"type":"metadata","records":1}`,
		"Address;Reports;Seen\n;;\n203.0.113.9;12;2030-01-01 10:00:00\n",
		"203.0.113.9\t7\n",
		"203.0.113.9,seen by,192.0.2.1\n",
		"deny 203.0.113.0/24;\n",
		"203.0.113.5 - 203.0.113.20\n",
		"198.51.100.1, 203.0.113.9\n",
		"::ffff:203.0.113.0/120\n",
		utf16,
	} {
		var list netlist.List
		err := list.Read(strings.NewReader(text))
		if err != nil || !list.Contains(netip.MustParseAddr("::ffff:203.0.113.9")) || list.Contains(netip.MustParseAddr("192.0.2.1")) {
			t.Errorf("%q: %v, with %d networks", text, err, list.Len())
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"203.0.113.0/24\n203.0.113.256\n":        `line 2: "203.0.113.256" is not`,
		"203.0.113.*\n":                          `line 1: "203.0.113.*" is not`,
		"\n2001:db8::/129\n":                     `line 2: "2001:db8::/129" is not`,
		"<html>\n<title>Not found</title>\n":     "line 2 has no address",
		"10.1.0.0 255.255.0.0":                   "line 1: two addresses",
		"Rate limit exceeded":                    "no address",
		"192.0.2.1\n" + strings.Repeat("1", 1e5): "line 2 is longer than 64 KiB",
	} {
		if err := new(netlist.List).Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func manyNetworks() string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	for range 500_000 {
		fmt.Fprintf(&text, "%d.%d.%d.%d/%d\n", 30+random.IntN(150), random.IntN(256), random.IntN(256), random.IntN(256), 24+random.IntN(9))
	}
	return text.String()
}

func BenchmarkLoad(b *testing.B) {
	text := manyNetworks()
	for b.Loop() {
		if err := new(netlist.List).Read(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecision(b *testing.B) {
	var list netlist.List
	if err := list.Read(strings.NewReader(manyNetworks())); err != nil {
		b.Fatal(err)
	}
	for name, listed := range map[string]func(netip.Addr) bool{"no list": nil, "500,000 networks": list.Contains} {
		b.Run(name, func(b *testing.B) {
			guard, _ := slowdoor.New(slowdoor.Config{Allow: listed})
			defer guard.Close()
			for b.Loop() {
				n := rand.Uint32()
				login := slowdoor.Login{User: "mara", IP: netip.AddrFrom4([4]byte{30 + byte(n>>24)%150, byte(n >> 16), byte(n >> 8), byte(n)})}
				if _, err := guard.Check(b.Context(), login); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
