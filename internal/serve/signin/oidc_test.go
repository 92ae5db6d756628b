package signin

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"proofrig/internal/serve/store"
)

func TestWhoComesIn(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	stranger, _ := rsa.GenerateKey(rand.Reader, 2048)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	var userinfo atomic.Pointer[string]
	// The code is the token that it is exchanged for.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys", "userinfo_endpoint": "%[1]s/me"}`, "http://"+r.Host)
		case r.URL.Path == "/me":
			fmt.Fprint(w, *userinfo.Load())
		case r.URL.Path != "/token":
			provider.ServeHTTP(w, r)
		case r.FormValue("code_verifier") != "":
			_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "made-up", "id_token": r.FormValue("code")})
		}
	}))
	defer server.Close()
	provider.SetIssuer(server.URL)
	p := New(Config{Issuer: server.URL, ClientID: "rig", GroupsClaim: "groups", LoginClaim: "preferred_username", Roles: []string{
		"maintainer=group:platform", "owner=email:Product@example.test", "viewer=domain:example.test",
	}}, "https://rig.test/oidc/callback")

	const refused, verified = "refused", `"email_verified": true, "email": `
	for name, test := range map[string]struct {
		claims, state, info, from string
		key                       *rsa.PrivateKey
		want                      store.Role
	}{
		"a group":                {claims: verified + `"a@example.test", "groups": ["x", "platform"]`, want: store.Maintainer},
		"an address":             {claims: verified + `"PRODUCT@example.test"`, want: store.Owner},
		"a domain":               {claims: verified + `"a@example.test"`, want: store.Viewer},
		"another domain":         {claims: verified + `"a@example.test@other.example"`},
		"an unverified address":  {claims: `"email": "product@example.test"`},
		"another nonce":          {claims: `"groups": "platform", "nonce": "other"`, want: refused},
		"another client":         {claims: `"groups": "platform", "aud": "other"`, want: refused},
		"an old token":           {claims: `"groups": "platform", "exp": 1`, want: refused},
		"another key":            {claims: `"groups": "platform"`, key: stranger, want: refused},
		"another party":          {claims: `"groups": "platform", "aud": ["rig", "other"], "azp": "other"`, want: refused},
		"a shared token":         {claims: `"groups": "platform", "aud": ["rig", "other"]`, want: refused},
		"a shared token of ours": {claims: `"groups": "platform", "aud": ["rig", "other"], "azp": "rig"`, want: store.Maintainer},
		"another provider":       {claims: `"groups": "platform"`, from: "https://other.example", want: refused},
		"a group from userinfo":  {info: `{"sub": "1", "groups": ["platform"]}`, want: store.Maintainer},
		"another's userinfo":     {claims: `"preferred_username": "a"`, info: `{"sub": "2", "groups": ["platform"]}`},
		"a login out of reach":   {claims: `"groups": "platform"`, info: "down", want: refused},
		"a borrowed proof":       {claims: `"email_verified": true`, info: `{"sub": "1", "email": "product@example.test", "email_verified": false}`},
		"another browser":        {claims: `"groups": "platform"`, state: "other", want: refused},
	} {
		userinfo.Store(new(cmp.Or(test.info, `{"sub": "1"}`)))
		address, memo, err := p.Begin(t.Context(), "/next")
		if err != nil {
			t.Fatal(err)
		}
		asked, _ := url.Parse(address)
		all := map[string]any{"iss": server.URL, "aud": "rig", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Query().Get("nonce")}
		if err := json.Unmarshal(fmt.Appendf(nil, "{%s}", test.claims), &all); err != nil {
			t.Fatal(err)
		}
		claims, _ := json.Marshal(all)
		if test.key == nil {
			test.key = key
		}
		who, next, err := p.Finish(t.Context(), memo, url.Values{
			"iss": {cmp.Or(test.from, server.URL)}, "state": {asked.Query().Get("state") + test.state}, "code": {oidctest.SignIDToken(test.key, "key", oidc.RS256, string(claims))},
		})
		if (err != nil) != (test.want == refused) || err == nil && (who.Role != test.want || next != "/next") {
			t.Errorf("%s: %+v, %v", name, who, err)
		}
	}
}
