// Package trust holds what a user has earned by logging in: device tokens,
// which the client keeps, and the account record, which the store keeps.
// Times are Unix milliseconds.
package trust

import (
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/slowdoor/slowdoor/internal/keyring"
)

const day = 24 * 60 * 60 * 1000

// TokenLifetime is how long a device token lasts after its last renewal.
const TokenLifetime = 180 * day

// A Token is a device token whose signature has been checked.
type Token struct {
	ID     [16]byte
	Issued int64
}

// A cookie is up to maxTokens tokens, newest first, joined by dots. A token is
// the base64url of a version byte, the id, the issue time, and a MAC of those
// and the user's hash. The guard's name is in the key of the MAC.
const (
	maxTokens    = 5
	tokenVersion = 1
	bodySize     = 1 + 16 + 8
	tokenSize    = bodySize + len(keyring.MAC{})
)

// TokenLength is the length of one token's text.
const TokenLength = (8*tokenSize + 5) / 6

var encoding = base64.RawURLEncoding.Strict()

// ReadCookie finds the user's token in a cookie's value; it is zero if there
// is none. The rest of the cookie, less anything malformed, is in others.
func ReadCookie(ring *keyring.Ring, cookie string, user [16]byte) (own Token, others string) {
	for n := 0; n < maxTokens && cookie != ""; n++ {
		var text string
		text, cookie, _ = strings.Cut(cookie, ".")
		raw, ok := decode(text)
		if !ok {
			continue
		}
		message := signed([bodySize]byte(raw[:]), user)
		switch {
		case !ring.Verify(keyring.DeviceToken, message[:], keyring.MAC(raw[bodySize:])):
			if strings.Count(others, ".") < maxTokens-1 {
				others += "." + text
			}
		case own == Token{}:
			own = Token{ID: [16]byte(raw[1:]), Issued: int64(binary.BigEndian.Uint64(raw[17:]))}
		}
	}
	return own, others
}

func decode(text string) (raw [tokenSize]byte, ok bool) {
	if len(text) != encoding.EncodedLen(tokenSize) {
		return raw, false
	}
	n, err := encoding.Decode(raw[:], []byte(text))
	return raw, err == nil && n == tokenSize && raw[0] == tokenVersion
}

// WriteCookie returns the value of a cookie that holds the user's token and
// the others that [ReadCookie] returned.
func WriteCookie(ring *keyring.Ring, t Token, user [16]byte, others string) string {
	body := [bodySize]byte{tokenVersion}
	copy(body[1:], t.ID[:])
	binary.BigEndian.PutUint64(body[17:], uint64(t.Issued))
	message := signed(body, user)
	mac := ring.Sign(keyring.DeviceToken, message[:], "")
	return encoding.EncodeToString(append(body[:], mac[:]...)) + others
}

func signed(body [bodySize]byte, user [16]byte) (message [bodySize + 16]byte) {
	copy(message[:], body[:])
	copy(message[bodySize:], user[:])
	return message
}
