package peers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// The jail's network is the benchmark's own, so these are free.
const localAPI, localDB, localQueue = "127.0.0.1:8080", "127.0.0.1:5432", "127.0.0.1:6379"

// floor is the four processes with no isolation at all, on a copy in memory of the seeded data.
func (s *stack) floor(ctx context.Context) error {
	return s.whileBare(ctx, func() error { return scenario(ctx, localAPI, localQueue) })
}

// noticesUsedState shows that the scenario can fail, by running it twice on one stack.
func (s *stack) noticesUsedState(ctx context.Context) error {
	return s.whileBare(ctx, func() error {
		if err := scenario(ctx, localAPI, localQueue); err != nil {
			return err
		}
		if err := scenario(ctx, localAPI, localQueue); !errors.Is(err, errAnswer) {
			return errors.Join(errors.New("the scenario did not notice that the state had been used"), err)
		}
		return nil
	})
}

func (s *stack) whileBare(ctx context.Context, work func() error) (err error) {
	data := filepath.Join(s.memory, "data")
	var running processes
	defer func() {
		running.stop()
		err = errors.Join(err, os.RemoveAll(data))
	}()
	var starts errgroup.Group
	starts.Go(func() error {
		if err := run(asNobody(ctx, "cp", "-a", s.seeded, data)); err != nil {
			return err
		}
		// SIGQUIT is its immediate shutdown. SIGKILL would leave its shared memory behind.
		return running.start(asNobody(ctx, "postgres", "-D", data), "ready to accept connections", syscall.SIGQUIT)
	})
	starts.Go(func() error {
		queue := asNobody(ctx, "redis-server", "--save", "", "--dir", s.memory)
		if err := running.start(queue, "Ready to accept connections", syscall.SIGKILL); err != nil {
			return err
		}
		return running.startShop(ctx, s.environment(localDB, localQueue))
	})
	if err := starts.Wait(); err != nil {
		return err
	}
	return work()
}

// processes are started side by side, and stopped together.
type processes struct {
	mutex sync.Mutex
	stops []func()
}

// start returns once the process has printed its banner.
func (p *processes) start(cmd *exec.Cmd, banner string, stop syscall.Signal) error {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	p.mutex.Lock()
	p.stops = append(p.stops, func() {
		_ = cmd.Process.Signal(stop)
		_ = cmd.Wait() // which reports the signal
	})
	p.mutex.Unlock()
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if strings.Contains(lines.Text(), banner) {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return nil
		}
	}
	return fmt.Errorf("%s ended before it was ready:\n%s", cmd, &said)
}

func (p *processes) startShop(ctx context.Context, environment map[string]string) error {
	var starts errgroup.Group
	for program, banner := range map[string]string{"api": "listening", "worker": "consuming"} {
		cmd := exec.CommandContext(ctx, filepath.Join(programs, program))
		cmd.Env = pairs(environment)
		starts.Go(func() error { return p.start(cmd, banner, syscall.SIGKILL) })
	}
	return starts.Wait()
}

func (p *processes) stop() {
	var stops sync.WaitGroup
	for _, stop := range p.stops {
		stops.Go(stop)
	}
	stops.Wait()
}
