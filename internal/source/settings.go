package source

import (
	"context"
	"slices"
	"strings"
)

// settings are those of a repository that matter here, in git's order. Each is a key,
// then a line break and a value if it has one.
type settings []string

// howFilesAreRead are the only settings that carry over to the private store.
const howFilesAreRead = "autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile"

func (c checkout) readSettings(ctx context.Context) settings {
	out, _ := c.ask(ctx, "config", "-z", "--get-regexp", // it fails if there are none
		`^(core\.(`+howFilesAreRead+`|sparsecheckout)|init\.defaultbranch|lfs\.storage|user\.name|remote\..*\..*)$`)
	return records([]byte(out))
}

// settings are as of the latest snapshot.
func (r *Repo) settings(ctx context.Context) settings {
	if known := r.configured.Load(); known != nil {
		return *known
	}
	read := r.readSettings(ctx)
	if ctx.Err() == nil {
		r.configured.Store(&read)
	}
	return read
}

// value gives a key's last one. A key with no value is true.
func (s settings) value(key, otherwise string) string {
	for _, setting := range slices.Backward(s) {
		if name, value, valued := strings.Cut(setting, "\n"); name == key && valued {
			return value
		} else if name == key {
			return "true"
		}
	}
	return otherwise
}

func (s settings) enabled(key, otherwise string) bool {
	return !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(s.value(key, otherwise)))
}

// remotes lists origin first. A remote with no address is only a default in the user's own settings.
func (s settings) remotes() (names []string) {
	for _, setting := range s {
		key, _, _ := strings.Cut(setting, "\n")
		if key, ok := strings.CutPrefix(key, "remote."); ok && (strings.HasSuffix(key, ".url") || strings.HasSuffix(key, ".fetch")) {
			names = append(names, key[:strings.LastIndexByte(key, '.')])
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if i := slices.Index(names, "origin"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

// ifPartial is what to add to an error that a missing object may have caused.
func (r *Repo) ifPartial(ctx context.Context) string {
	s := r.settings(ctx)
	for _, name := range s.remotes() {
		if s.enabled("remote."+name+".promisor", "false") {
			return "; this is a partial clone, so with git 2.36 or later run: git fetch --refetch --no-filter " + name
		}
	}
	return ""
}

// flags gives git the settings that say how files are to be read.
func (s settings) flags() (flags []string) {
	for _, setting := range append(slices.Clone(s), "core.safecrlf\nfalse", "core.splitIndex\nfalse", "core.untrackedCache\nfalse") {
		if strings.HasPrefix(setting, "core.") && !strings.HasPrefix(setting, "core.sparsecheckout") {
			flags = append(flags, "-c", strings.Replace(setting, "\n", "=", 1))
		}
	}
	return flags
}
