package valkey

import (
	"context"
	"fmt"
	"strings"
)

// setupWarnings says which settings of the primaries let them lose state or grow without
// bound. It says nothing where the user may not ask.
func (conn *connection) setupWarnings(ctx context.Context) (warnings []string) {
	for _, key := range conn.primaries {
		text, _ := conn.Do(ctx, conn.B().Info().Section("memory", "persistence").Build().SetSlot(key)).ToString()
		info := map[string]string{}
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			info[name] = value
		}
		if policy := info["maxmemory_policy"]; info["maxmemory"] == "0" {
			warnings = append(warnings, "Valkey has no maxmemory, so a flood of new names can use up its machine's memory; set one, with maxmemory-policy noeviction")
		} else if policy != "" && policy != "noeviction" {
			warnings = append(warnings, fmt.Sprintf("Valkey's maxmemory-policy is %s, so a flood that fills it erases locks and revocations; set it to noeviction", policy))
		}
		if info["aof_enabled"] == "0" {
			warnings = append(warnings, "Valkey's appendonly is off, so when it crashes it forgets recent locks and revocations; set it to yes")
		}
	}
	return warnings
}
