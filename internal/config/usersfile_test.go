package config

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestReadingOwners(t *testing.T) {
	want := []Owner{{"Mara K", "mara@example.org"}}
	for _, text := range []string{
		"Mara K,mara@example.org",
		"Mara K|mara@example.org",
		"Mara K mara@example.org",
		"Mara K: mara@example.org",
		"Mara K = mara@example.org",
		"# name, email\nMara K mara@example.org",
		"# email,user\nmara@example.org,Mara K",
		"Benutzername;Name;E-Mail\nMara K;Kowalski;mara@example.org",
		"account,user,email\nacme,Mara K,mara@example.org",
		"# users\n\nMara K\t mara@example.org",
		"user email\nMara K mara@example.org",
		"Name;E-Mail\n;;\n\"Mara K\";\"mara@example.org\";",
		"Benutzer;E-Mail\nMara K;mara@example.org",
		"email,name,team\nmara@example.org,Mara K,\"Sales,\nNorth\"",
		"Our users;;;\n\nID;Name;USERNAME;E-mail address\n7;Mara Kowalski;Mara K;mara@example.org",
		"#TYPE Selected.User\n\"SamAccountName\",\"Mail\"\n\"Mara K\",\"Mara <mara@example.org>\"",
	} {
		windows := strings.ReplaceAll(text+"\n\n", "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{text, "\ufeff" + windows, utf16} {
			owners, _, err := readOwners(strings.NewReader(saved))
			if got := owners.Alike("MARAK"); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q gives %v, %v", saved, got, err)
			}
		}
	}
}

func TestAUserWithNoAddressGetsAWarning(t *testing.T) {
	owners, warnings, err := readOwners(strings.NewReader("user,email\nmara,mara@example.org\nkofi,\n"))
	if err != nil || len(owners.Alike("kofi")) > 0 || !slices.Equal(warnings, []string{"users with no e-mail address are left out: 1, from line 3 on"}) {
		t.Errorf("got %v, %q, %v", owners, warnings, err)
	}
}

func TestADoubtfulUsersFileGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"userPrincipalName,mail\nmara@corp.example,\nkofi@corp.example,kofi@example.org": "left out: 1, from line 2",
		"user,email\nmara,NULL\nkofi,kofi@example.org":                                   "left out: 1, from line 2",
		"role,email\nadmin,mara@example.org":                                             "the first column is taken for the names",
		"mara,mara@example.org\nmara,Mara@example.org\nmara,kofi@example.org":            "another e-mail address: 1, from line 3",
	} {
		if _, warnings, err := readOwners(strings.NewReader(text)); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%q gives %q, %v", text, warnings, err)
		}
	}
}

func TestAUsersFilesErrorsQuoteNoCell(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "no line",
		"uid,name,email\n7,secret,a@b":       "line 1 has several headings",
		"user,email,email\nsecret,a@b,c@d":   "line 1 has several headings",
		"user,boss,email\na,secret,c@d,a@b":  "line 2 has more cells than there are headings",
		"a,a@b\nc,secret":                    "line 2 is not a name and then",
		"a,secret,a@b":                       "line 1 is not a name and then",
		"user,email\na,secret":               "line 2 does not have a name in column 1",
		"email,team,key\na@b,sales,secret":   "line 1 has a heading for the e-mail address, but none such as user",
		"user,email\n\"secret,a@b\nc,c@d\n":  "a quote that opens in line 2",
		"user,email\nJos\xe9 secret,a@b.org": "line 2 is not in UTF-8",
	} {
		if _, _, err := readOwners(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
