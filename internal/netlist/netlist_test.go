package netlist_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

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
		if _, err := netlist.Read(strings.NewReader(text), netlist.Allow); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecision(b *testing.B) {
	list, err := netlist.Read(strings.NewReader(manyNetworks()), netlist.Allow)
	if err != nil {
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
