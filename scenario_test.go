package slowdoor_test

import (
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestScenarios(t *testing.T)          { scenario.Run(t, scenario.Memory) }
func TestFullStoreScenarios(t *testing.T) { scenario.RunFull(t, scenario.Memory) }
