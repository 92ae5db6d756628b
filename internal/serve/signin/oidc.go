// Package signin asks an OpenID Connect provider who a person is, and gives them a role.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"proofrig/internal/serve/store"
)

// Config names a provider, and says who may come in through it.
type Config struct {
	Issuer, ClientID, Secret string
	// Scopes are asked for besides openid, profile and email.
	Scopes []string
	// GroupsClaim lists a person's groups, and LoginClaim is their name on the forge.
	GroupsClaim, LoginClaim string
	// Roles are rules, each as ROLE=KIND:VALUE.
	Roles []string
}

// A Provider is safe for concurrent use.
type Provider struct {
	config   Config
	rules    []rule
	callback string

	mu         sync.Mutex
	discovered *oidc.Provider
}

// Check reports a mistake in the configuration.
func (c Config) Check() error {
	issuer, err := url.Parse(c.Issuer)
	switch {
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || issuer.Hostname() != "localhost" && !net.ParseIP(issuer.Hostname()).IsLoopback()):
		return errors.New("--oidc-issuer must be an https address")
	case c.ClientID == "":
		return errors.New("--oidc-issuer needs --oidc-client-id")
	case len(c.Roles) == 0:
		return errors.New("--oidc-issuer needs at least one --oidc-role, such as viewer=domain:example.com")
	}
	_, err = parseRules(c.Roles)
	return err
}

// New takes a checked configuration. It makes no request, so a provider that is down
// does not keep the server from starting.
func New(config Config, callback string) *Provider {
	rules, _ := parseRules(config.Roles)
	return &Provider{config: config, rules: rules, callback: callback}
}

func patient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: 30 * time.Second})
}

func (p *Provider) discover(ctx context.Context) (_ *oidc.Provider, _ *oauth2.Config, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.discovered == nil {
		if p.discovered, err = oidc.NewProvider(patient(ctx), p.config.Issuer); err != nil {
			return nil, nil, err
		}
	}
	return p.discovered, &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.Secret, Endpoint: p.discovered.Endpoint(), RedirectURL: p.callback,
		Scopes: append([]string{oidc.ScopeOpenID, "profile", "email"}, p.config.Scopes...),
	}, nil
}

// An attempt is what one browser must remember between leaving and coming back.
type attempt struct {
	State, Nonce, Verifier string
	Next                   string
}

// Begin returns where to send the browser, and a memo for a cookie that it must bring back.
func (p *Provider) Begin(ctx context.Context, next string) (address, memo string, err error) {
	_, client, err := p.discover(ctx)
	if err != nil {
		return "", "", err
	}
	a := attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), next}
	data, _ := json.Marshal(a) // strings always encode
	return client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), base64.RawURLEncoding.EncodeToString(data), nil
}

// Finish checks the provider's answer, and returns the person and Begin's next. A person
// whom no rule fits has no role.
func (p *Provider) Finish(ctx context.Context, memo string, answer url.Values) (who store.Person, next string, err error) {
	var a attempt
	data, _ := base64.RawURLEncoding.DecodeString(memo) // a bad one fails below
	if json.Unmarshal(data, &a) != nil || a.State == "" || subtle.ConstantTimeCompare([]byte(a.State), []byte(answer.Get("state"))) != 1 {
		return who, "", errors.New("this browser did not begin that sign-in, or took too long")
	}
	if answer.Has("error") {
		return who, "", fmt.Errorf("the provider said %.200q", cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	if answer.Has("iss") && answer.Get("iss") != p.config.Issuer { // RFC 9207
		return who, "", fmt.Errorf("the answer is from another provider, %.200q", answer.Get("iss"))
	}
	provider, client, err := p.discover(ctx)
	if err != nil {
		return who, "", err
	}
	ctx = patient(ctx)
	token, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return who, "", err
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return who, "", err
	}
	if id.Nonce != a.Nonce || id.Subject == "" {
		return who, "", errors.New("the provider's answer is to another sign-in")
	}
	signed := claims{}
	if err := id.Claims(&signed); err != nil {
		return who, "", err
	}
	// The verifier asks only that this client be among the audience.
	if party := signed.text("azp"); party != p.config.ClientID && (party != "" || len(id.Audience) > 1) {
		return who, "", errors.New("the provider's token was issued to another client")
	}
	all, err := supplement(ctx, provider, token, id.Subject, signed)
	// With fewer claims a person has no higher a role, but without their login they could accept their own change.
	if err != nil && signed.text(p.config.LoginClaim) == "" {
		return who, "", fmt.Errorf("the token has no %s, and the provider's userinfo cannot be read: %w", p.config.LoginClaim, err)
	}
	return p.person(id.Subject, all), a.Next, nil
}

// supplement adds the claims that many providers leave out of the token. With an error, it returns the token's own.
func supplement(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, subject string, signed claims) (claims, error) {
	if provider.UserInfoEndpoint() == "" {
		return signed, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return signed, err
	}
	all := claims{}
	if info.Subject != subject || info.Claims(&all) != nil {
		return signed, errors.New("it is not about this person")
	}
	// Each email_verified speaks of the address beside it.
	if signed["email"] == nil {
		delete(signed, "email_verified")
	} else if !slices.Equal(signed.texts("email"), all.texts("email")) {
		delete(all, "email_verified")
	}
	maps.Copy(all, signed)
	return all, nil
}

type claims map[string]json.RawMessage

// texts reads a claim that is a string or a list of them.
func (c claims) texts(name string) (list []string) {
	var one string
	if json.Unmarshal(c[name], &one) == nil && one != "" {
		return []string{one}
	}
	_ = json.Unmarshal(c[name], &list) // anything else counts for nothing
	return list
}

func (c claims) text(name string) string { return cmp.Or(c.texts(name)...) }

func (p *Provider) person(subject string, c claims) store.Person {
	var email string
	if strings.Trim(string(c["email_verified"]), `"`) == "true" {
		email = strings.ToLower(c.text("email"))
	}
	who := store.Person{Name: cmp.Or(email, c.text(p.config.LoginClaim), subject), Logins: append(c.texts(p.config.LoginClaim), c.texts("email")...)}
	facts := map[string][]string{"subject": {subject}, "group": c.texts(p.config.GroupsClaim)}
	if at := strings.LastIndexByte(email, '@'); at > 0 {
		facts["email"], facts["domain"] = []string{email}, []string{email[at+1:]}
	}
	for _, r := range p.rules {
		if slices.Contains(facts[r.kind], r.value) && r.role.Includes(who.Role) {
			who.Role = r.role
		}
	}
	return who
}

type rule struct {
	role        store.Role
	kind, value string
}

func parseRules(written []string) (rules []rule, err error) {
	for _, text := range written {
		name, condition, _ := strings.Cut(text, "=")
		var r rule
		r.kind, r.value, _ = strings.Cut(condition, ":")
		if r.role, err = store.ParseRole(name); err != nil {
			return nil, fmt.Errorf("--oidc-role %s: %w", text, err)
		}
		if r.value == "" || !slices.Contains([]string{"group", "email", "domain", "subject"}, r.kind) {
			return nil, fmt.Errorf("--oidc-role %s: after the role and =, write group:NAME, email:ADDRESS, domain:NAME or subject:ID", text)
		}
		if r.kind == "email" || r.kind == "domain" {
			r.value = strings.ToLower(r.value)
		}
		rules = append(rules, r)
	}
	return rules, nil
}
