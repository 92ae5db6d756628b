package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/gate"
)

func (s *Settings) readGo(ctx context.Context) error {
	out, err := s.ask(ctx, "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY")
	var env map[string]string
	if err != nil || json.Unmarshal(out, &env) != nil {
		return cmp.Or(err, errors.New("go env gave no JSON"))
	}
	// After a comma Go goes on only if a module is missing, and after a bar on any error.
	proxies := ""
	for _, entry := range regexp.MustCompile(`\s*([^,|\s]+)\s*([,|]?)`).FindAllStringSubmatch(env["GOPROXY"], -1) {
		proxy := entry[1]
		if proxy != "direct" && proxy != "off" {
			if !strings.Contains(proxy, "://") {
				proxy = "https://" + proxy
			}
			if proxy, err = s.add(proxy, ""); err != nil {
				return err
			}
		}
		proxies += proxy + entry[2]
	}
	env["GOPROXY"] = proxies
	// The checksum database is NAME[+KEY] [URL].
	if sums := strings.Fields(env["GOSUMDB"]); len(sums) > 0 && sums[0] != "off" {
		name, _, _ := strings.Cut(sums[0], "+")
		address, err := s.add(append(sums, "https://"+name)[1], "")
		if err != nil {
			return err
		}
		env["GOSUMDB"] = sums[0] + strings.Repeat(" "+address, min(1, len(sums)-1))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.Env = append(s.Env, name+"="+env[name])
	}
	return nil
}

func (s *Settings) readNPM(ctx context.Context) error {
	out, err := s.ask(ctx, "npm", "config", "list", "--json")
	var raw map[string]json.RawMessage
	if err != nil || json.Unmarshal(out, &raw) != nil {
		return cmp.Or(err, errors.New("npm config gave no JSON"))
	}
	setting := func(key string) (text string) {
		_ = json.Unmarshal(raw[key], &text) // anything but text is unset
		return text
	}
	s.caFiles = append(s.caFiles, s.ofHost(setting("cafile")))
	s.useProxy(s.ofHost(cmp.Or(setting("https-proxy"), setting("proxy"))))
	// npm does not print credentials, so they are read from its file.
	npmrc, err := readFile(s.ofHost(setting("userconfig")))
	if err != nil {
		return err
	}
	scopes := ""
	for _, key := range slices.Sorted(maps.Keys(raw)) {
		if key != "registry" && (!strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		address, err := s.add(setting(key), npmAuthorization(string(npmrc), setting(key)))
		if err != nil {
			return err
		}
		if key == "registry" {
			s.Env = append(s.Env, "npm_config_registry="+address, "YARN_NPM_REGISTRY_SERVER="+address, "COREPACK_NPM_REGISTRY="+strings.TrimSuffix(address, "/"))
		} else {
			scopes += key + "=" + address + "\n"
		}
	}
	s.writeHome(".npmrc", scopes)
	// These would write to the registry, or ask it for what no install needs.
	s.Env = append(s.Env, "npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false")
	return nil
}

// npmAuthorization finds the //host/path/:key=value lines that are nearest to a registry.
func npmAuthorization(npmrc, registry string) string {
	values, variable := map[string]string{}, regexp.MustCompile(`\$\{([^${}?]+)\??}`)
	for line := range strings.Lines(npmrc) {
		key, value, _ := strings.Cut(expand(variable, line), "=")
		values[strings.Replace(strings.TrimSpace(key), "/:_", ":_", 1)] = strings.Trim(strings.TrimSpace(value), `"'`)
	}
	_, at, _ := strings.Cut(strings.TrimSuffix(registry, "/"), ":")
	for ; len(at) > len("//"); at = at[:max(strings.LastIndex(at, "/"), 0)] {
		password, _ := base64.StdEncoding.DecodeString(values[at+":_password"])
		switch user := cmp.Or(values[at+"/:username"], values[at+":username"]); {
		case values[at+":_authToken"] != "":
			return "Bearer " + values[at+":_authToken"]
		case values[at+":_auth"] != "":
			return "Basic " + values[at+":_auth"]
		case user != "" && len(password) > 0:
			return gate.Basic(url.UserPassword(user, string(password)))
		}
	}
	return ""
}

// expand replaces each match of a pattern by the host's variable that its group names.
func expand(variable *regexp.Regexp, text string) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string { return os.Getenv(variable.FindStringSubmatch(match)[1]) })
}

// pipSettings prints the options that pip install would use, and then the host
// from which pip's default index serves its files, if that index is in use.
const pipSettings = `
import json
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
indexes = [options.index_url] + options.extra_index_urls
default = any(index.rstrip("/") == PyPI.simple_url for index in indexes)
print(json.dumps({"Indexes": indexes, "Cert": options.cert, "Proxy": options.proxy,
                  "Files": PyPI.file_storage_domain if default else ""}))
`

func (s *Settings) readPip(ctx context.Context) error {
	out, err := s.ask(ctx, "python3", "-c", pipSettings)
	var pip struct {
		Indexes            []string
		Cert, Proxy, Files string
	}
	if err != nil || json.Unmarshal(out, &pip) != nil || len(pip.Indexes) == 0 {
		return errors.New("python3 on this machine has no pip")
	}
	s.caFiles = append(s.caFiles, s.ofHost(pip.Cert))
	s.useProxy(s.ofHost(pip.Proxy))
	var insecure []string
	for i, index := range pip.Indexes {
		if pip.Indexes[i], err = s.add(index, ""); err != nil {
			return err
		}
		if u, _ := url.Parse(pip.Indexes[i]); u.Scheme == "http" {
			insecure = append(insecure, u.Host)
		}
	}
	if pip.Files != "" {
		_, err = s.add("https://"+pip.Files, "")
	}
	s.Env = append(s.Env, "PIP_INDEX_URL="+pip.Indexes[0], "UV_DEFAULT_INDEX="+pip.Indexes[0], "PIP_DISABLE_PIP_VERSION_CHECK=1",
		"PIP_EXTRA_INDEX_URL="+strings.Join(pip.Indexes[1:], " "), "PIP_TRUSTED_HOST="+strings.Join(insecure, " "))
	return err
}
