package valkey

import (
	"context"
	"fmt"
	"strings"
)

// advise is the [remote.Driver]'s Advise.
func (s *Store) advise() (warnings []string) {
	conn := s.conn.Load()
	_ = s.roundTrip(conn.Alive, conn, func(ctx context.Context) error { // the supervisor sees to an outage
		warnings = conn.setupWarnings(ctx)
		return nil
	})
	return warnings
}

// setupWarnings says which settings of the primaries let them lose state or grow without
// bound. It says nothing where the user may not ask.
func (conn *connection) setupWarnings(ctx context.Context) (warnings []string) {
	for _, key := range conn.primaries {
		info := conn.info(ctx, key, "memory", "persistence")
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

// info returns some sections of a primary's INFO, or nothing if it cannot be asked.
func (conn *connection) info(ctx context.Context, routingKey string, sections ...string) map[string]string {
	text, _ := conn.Do(ctx, conn.B().Info().Section(sections...).Build().SetSlot(routingKey)).ToString()
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info
}

// info returns a section of each primary's INFO, by a key on that primary.
func (s *Store) info(ctx context.Context, conn *connection, section string) (primaries map[string]map[string]string, err error) {
	err = s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) error {
		routingKeys, err := conn.routingKeys(ctx, s.prefix)
		primaries = map[string]map[string]string{}
		for _, key := range routingKeys {
			primaries[key] = conn.info(ctx, key, section)
		}
		return err
	}))
	return primaries, err
}
