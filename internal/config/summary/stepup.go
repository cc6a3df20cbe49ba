package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/detect"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A SiteCeiling is how many failures strangers can make, across all names, before a wave.
type SiteCeiling struct {
	Failures int `json:"failures"`
	PerDay   int `json:"failures_per_day"`

	// What a stranger who can step up has to do then.
	Challenge bool             `json:"challenge"`
	Confirm   slowdoor.Confirm `json:"confirm"`
}

// newSiteCeiling returns nil for a guard that has no waves.
func newSiteCeiling(cfg slowdoor.Config, up gate.StepUp) *SiteCeiling {
	if cfg.Signals == nil || cfg.Disabled {
		return nil
	}
	return &SiteCeiling{detect.WaveStart, detect.DrainPerDay, up.InWaves, cfg.Confirm}
}

// atWorst returns a guard's settings as they are for a client that steps up.
func (s *Settings) atWorst(guard string) slowdoor.Config {
	cfg := s.cfg.Guards[guard]
	if _, bounded := s.policies[guard].Ceiling(slowdoor.LaneChallenged); bounded {
		cfg.Challenger = s.cfg.StepUps[guard].Challenger
	}
	return cfg
}

func challengesEveryone(cfg slowdoor.Config) bool {
	return cfg.Signals != nil && slices.Contains(cfg.Signals.Challenge, slowdoor.EventStuffingDetected)
}

// steps says what a stranger has to do in a wave, if anything.
func steps(cfg slowdoor.Config, up *gate.StepUp) (steps []string) {
	if challengesEveryone(cfg) || up != nil && up.InWaves {
		steps = append(steps, "solve a challenge")
	}
	if up != nil && cfg.Confirm != slowdoor.ConfirmOff {
		steps = append(steps, "confirm by mail")
	}
	return steps
}

func (s *Settings) writeSiteCeiling(w io.Writer, guard string) {
	cfg, site := s.cfg.Guards[guard], s.Guards[guard].Site
	if site == nil {
		return
	}
	fmt.Fprintf(w, "  Across all names: a wave starts once strangers have made %d failures beyond %d a day.", site.Failures, site.PerDay)
	if asked := steps(cfg, new(s.cfg.StepUps[guard])); asked == nil {
		fmt.Fprintf(w, " It is only reported.\n")
	} else {
		fmt.Fprintf(w, " They then have to %s.\n", join(asked, " and "))
	}
	if !challengesEveryone(cfg) && guard == gate.DefaultGuard {
		fmt.Fprintf(w, "  Open to stuffing: %s.\n", strings.Join(append(s.openDoors(guard), "Dovecot, PAM, and callers of the API that do not send step_up"), "; "))
	}
}

func (s *Settings) openDoors(guard string) (doors []string) {
	for _, l := range s.Logins {
		if door := join(l.Match, ", "); l.Guard == guard && l.WhyOpen != "" && !slices.Contains(doors, door) {
			doors = append(doors, door)
		}
	}
	return doors
}

// whyOpen returns "" for a door that stuffing does not concern, or that stops it.
func (s *Settings) whyOpen(l gate.Login) string {
	switch cfg := s.cfg.Guards[l.Guard]; {
	case !l.Fields.NamesUser():
		return ""
	case l.DryRun:
		return "its guard refuses nobody"
	case steps(cfg, l.StepUp) != nil:
		return ""
	case l.StepUp == nil:
		return "it does not step up; set step_up: true if its clients have a way through"
	case cfg.Signals == nil:
		return "signals are off"
	}
	return "no challenge is asked for in a wave"
}

func (s *Settings) describeStepUp(l gate.Login) string {
	switch asked := steps(s.cfg.Guards[l.Guard], l.StepUp); {
	case s.whyOpen(l) != "":
		return "it is open to stuffing, because " + s.whyOpen(l)
	case asked == nil:
		return ""
	case l.IsForBrowsers():
		return "strangers have to " + join(asked, " and ")
	}
	return "strangers are told to sign in once in a browser"
}
