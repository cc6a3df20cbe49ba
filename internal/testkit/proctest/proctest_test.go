//go:build unix

package proctest_test

import (
	"net"
	"os/exec"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

func TestAnAddressIsFreeWhileOtherProgramsStart(t *testing.T) {
	var tests sync.WaitGroup
	for range 8 {
		tests.Go(func() {
			for range 25 {
				if l, err := net.Listen("tcp", proctest.FreeAddress()); err != nil {
					t.Error(err)
				} else {
					l.Close()
				}
				if err := exec.Command("true").Run(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	tests.Wait()
}
