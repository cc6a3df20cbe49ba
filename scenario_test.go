package slowdoor_test

import (
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestScenarios(t *testing.T) {
	t.Parallel()
	scenario.Run(t, scenario.Memory)
}

func TestFullStoreScenarios(t *testing.T) {
	t.Parallel()
	scenario.RunFull(t, scenario.Memory)
}
