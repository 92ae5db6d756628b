package peers

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // without a driver, Restore runs psql in the container
	"github.com/moby/moby/api/types/container"
	tc "github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"
	tcnetwork "github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"
	"golang.org/x/sync/errgroup"
)

// testcontainers starts four containers side by side, but for the worker, which needs Redis.
// It has no wait strategies, as polling the services themselves is quicker.
func (s *stack) testcontainers(ctx context.Context) (err error) {
	var running containers
	defer func() { err = errors.Join(err, running.terminate()) }()
	shop := tc.WithEnv(s.environment("db:5432", "queue:6379"))
	var api, queue string
	var starts errgroup.Group
	starts.Go(func() error {
		_, err := running.start(ctx, onNetwork("db"), tc.WithCmd("seeded-postgres"), dataInMemory())
		return err
	})
	starts.Go(func() error {
		started, err := running.start(ctx, onNetwork("api"), tc.WithCmd("api"), shop, tc.WithExposedPorts("8080/tcp"))
		if err == nil {
			api, err = started.Endpoint(ctx, "")
		}
		return err
	})
	starts.Go(func() (err error) {
		if queue, err = running.startRedis(ctx, onNetwork("queue")); err == nil {
			_, err = running.start(ctx, onNetwork("worker"), tc.WithCmd("worker"), shop)
		}
		return err
	})
	if err := starts.Wait(); err != nil {
		return err
	}
	return scenario(ctx, api, queue)
}

// restorer keeps PostgreSQL and Redis running. Its cycle restores the one database from
// its template and empties Redis, so roles, settings and files are shared between
// scenarios. A restore cuts the shop's connections, which ends the worker, so the API and
// the worker start afresh, as bare processes.
func (s *stack) restorer(b *testing.B) cycle {
	ctx := b.Context()
	var kept containers
	b.Cleanup(func() { must(b, kept.terminate()) })
	server, err := postgres.Run(ctx, image, fast(), tc.WithCmd("seeded-postgres"), dataInMemory(),
		postgres.WithDatabase("app"), postgres.WithUsername("app"), postgres.WithPassword("app"), postgres.WithSQLDriver("pgx"),
		tc.WithWaitStrategy(wait.ForLog("ready to accept connections"), wait.ForMappedPort("5432/tcp")))
	must(b, err)
	kept.all = append(kept.all, server)
	db, err := server.Endpoint(ctx, "")
	must(b, err)
	// The module works from the database postgres, which the seeded data lacks.
	conn, err := pgx.Connect(ctx, server.MustConnectionString(ctx, "sslmode=disable"))
	must(b, err)
	_, err = conn.Exec(ctx, "create database postgres template app")
	must(b, errors.Join(err, conn.Close(ctx)))
	must(b, server.Snapshot(ctx))
	queue, err := kept.startRedis(ctx)
	must(b, err)
	return func(ctx context.Context) error {
		var shop processes
		defer shop.stop()
		var resets errgroup.Group
		resets.Go(func() error { return server.Restore(ctx) })
		resets.Go(func() error {
			if _, err := askRedis(queue, "FLUSHALL"); err != nil {
				return err
			}
			return shop.startShop(ctx, s.environment(db, queue))
		})
		if err := resets.Wait(); err != nil {
			return err
		}
		return scenario(ctx, localAPI, queue)
	}
}

func onNetwork(name string) tc.ContainerCustomizer {
	return tcnetwork.WithNetworkName([]string{name}, network)
}

func dataInMemory() tc.ContainerCustomizer {
	return tc.WithTmpfs(map[string]string{"/data": "mode=1777"})
}

// fast is x-fast in testdata/compose.yaml.
func fast() tc.ContainerCustomizer {
	return tc.WithConfigModifier(func(c *container.Config) { c.User, c.StopSignal = "nobody", "SIGKILL" })
}

// containers are started side by side, and terminated together.
type containers struct {
	mutex sync.Mutex
	all   []tc.Container
}

func (c *containers) start(ctx context.Context, options ...tc.ContainerCustomizer) (tc.Container, error) {
	started, err := tc.Run(ctx, image, append(options, fast())...)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.all = append(c.all, started)
	return started, err
}

func (c *containers) startRedis(ctx context.Context, options ...tc.ContainerCustomizer) (address string, err error) {
	started, err := c.start(ctx, append(options, tc.WithCmd("redis-server", "--save", "", "--protected-mode", "no"), tc.WithExposedPorts("6379/tcp"))...)
	if err != nil {
		return "", err
	}
	if address, err = started.Endpoint(ctx, ""); err != nil {
		return "", err
	}
	return address, awaitRedis(address)
}

func (c *containers) terminate() error {
	var stops errgroup.Group
	for _, started := range c.all {
		stops.Go(func() error { return tc.TerminateContainer(started) })
	}
	return stops.Wait()
}
