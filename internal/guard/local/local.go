// Package local runs the guard on the user's own machine, where each hook is a new
// process: it finds the trusted policy, and keeps the log, the taint, the pinned
// definitions and what is held for review in proofrig's state.
package local

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"proofrig/internal/dirtree"
	"proofrig/internal/guard"
	"proofrig/internal/home"
	"proofrig/internal/spec"
)

// version is the format of every file that this package keeps.
const version = 1

// Options say where the guard stands.
type Options struct {
	Home home.Dirs
	// Dir is any folder of the project.
	Dir string
	// Session is the agent's own id for a conversation. It may be empty.
	Session string
	// Trust is a ref or a folder to read the manifest from, as verify takes it.
	Trust string
	// Live makes the taint last only as long as this process, and shares it meanwhile
	// with every other guard of the checkout. It is for a proxy, which knows no session.
	Live bool
}

// A Project is the guard's state for one checkout.
type Project struct {
	// Engine holds the options for an engine that is judged by the trusted manifest.
	Engine guard.Options
	// Source says where that manifest came from. It is empty if there is none.
	Source string
	*Store

	dirs    home.Dirs
	trusted string
	// manifest is the text of the trusted one, and dir the folder that was asked about.
	manifest []byte
	dir      string
}

// Open finds the policy. If that fails, the Project can still log.
func Open(ctx context.Context, options Options) (*Project, error) {
	dir := realPath(options.Dir)
	p := &Project{dirs: options.Home, trusted: options.Trust, dir: dir}
	found, err := p.policy(ctx, dir, options.Session)
	if err != nil {
		found = &policy{Root: findCheckout(dir).root}
	}
	p.Source, p.Store = found.Source, &Store{dir: checkoutDir(options.Home.State, found.Root), state: options.Home.State, live: options.Live}
	p.manifest = found.Manifest
	if options.Session != "" {
		p.taintFile = filepath.Join(p.sessionDir(options.Session), "taint")
	}
	user, _ := os.UserHomeDir()
	p.Engine = guard.Options{Root: found.Root, Dir: found.Dir, Home: user, Private: []string{options.Home.State, options.Home.Cache}, Store: p.Store}
	p.Engine.Evidence = filepath.Join(options.Home.State, "runs")
	if err != nil || len(found.Manifest) == 0 {
		return p, err
	}
	manifest, err := spec.LoadGuard(path.Join(found.Dir, spec.ManifestName), found.Manifest)
	if err != nil {
		return p, fmt.Errorf("the trusted manifest is invalid; mend it and run proofrig approve: %w", err)
	}
	p.Engine.Manifest = manifest
	for _, secret := range manifest.Secrets {
		p.Engine.Secrets = append(p.Engine.Secrets, os.Getenv(secret.Value.Env.Value))
	}
	return p, nil
}

// Edited reports whether the working tree has a manifest that is not the trusted one.
func (p *Project) Edited() bool {
	plain := strings.NewReplacer("\r\n", "\n", "\ufeff", "")
	for dir := p.dir; ; dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, spec.ManifestName)); err == nil {
			return plain.Replace(string(text)) != plain.Replace(string(p.manifest))
		}
		if dir == p.Engine.Root || dir == filepath.Dir(dir) {
			return false
		}
	}
}

func realPath(dir string) string {
	if followed, err := filepath.EvalSymlinks(dir); err == nil {
		return followed
	}
	return dir
}

func checkoutDir(state, root string) string {
	return filepath.Join(state, "guard", "checkouts", digest(root))
}

func (p *Project) sessionDir(session string) string {
	return filepath.Join(p.dirs.State, "guard", "sessions", digest(session))
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:10])
}

// load returns nil if there is no such file.
func load[T policy | Held | pin](name string) (*T, error) {
	stored, err := dirtree.ReadVersioned[T](name, version)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); upgrade proofrig, or remove the file", name, err)
	}
	return stored, nil
}

func save[T policy | Held | pin](name string, stored *T) error {
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return dirtree.WriteFile(name, data)
}
