package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
)

// readCargo takes the source that replaces the default one. Cargo cannot print
// its default, so that is learnt from the indexes that it has already fetched.
func (s *Settings) readCargo(context.Context) error {
	home := cmp.Or(os.Getenv("CARGO_HOME"), inHome(".cargo"))
	var config struct {
		Source map[string]struct {
			ReplaceWith string `toml:"replace-with"`
			Registry    string
		}
		Registries map[string]struct{ Index, Token string }
		HTTP       struct{ Proxy, Cainfo string }
	}
	// Apart, since decoding replaces a table's entry whole.
	credentials := config
	for _, name := range []string{"config", "config.toml", "credentials.toml"} {
		into := &config
		if name == "credentials.toml" {
			into = &credentials
		}
		data, err := readFile(filepath.Join(home, name))
		if err != nil {
			return err
		}
		if _, err := toml.Decode(string(data), into); err != nil {
			return fmt.Errorf("cannot read its %s", name)
		}
	}
	s.caFiles = append(s.caFiles, config.HTTP.Cainfo)
	s.useProxy(config.HTTP.Proxy)
	mirror := config.Source["crates-io"].ReplaceWith
	index := cmp.Or(config.Source[mirror].Registry, config.Registries[mirror].Index)
	fetched := "*"
	if index != "" {
		sparse, ok := strings.CutPrefix(index, "sparse+")
		if !ok {
			return errors.New("its index is a git repository, and only sparse ones are supported")
		}
		address, err := s.add(sparse, cmp.Or(credentials.Registries[mirror].Token, config.Registries[mirror].Token))
		if err != nil {
			return err
		}
		s.writeHome(".cargo/config.toml", fmt.Sprintf("[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = %q\n", "sparse+"+address))
		u, _ := url.Parse(address)
		fetched = u.Hostname() + "-*"
	}
	configs, _ := filepath.Glob(filepath.Join(home, "registry", "index", fetched, "config.json"))
	if index == "" && len(configs) == 0 {
		return errors.New("it has fetched nothing yet; run cargo fetch once on this machine")
	}
	for _, name := range configs {
		if err := s.addCargoIndex(name, index == ""); err != nil {
			return err
		}
	}
	return nil
}

// addCargoIndex allows the host that an index's crates are downloaded from, and
// perhaps the index itself, whose folder is named HOST-HASH.
func (s *Settings) addCargoIndex(configFile string, itself bool) error {
	var config struct{ DL string }
	if data, err := readFile(configFile); err != nil || json.Unmarshal(data, &config) != nil {
		return nil //nolint:nilerr // cargo fetches a damaged index again, too
	}
	downloads, _, _ := strings.Cut(config.DL, "{")
	_, err := s.add(downloads, "")
	folder := filepath.Base(filepath.Dir(configFile))
	if dash := strings.LastIndex(folder, "-"); err == nil && itself && dash > 0 {
		_, err = s.add("https://"+folder[:dash], "")
	}
	return err
}
