package peers

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// compose is testdata/compose.yaml with the file that says how to wait for it, and the flag of up that goes with that.
func (s *stack) compose(waiting, up string) cycle {
	env := append(pairs(s.environment("db:5432", "queue:6379")), "IMAGE="+image, "NETWORK="+network)
	return func(ctx context.Context) (err error) {
		compose := func(args ...string) error {
			cmd := exec.CommandContext(ctx, "docker-compose", "-p", "shop", "-f", "testdata/compose.yaml", "-f", "testdata/"+waiting)
			cmd.Args, cmd.Env = append(cmd.Args, args...), append(os.Environ(), env...)
			return run(cmd)
		}
		defer func() { err = errors.Join(err, compose("down", "--volumes")) }()
		if err := compose("up", up); err != nil {
			return err
		}
		if err := awaitRedis(localQueue); err != nil {
			return err
		}
		return scenario(ctx, localAPI, localQueue)
	}
}
