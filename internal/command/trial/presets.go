package trial

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
)

// A Policy is settings with a name to show.
type Policy struct {
	Name     string
	Settings *config.Config
	// IsBaseline says that it stands for what other software does.
	IsBaseline bool
}

// Presets are the names that [Preset] knows.
var Presets = []string{"default", "mail", "mail-always", "two-names", "layered", "gateway", "code", "per-address", "per-account"}

const (
	// The guard otp has the preset code, as it would on a real site.
	defaultGuards = "guards: {otp: {preset: code}}\n"
	// A trial sends no mail and looks nobody up, so these hosts are never called.
	mail = "notices: {mail: {server: 'smtp://mail.invalid', from: slowdoor@site.invalid, users_url: 'https://site.invalid/users'}}\n"
)

var presets = map[string]string{
	"default":     defaultGuards,
	"mail":        defaultGuards + mail,
	"mail-always": defaultGuards + mail + "confirm: always",
	// Owners and attackers use only one of an account's names, so the guesses are those at one.
	"two-names": "guards: {login: {names_per_account: 2}, otp: {preset: code}}",

	"layered": "guards: {login: {preset: layered}}",
	"gateway": "guards: {login: {preset: gateway}}",
	"code":    "guards: {login: {preset: code}}",
}

// The two policies that most sites have, to compare with.
var baselines = map[string]string{
	"per-address": `{challenge: off, guards: {login: {preset: layered, rules: {user_ip: off, subnet: off, ip: {max_failures: 5, window: 10m, lock: 10m, max_lock: 10m}}}}}`,
	"per-account": `{challenge: off, guards: {login: {preset: code, when_full: evict, rules: {ip: off, user: {max_failures: 5, window: 15m, lock: 15m, max_lock: 15m}}}}}`,
}

// Preset returns one of the [Presets], read as the server would read its settings.
func Preset(name string) (Policy, error) {
	settings := cmp.Or(presets[name], baselines[name])
	if settings == "" {
		return Policy{}, &config.Error{Where: "--preset", Problem: fmt.Sprintf("%q is not a preset", name), Hint: "use one of: " + strings.Join(Presets, ", ")}
	}
	cfg, err := config.Load(config.Input{YAML: []byte(settings), Offline: true})
	return Policy{name, cfg, baselines[name] != ""}, err
}
