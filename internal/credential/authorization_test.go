package credential_test

import (
	"net/http"
	"testing"

	"github.com/slowdoor/slowdoor/internal/credential"
)

func checkAuthorization(lines ...string) *credential.Error {
	return credential.NewRequest(&http.Request{Header: http.Header{"Authorization": lines}}).CheckAuthorization()
}

func TestOrdinaryAuthorizationHeadersPass(t *testing.T) {
	for _, value := range []string{
		"", "Basic bWFyYTp4", "basic bWFyYTp4eA==", "Bearer basic_abc", "token aBaSiCz", "Bearer 1|abc", "a-key-with-no-scheme",
		"Negotiate YIIbasic+/==", "ApiKey id:key",
		`Digest username="mara", realm="a \"b\", c", nc=00000001,qop=auth`,
		`Signature keyId="a",headers="(request-target) date",signature="YQ=="`,
		"AWS4-HMAC-SHA256 Credential=AK/20260303/eu/s3/aws4_request, SignedHeaders=host;range, Signature=fe5f",
	} {
		if err := checkAuthorization(value); err != nil {
			t.Errorf("%q: %v", value, err)
		}
	}
}

func TestDisguisedBasicIsRejected(t *testing.T) {
	for _, lines := range [][]string{
		{"\u00a0Basic bWFyYTp4"}, {"\u2003Basic bWFyYTp4"}, {"\xa0Basic bWFyYTp4"}, {"\vBasic bWFyYTp4"},
		{"Basic\u00a0bWFyYTp4"}, {"Basic\tbWFyYTp4"}, {"Basic bWFyYTp4\u0085"}, {"Ba\u017fic bWFyYTp4"},
		{"BasicbWFyYTp4"}, {"xBasic bWFyYTp4"}, {`"Basic" bWFyYTp4`}, {"Basic,bWFyYTp4"}, {"Basic: bWFyYTp4"},
		{"Bearer Basic bWFyYTp4"}, {"Bearer a,Basic bWFyYTp4"}, {"Bearer a, Basic =bWFyYTp4"}, {`Digest a="Basic bWFyYTp4"`},
		{"Bearer a", "Basic bWFyYTp4"}, {"", "Basic bWFyYTp4"},
	} {
		if err := checkAuthorization(lines...); err == nil || err.Status != http.StatusBadRequest {
			t.Errorf("%q: got %v, want a 400", lines, err)
		}
	}
}
