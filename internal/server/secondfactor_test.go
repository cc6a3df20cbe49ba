package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// A thousand people log in, and one in three mistypes the password first.
func TestASecondFactorOverTheAPIRaisesNoSignal(t *testing.T) {
	for _, outcome := range []string{"pending", "cancel"} {
		t.Run(outcome, func(t *testing.T) {
			f := start(t, "guards: {otp: {preset: code}}", nil)
			settle := func(fields, outcome string) {
				f.want(f.post(f.begin("{"+fields+`,"step_up":true}`), `{"outcome":"`+outcome+`"}`), 200, `{"settled":true,"locked":false}`)
			}
			for i := range 1000 {
				person := fmt.Sprintf(`"user":"user%d","ip":"20.%d.%d.1"`, i, i/256, i%256)
				if i%3 == 0 {
					settle(person, "failure")
				}
				settle(person, outcome)
				settle(person+`,"guard":"otp"`, "success")
				if got := f.post("trust", "{"+person+"}"); !strings.Contains(got.Body, `"trusted":true`) {
					t.Fatalf("trust gets %d %s", got.Status, got.Body)
				}
				f.advance(time.Second)
			}
			for _, guard := range f.App.Current().AllGuards() {
				if err := guard.Detect(t.Context()); err != nil {
					t.Fatal(err)
				}
				if signals, err := guard.ActiveSignals(t.Context()); err != nil || len(signals) > 0 {
					t.Errorf("the signals are %v (%v)", signals, err)
				}
			}
			if f.stop(); strings.Contains(f.log.String(), "_detected") {
				t.Error("a signal has been logged")
			}
		})
	}
}
