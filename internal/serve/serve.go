// Package serve is proofrig serve: one process that gives every pull request of one
// repository a verdict and a preview. It joins the packages below it.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"proofrig/internal/attest"
	"proofrig/internal/forge"
	"proofrig/internal/forge/connect"
	"proofrig/internal/forge/mirror"
	"proofrig/internal/forge/plain"
	"proofrig/internal/serve/control"
	"proofrig/internal/serve/dashboard"
	"proofrig/internal/serve/engine"
	"proofrig/internal/serve/gateway"
	"proofrig/internal/serve/pool"
	"proofrig/internal/serve/signin"
	"proofrig/internal/serve/site"
	"proofrig/internal/serve/store"
)

// drain is how long requests that are under way get to finish at shutdown.
const drain = 10 * time.Second

// Run serves until ctx ends, and then saves what a later process needs to carry on.
// ready is told the dashboard's address, and the one that is listened on.
func Run(ctx context.Context, config Config, ready func(dashboard, listening string)) error {
	if err := config.check(); err != nil {
		return ConfigError{err}
	}
	db, lock, err := openState(ctx, config)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer db.Close()
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return ConfigError{fmt.Errorf("--listen: %w", err)}
	}
	defer listener.Close()
	s, err := assemble(ctx, config, db, listener.Addr().(*net.TCPAddr).Port)
	if err != nil {
		return err
	}
	defer config.Log.Info("stopped")
	defer s.control.Pool.Close()
	defer s.control.Close()
	if err := s.control.Start(ctx); err != nil {
		return err
	}
	server := &http.Server{Handler: s, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn)}
	ended := make(chan error, 1)
	go func() {
		if config.Certificate == "" {
			ended <- server.Serve(listener)
			return
		}
		server.TLSConfig = &tls.Config{GetCertificate: (&certificate{file: config.Certificate, keyFile: config.Key}).get}
		ended <- server.ServeTLS(listener, "", "")
	}()
	config.Log.Info("serving", "url", s.control.Site.Dashboard(), "listen", listener.Addr().String(), "repository", config.identity())
	ready(s.control.Site.Dashboard(), listener.Addr().String())
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	config.Log.Info("stopping")
	patience, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	if server.Shutdown(patience) != nil {
		_ = server.Close() // it fails only on the listener, which is closed
	}
	return err
}

// openState refuses a second server on the same state, one for another repository, and
// one that no one could sign in to.
func openState(ctx context.Context, config Config) (db *store.Store, lock *os.File, err error) {
	dir := config.Dir()
	if db, err = config.OpenStore(ctx); err != nil {
		return nil, nil, err
	}
	check := func() error {
		if lock, err = os.Open(dir); err != nil {
			return err
		}
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
			return ConfigError{fmt.Errorf("another proofrig serve is using %s; stop it, or give this one a --name of its own", dir)}
		}
		tokens, err := db.Tokens(ctx)
		if err == nil && len(tokens) == 0 && config.OIDC.Issuer == "" {
			return ConfigError{fmt.Errorf("no one could sign in; set --oidc-issuer, or first run: proofrig serve%s token add NAME --role maintainer", config.nameFlag())}
		}
		served, claimErr := db.Claim(ctx, config.key())
		if claimErr == nil && served != config.key() {
			return ConfigError{fmt.Errorf("%s is the state of %s; give this server a --name or a PROOFRIG_HOME of its own", dir, served)}
		}
		return errors.Join(err, claimErr)
	}
	if err := check(); err != nil {
		_, _ = lock.Close(), db.Close() // nothing was written that they could lose
		return nil, nil, err
	}
	return db, lock, nil
}

func openForge(ctx context.Context, config Config) (f forge.Forge, copied *mirror.Mirror, err error) {
	remote := forge.Remote{URL: config.Forge.Repository}
	if config.Kind != Git {
		if f, err = connect.Open(config.Kind, config.Forge); err != nil {
			return nil, nil, ConfigError{err}
		}
		remote = f.Remote()
	}
	if copied, err = mirror.Open(ctx, filepath.Join(config.Dir(), "repository"), remote); err != nil {
		return nil, nil, fmt.Errorf("cannot read the repository; check --repo and its credentials: %w", err)
	}
	if config.Kind == Git {
		f = plain.New(copied, config.Forge)
	}
	return f, copied, os.MkdirAll(filepath.Join(copied.Dir, config.Folder), 0o700)
}

func assemble(ctx context.Context, config Config, db *store.Store, port int) (*server, error) {
	addresses, err := site.New(config.address(port), config.PreviewDomain)
	if err != nil {
		return nil, ConfigError{err}
	}
	key, err := attest.Keyring{State: config.Verify.Home.State, Given: config.Verify.SigningKey}.Open()
	if err != nil {
		return nil, ConfigError{err}
	}
	f, copied, err := openForge(ctx, config)
	if err != nil {
		return nil, err
	}
	pages, err := dashboard.NewPages()
	if err != nil {
		return nil, err
	}
	local := engine.Local{Options: config.Verify}
	local.Options.Dir = filepath.Join(copied.Dir, config.Folder)
	var runner engine.Engine = local
	if config.Previews != nil {
		runner = engine.Cluster{Local: local, Previews: config.Previews}
	}
	runner = engine.Restoring{Engine: runner, Restore: copied.Restore}
	s := &server{log: config.Log}
	previews := pool.New(pool.Options{
		Engine: runner, Dir: filepath.Join(config.Dir(), "previews"), MaxAwake: config.MaxPreviews, MaxStarting: config.Jobs, Idle: config.Idle, Log: config.Log,
		Changed: func(name string) { s.control.PreviewChanged(name) },
	})
	s.control = control.New(control.Options{
		Settings: config.Settings, Store: db, Forge: f, Numbered: config.Kind != Git, Mirror: copied, Engine: runner, Pool: previews, Site: addresses,
		Home: config.Verify.Home, Dir: config.Dir(), Key: key, Log: config.Log,
	})
	board := &dashboard.Dashboard{Pages: pages, Control: s.control, Repository: config.identity(), Log: config.Log}
	if config.OIDC.Issuer != "" {
		board.OIDC = signin.New(config.OIDC, addresses.Dashboard()+dashboard.CallbackPath)
	}
	s.dashboard = board.Handler(s.metrics)
	s.gateway = &gateway.Gateway{Site: addresses, Store: db, Pool: previews, Log: config.Log, Notice: pages.Notice}
	return s, nil
}
