package proxy

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAnAnswerToAnUnreadUploadIsNotLost(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.0 401 Unauthorized\r\nContent-Length: 7\r\n\r\nLog in.")
	}))
	defer app.Close()

	to := load(t, "upstream: "+app.URL).Upstreams()[0]
	client, upload := http.Client{Transport: newTransport(to, nil)}, make([]byte, 16<<20)
	for range 100 {
		resp, err := client.Post(app.URL, "text/calendar", bytes.NewReader(upload))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); resp.StatusCode != http.StatusUnauthorized || string(body) != "Log in." {
			t.Fatalf("got %d %q, %v", resp.StatusCode, body, err)
		}
	}
}
