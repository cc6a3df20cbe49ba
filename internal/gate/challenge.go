package gate

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// The challenge page posts to the login's own URL: the login that was refused,
// sealed so that the page does not hold the password, and the pass. The gate
// puts the login back, so the app gets what its own form sent.
const (
	replayField   = "slowdoor_login"
	passField     = "slowdoor_pass"
	replayVersion = 1
	replayLife    = 15 * time.Minute

	// maxReplayed leaves room in a login's body for base64 and the pass.
	maxReplayed = credential.MaxBody / 2
)

// replayScope keeps a page that has leaked from being a password anywhere else.
func (x *Exchange) replayScope() string {
	return ident.IPKey(x.Client.IP) + " " + x.Request.URL.Path
}

// sealLogin returns a form's request for the challenge page, or "" for any other.
func (x *Exchange) sealLogin(c *claim) string {
	r := x.Request
	if r.Method != http.MethodPost || !c.Fields.Uses(credential.Form) {
		return ""
	}
	body, err := credential.NewRequest(r).Body()
	if err != nil || len(body) > maxReplayed {
		return ""
	}
	b := binary.AppendVarint([]byte{replayVersion}, time.Now().Add(replayLife).Unix())
	b = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(b, x.replayScope()), r.Header.Get("Content-Type")), body)
	return x.gate.pageKeys.SealText(keyring.Replay, b)
}

// restoreLogin turns a challenge page's request back into its login, with the
// pass in a header. It returns false if that login can no longer be used.
func (x *Exchange) restoreLogin(request *credential.Request) (ok bool) {
	r := x.Request
	body, _ := request.Body() // reading the login reports any error
	if !bytes.HasPrefix(body, []byte(replayField+"=")) {
		return true
	}
	form, _ := url.ParseQuery(string(body)) // what is malformed does not open
	record, _ := x.gate.pageKeys.OpenText(keyring.Replay, form.Get(replayField))
	fields := wire.Open(record, replayVersion)
	expires, scope, contentType, login := fields.Int(), fields.Bytes(), fields.Bytes(), fields.Bytes()
	if fields.Close() != nil || time.Now().Unix() > expires || string(scope) != x.replayScope() {
		return false
	}
	r.Header.Set("Content-Type", string(contentType))
	r.Header.Set(web.PassHeader, form.Get(passField))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(login)), int64(len(login))
	*request = *credential.NewRequest(r)
	return true
}
