package slowdoor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A botnet gets ten guesses at an account, and its owner still logs in.
func Example() {
	guard, err := slowdoor.New(slowdoor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	errWrongPassword := errors.New("wrong password")
	logIn := func(ctx context.Context, login slowdoor.Login) (device string, err error) {
		attempt, err := guard.Begin(ctx, login)
		if err != nil {
			return "", err
		}
		defer attempt.Fail(ctx)
		if login.Secret != "open-sesame" {
			return "", errWrongPassword
		}
		result, err := attempt.Succeed(ctx)
		return result.Device, err
	}

	ctx := context.Background()
	device, _ := logIn(ctx, slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7"), Secret: "open-sesame"})

	checked := 0
	for bot := range byte(100) {
		ip := netip.AddrFrom4([4]byte{203, 0, 113, bot})
		if _, err := logIn(ctx, slowdoor.Login{User: "mara", IP: ip, Secret: fmt.Sprint("guess", bot)}); errors.Is(err, errWrongPassword) {
			checked++
		}
	}
	fmt.Println("guesses checked:", checked)

	_, err = logIn(ctx, slowdoor.Login{User: "mara", IP: netip.MustParseAddr("198.51.100.1"), Secret: "open-sesame", Device: device})
	fmt.Println("the owner, at a new address:", err)
	// Output:
	// guesses checked: 10
	// the owner, at a new address: <nil>
}

func ExamplePolicy() {
	policy := slowdoor.DefaultPolicy()
	policy.Rule("user_ip").MaxFailures = 3
	policy.Rule("user_ip").Lock = time.Minute
	policy.Remove("ip_slow")

	guard, err := slowdoor.New(slowdoor.Config{Policy: policy})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	status, _ := guard.Check(context.Background(), slowdoor.Login{User: "mara"})
	fmt.Println(status.Remaining)
	// Output: 3
}

func ExampleLimiter() {
	limiter := slowdoor.MustLimiter("2/minute")
	defer limiter.Close()

	for range 3 {
		d, err := limiter.Take(context.Background(), "mara", 1)
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(d.Allowed, d.Remaining, d.RetryAfter.Round(time.Minute))
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 1m0s
}
