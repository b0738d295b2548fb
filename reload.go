package spillway

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/spillway-gateway/spillway/internal/config"
)

// Reload changes the rules, feeds, origins and secrets without dropping a socket,
// and reads the secrets' files again. Readers whose access it removes lose it at
// once. If it returns an error, nothing has changed.
//
// Limits and Store need a restart, as does turning access control on or off.
func (g *Gateway) Reload(config Config) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if g.stopping.Load() {
		return errStopping
	}
	next, err := g.checked(config)
	if err != nil {
		return err
	}
	if err := checkUnchanged(g.config, next); err != nil {
		return err
	}
	commitAuth := func() {}
	if g.authority != nil {
		if commitAuth, err = g.authority.Reload(context.Background(), next.Auth); err != nil {
			return err
		}
	}
	commitAuth()
	g.config = next
	g.api.Reload(next)
	return nil
}

// checkUnchanged refuses a change to what only a start can set.
func checkUnchanged(running, next *config.Config) error {
	const advice = "%s cannot change without a restart"
	switch {
	case next.Limits != running.Limits:
		return fmt.Errorf(advice, "limits")
	case !reflect.DeepEqual(next.Store, running.Store):
		return fmt.Errorf(advice, "store")
	case !reflect.DeepEqual([]any{next.Topics, next.Feeds}, []any{running.Topics, running.Feeds}):
		return fmt.Errorf(advice, "topics and feeds")
	case next.Auth.Enabled() != running.Auth.Enabled():
		return errors.New("access control cannot be turned on or off without a restart")
	default:
		return nil
	}
}
