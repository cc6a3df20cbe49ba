// Package challenge has the tests, a proof of work or a CAPTCHA, that a guard can offer a
// client in place of a refusal:
//
//	guard, err := slowdoor.New(slowdoor.Config{Challenger: challenge.ProofOfWork{}})
//
// None of them keeps a determined guesser out. Clients that solve a challenge get a small
// budget of guesses of their own. The challenge makes that budget costly to use up, so
// that it is still there when the account's owner needs it.
package challenge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/slowdoor/slowdoor"
)

// ProofOfWork has the client search for a hash. It needs no outside service.
type ProofOfWork struct {
	// Difficulty is the number of leading zero bits, up to 28. Each doubles the
	// work. The default, 18, takes a browser less than a second on average.
	Difficulty int
}

// Describe implements [slowdoor.Challenger].
func (p ProofOfWork) Describe() slowdoor.Challenge {
	return slowdoor.Challenge{Provider: "pow", Difficulty: cmp.Or(p.Difficulty, 18)}
}

// Verify implements [slowdoor.Challenger].
func (p ProofOfWork) Verify(_ context.Context, answer slowdoor.ChallengeAnswer) (bool, error) {
	return zeroBits(answer.ID+"."+answer.Text) >= p.Describe().Difficulty, nil
}

func zeroBits(pass string) int {
	sum := sha256.Sum256([]byte(pass))
	return bits.LeadingZeros64(binary.BigEndian.Uint64(sum[:]))
}

// Solve returns the pass for a proof of work, as a client would find it.
func Solve(ctx context.Context, c slowdoor.Challenge) (pass string, err error) {
	for n := 0; ctx.Err() == nil; n++ {
		if pass = c.ID + "." + strconv.Itoa(n); zeroBits(pass) >= c.Difficulty {
			return pass, nil
		}
	}
	return "", ctx.Err()
}
