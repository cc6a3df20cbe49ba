package ident

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWhatLooksSecret(t *testing.T) {
	for _, text := range []string{
		"Plum-Tractor-91!", "P@ssw0rd", "Summer2031", "tractor!", "pa$$word", "Zürich2024", "maraPlum-Tractor-91", "mara\tPlum91x",
		"key:Qw7Lm2xP", "Bearer 0f3a9c2d17be4a6c", "glpat-x1y2z3a4b5c6d7e8f9g0", "3f2504e0-4f89-41d3-9a0c-0305e82c3301",
		"xKfjQpLmZrTbWcNvHs", strings.Repeat("ab", 16), "0f3a9c2d17be4a6c@example.org",
	} {
		if !LooksSecret(text) {
			t.Errorf("%q is taken for an ordinary name", text)
		}
	}
	for _, text := range []string{
		"", "mara", "Mara", "MARA2", "mara85", "o'brien", "José García", "李小龙李小龙", "mara+shop@example.org", "John.Smith2@Example.org",
		`CORP\mara2`, "auth0|123456", "cn=mara,dc=example", "christopher.robin.1985", "JohnRonaldReuelTolkien", "ma\u200bra\u00ad", "ⓜⓐⓡⓐ",
		"192.0.2.7", "2001:db8:1:2::/64", "tenant:acme", `"acme"mara`, "GET /api/v1/orgs/12/repos/34", "web-01-eu-02-prod-03", "12345678901234567890",
	} {
		if LooksSecret(text) {
			t.Errorf("%q is taken for a secret", text)
		}
	}
}

func TestRandomTokensLookSecret(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 1000 {
		b := make([]byte, 24)
		_, _ = random.Read(b)
		uuid := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
		for _, token := range []string{hex.EncodeToString(b[:16]), base64.StdEncoding.EncodeToString(b), base64.RawURLEncoding.EncodeToString(b), uuid} {
			if !LooksSecret(token) {
				t.Errorf("%q is taken for an ordinary name", token)
			}
		}
	}
}
