package credential_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/slowdoor/slowdoor/internal/credential"
)

var inCall = fields("xmlrpc:1", "xmlrpc:2")

func call(method string, values ...string) string {
	return "<methodCall><methodName>" + method + "</methodName><params><param><value>" +
		strings.Join(values, "</value></param>\n<param><value>") + "</value></param></params></methodCall>"
}

func TestReadsAPlainXMLRPCCall(t *testing.T) {
	for _, body := range []string{
		call("a", "mara", "x"),
		`<?xml version="1.0" encoding="iso-8859-1"?>` + "\n" + call("a", " <string>m&#97;<![CDATA[ra]]></string> ", "<string/>"),
		call("a", "mara", "x", "<struct><member><name>b</name><value><array><data><value/></data></array></value></member></struct>"),
	} {
		if user, _, err := credential.NewRequest(post(body)).Read(inCall); user != "mara" || err != nil {
			t.Errorf("%s: got %q, %v", body, user, err)
		}
	}
}

func TestRejectsACallThatParsersCountDifferently(t *testing.T) {
	for name, body := range map[string]string{
		"a multicall":       call(" System.MultiCall ", "decoy", "x"),
		"a lone array":      call("a", "<array><data><value>mara</value><value>x</value></data></array>"),
		"a blank value":     call("a", " ", "mara", "x"),
		"nil":               call("a", "decoy", "x", "<nil/>"),
		"two values":        call("a", "decoy</value><value>mara", "x"),
		"text and a string": call("a", "ma<string>decoy</string>", "x"),
		"base64":            call("a", "<base64>bWFyYQ==</base64>", "x"),
		"a bare array":      call("a", "decoy", "x", "<array><value>mara</value></array>"),
		"a second method":   call("a", "decoy", "x", "<struct><methodName>b</methodName></struct>"),
		"a namespace":       call("a", `<x:string xmlns:x="y">decoy</x:string>`, "x"),
		"a comment":         call("a", "de<!-- -->coy", "x"),
		"an entity":         `<!DOCTYPE a [<!ENTITY m "mara">]>` + call("a", "&m;", "x"),
		"another charset":   `<?xml version="1.0" encoding="utf-7"?>` + call("a", "+AG0-ara", "x"),
		"two calls":         call("a", "decoy", "x") + call("a", "mara", "x"),
		"no end":            strings.TrimSuffix(call("a", "decoy", "x"), "</methodCall>"),
		"an end too many":   call("a", "decoy", "x") + "</a>",
		"nothing":           "",
	} {
		if _, _, err := credential.NewRequest(post(body)).Read(inCall); err == nil || err.Status != 400 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALargeCallOfUnknownLengthPassesUpToASecondMethod(t *testing.T) {
	large := call("a", "mara", "x", strings.Repeat("A", 2*credential.MaxBody))
	for body, want := range map[string]string{large: large, large + "<methodName>b": large + "<methodName"} {
		r := post("")
		r.ContentLength, r.Body = -1, io.NopCloser(iotest.OneByteReader(strings.NewReader(body)))
		request := credential.NewRequest(r)
		if user, _, err := request.Read(inCall); user != "mara" || err != nil || !request.WatchCall(func(*credential.Error) bool { return true }) {
			t.Fatalf("got %q, %v", user, err)
		}
		if passed, err := io.ReadAll(r.Body); string(passed) != want || (err == nil) != (body == want) {
			t.Errorf("%d of %d bytes passed, with %v", len(passed), len(body), err)
		}
	}
}
