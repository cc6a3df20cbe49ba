package config

import (
	"slices"
	"strings"
	"testing"
)

func TestReadingOwners(t *testing.T) {
	want := []Owner{{"Mara K", "mara@example.org"}}
	for _, text := range []string{
		"Mara K,mara@example.org", "\ufeffName;E-Mail\r\n;;\r\n\"Mara K\";\"mara@example.org\";\r\n", "# users\n\nMara K\t mara@example.org\n", "Mara K|mara@example.org",
	} {
		owners, err := readOwners(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := owners.Alike("MARAK"); !slices.Equal(got, want) {
			t.Errorf("%q gives %v", text, got)
		}
	}
	for text, want := range map[string]string{"a,a@b\nc,d": "line 2", "id,name,mail\n1,a,a@b": "line 2", "": "no line"} {
		if _, err := readOwners(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
