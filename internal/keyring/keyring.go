// Package keyring signs and seals with a list of secrets: the first signs, and
// all verify, so that a secret can be replaced without a break.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// MinSecretLength is the least length of a secret, in bytes.
const MinSecretLength = 32

// A Purpose keeps what is signed for one use from being valid for another.
type Purpose byte

// The purposes. Their values are part of the stored formats.
const (
	DeviceToken   Purpose = 1
	Fingerprint   Purpose = 2
	AttemptID     Purpose = 3
	checksum      Purpose = 4
	Note          Purpose = 5
	Spray         Purpose = 6
	ChallengeID   Purpose = 7
	UnlockToken   Purpose = 8
	Replay        Purpose = 9
	Session       Purpose = 10
	AppCookie     Purpose = 11
	HiddenName    Purpose = 12
	KeptChallenge Purpose = 13
	LinkRequest   Purpose = 14
	SentLink      Purpose = 15
	HoldWaiting   Purpose = 16
	HoldToken     Purpose = 17
	HoldCode      Purpose = 18
)

// A MAC is an HMAC-SHA-256 cut to 128 bits.
type MAC = [16]byte

// A Ring is a list of secrets bound to one scope, such as a guard's name.
type Ring struct {
	signers []sync.Pool
}

type signer struct {
	hash hash.Hash
	buf  []byte
}

// New returns the ring of at least one secret for a scope.
func New(secrets []string, scope string) *Ring {
	r := &Ring{signers: make([]sync.Pool, len(secrets))}
	for i, secret := range secrets {
		derive := hmac.New(sha256.New, []byte(secret))
		derive.Write([]byte(scope))
		key := derive.Sum(nil)
		r.signers[i].New = func() any {
			return &signer{hash: hmac.New(sha256.New, key), buf: make([]byte, 0, 128)}
		}
	}
	return r
}

// Sign returns the MAC of head followed by tail. For each purpose, head must
// have a fixed length.
func (r *Ring) Sign(p Purpose, head []byte, tail string) MAC { return r.sign(0, p, head, tail) }

func (r *Ring) sign(secret int, p Purpose, head []byte, tail string) MAC {
	s := r.signers[secret].Get().(*signer)
	defer r.signers[secret].Put(s)
	message := append(append(append(s.buf, byte(p)), head...), tail...)
	s.hash.Reset()
	s.hash.Write(message)
	clear(message) // the tail may be a password
	return MAC(s.hash.Sum(s.buf))
}

// Verify reports whether any of the secrets made mac for message.
func (r *Ring) Verify(p Purpose, message []byte, mac MAC) bool {
	for i := range r.signers {
		if want := r.sign(i, p, message, ""); hmac.Equal(want[:], mac[:]) {
			return true
		}
	}
	return false
}

// Checksums returns a number for each secret, by which two rings of one scope can
// be compared without showing their secrets.
func (r *Ring) Checksums() []uint32 {
	sums := make([]uint32, len(r.signers))
	for i := range sums {
		mac := r.sign(i, checksum, nil, "")
		sums[i] = binary.BigEndian.Uint32(mac[:])
	}
	return sums
}

const saltSize = 16

// SealText encrypts and authenticates a message, as a token for a client to keep.
// The token is safe in a URL and in a cookie.
func (r *Ring) SealText(p Purpose, message []byte) string {
	salt := make([]byte, saltSize, saltSize+len(message)+aes.BlockSize)
	rand.Read(salt)
	return wire.EncodeText(r.aead(0, p, salt).Seal(salt, zeroNonce[:], message, nil))
}

// OpenText returns the message in a token that any of the secrets has sealed. It
// takes only the token's one spelling, so the text can serve as its identity.
func (r *Ring) OpenText(p Purpose, text string) ([]byte, bool) {
	sealed := wire.DecodeText(text)
	if len(sealed) < saltSize {
		return nil, false
	}
	for i := range r.signers {
		message, err := r.aead(i, p, sealed[:saltSize]).Open(nil, zeroNonce[:], sealed[saltSize:], nil)
		if err == nil {
			return message, true
		}
	}
	return nil, false
}

// Each message has a key of its own, so the nonce can be fixed. Random nonces
// under one key are safe for only 2^32 messages, which a busy server exceeds.
var zeroNonce [12]byte

func (r *Ring) aead(secret int, p Purpose, salt []byte) cipher.AEAD {
	key := r.sign(secret, p, salt, "")
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // the key has a valid size
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // AES has the block size that GCM needs
	}
	return aead
}
