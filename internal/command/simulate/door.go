package simulate

import (
	"context"
	"errors"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// freeChallenge stands in for the challenge in the settings, which would take a solver
// days of real time. The guard still issues each one, and sees that it is used once.
type freeChallenge struct{}

func (freeChallenge) Describe() slowdoor.Challenge { return slowdoor.Challenge{Provider: "free"} }

func (freeChallenge) Verify(context.Context, slowdoor.ChallengeAnswer) (bool, error) {
	return true, nil
}

// A door puts logins to a guard as the proxy does at a login form.
type door struct {
	guard  *slowdoor.Guard
	stepUp *gate.StepUp // nil if the door does not step up
}

// stepUpAt returns the step-up of a guard's first login that names a user. If the settings
// describe none, it is the one that a form would have.
func stepUpAt(settings *config.Config, guard string) *gate.StepUp {
	up := settings.StepUps[guard]
	for _, login := range settings.Logins {
		if login.Guard == guard && login.Fields.NamesUser() {
			if login.StepUp == nil {
				return nil
			}
			break
		}
	}
	if up.Challenger != nil {
		up.Challenger = freeChallenge{}
	}
	return &up
}

// begin returns a nil attempt if the password is not checked.
func (d door) begin(ctx context.Context, login slowdoor.Login, solves bool) (_ *slowdoor.Attempt, challenged bool, _ error) {
	if d.stepUp != nil {
		d.stepUp.Offer(&login)
	}
	attempt, err := d.guard.Begin(ctx, login)
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok && refusal.Challenge != nil && solves {
		login.ChallengePass, challenged = refusal.Challenge.ID+".solved", true
		attempt, err = d.guard.Begin(ctx, login)
	}
	return attempt, challenged, unlessRefusal(err)
}

// An entry is what came of a right password.
type entry struct {
	isIn   bool
	device string
	hold   *slowdoor.Hold // set if the owner has been mailed
}

// enter settles an attempt whose password was right.
func (d door) enter(ctx context.Context, attempt *slowdoor.Attempt) (entry, error) {
	needs, err := attempt.NeedsConfirmation(ctx)
	if err != nil {
		return entry{}, err
	}
	if !needs || d.stepUp == nil {
		result, err := attempt.Succeed(ctx)
		return entry{isIn: true, device: result.Device}, err
	}
	hold, err := attempt.Hold(ctx)
	if err != nil {
		return entry{}, unlessRefusal(err)
	}
	return entry{hold: &hold}, nil
}

// enterWithCode is enter for an owner who has a second factor, and gives it.
func (d door) enterWithCode(ctx context.Context, attempt *slowdoor.Attempt, login slowdoor.Login) (entry, error) {
	if _, err := attempt.Pending(ctx); err != nil {
		return entry{}, err
	}
	result, err := d.guard.Trust(ctx, login)
	return entry{isIn: true, device: result.Device}, err
}

// confirm has the owner type the code from the mail, and log in again.
func (d door) confirm(ctx context.Context, hold *slowdoor.Hold, login slowdoor.Login) (entry, error) {
	claimed, err := d.guard.Claim(ctx, hold.Waiting, hold.Code, login)
	if err != nil {
		return entry{}, err
	}
	login.Device = claimed.Device
	attempt, _, err := d.begin(ctx, login, true)
	if attempt == nil {
		return entry{}, err
	}
	return d.enter(ctx, attempt)
}

func unlessRefusal(err error) error {
	if _, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return nil
	}
	return err
}
