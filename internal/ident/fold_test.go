package ident_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/slowdoor/slowdoor/internal/ident"
)

func TestName(t *testing.T) {
	for want, spellings := range map[string][]string{
		"mara": {
			"MARA", " mara\t", "ma ra", "ｍara", "mára", "ma\u0301ra", "ma\u200dra", "ma\u00adra", "mara\x00", "mara\xff",
			"𝐦ara", "ma\u3164ra", "ma\u00a0ra", "\ufeffmara", "mara\ufe0f", "ⓜara", "mara\u2800",
		},
		"strasse": {"Straße", "STRAẞE", "ſtrasse"},
		"kim":     {"\u212aim", "kİm", "kım"},
		"οδοσ":    {"ΟΔΟΣ", "οδός"},
		"a.b-c@d": {"A.B-C@D"},
	} {
		for _, s := range spellings {
			if got := ident.Fold(s); got != want {
				t.Errorf("Name(%q) = %q, want %q", s, got, want)
			}
		}
	}
}

func TestNoChangeOfCaseGivesANewName(t *testing.T) {
	for r := range rune(0x1f000) {
		if !unicode.IsLetter(r) || unicode.SimpleFold(r) == r && unicode.ToUpper(r) == r && unicode.ToLower(r) == r {
			continue
		}
		s := string(r)
		if name := ident.Fold(s); name != ident.Fold(strings.ToUpper(s)) || name != ident.Fold(strings.ToLower(s)) {
			t.Errorf("%U folds differently in another case", r)
		}
	}
}

func TestASCIICaseKeepsOtherBytes(t *testing.T) {
	if got := ident.LowerASCII("MÁRA\xff\u212a"); got != "mÁra\xff\u212a" {
		t.Errorf("got %q", got)
	}
}
