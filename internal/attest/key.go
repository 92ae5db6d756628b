package attest

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"proofrig/internal/dirtree"
	"proofrig/internal/textfile"
)

// KeyVariable holds the text of a private key, where CI gives one.
const KeyVariable = "PROOFRIG_SIGNING_KEY"

const makeOne = "make one with: openssl genpkey -algorithm ed25519"

// A Key signs. It prints as its id, so that no log or crash report can hold it.
type Key struct {
	private func() ed25519.PrivateKey
	// encoded is the private key as its PEM text spells it.
	encoded func() []byte
}

// A Keyring finds the key that this machine signs with.
type Keyring struct {
	// State is the folder in which a key that was made here is kept.
	State string
	// Given is the value of KeyVariable, and nil if that is not set.
	Given *string
}

// TakeVariable removes KeyVariable from this process's environment and returns
// it, so that no child inherits it and no manifest can name it as a secret.
func TakeVariable() *string {
	text, set := os.LookupEnv(KeyVariable)
	if !set {
		return nil
	}
	_ = os.Unsetenv(KeyVariable) // fails only for a name that is not valid
	return &text
}

// Origin says where the key comes from.
func (k Keyring) Origin() string {
	if k.Given != nil {
		return "$" + KeyVariable
	}
	return filepath.Join(k.State, "keys", "signing.pem")
}

// Find returns the key, or an error that is fs.ErrNotExist if there is none yet.
func (k Keyring) Find() (*Key, error) {
	var text []byte
	var err error
	if k.Given == nil {
		text, err = os.ReadFile(k.Origin())
	} else if text = []byte(strings.ReplaceAll(*k.Given, `\n`, "\n")); *k.Given == "" {
		// A secret that CI withheld must not quietly give way to a key that no one knows.
		err = fmt.Errorf("%s is empty; give it a private key, or unset it to use this machine's own", k.Origin())
	}
	if err != nil {
		return nil, err
	}
	key, err := parsePrivate(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w; %s", k.Origin(), err, makeOne)
	}
	return key, nil
}

// Open returns the key, and makes it on first use.
func (k Keyring) Open() (*Key, error) {
	if key, err := k.Find(); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := create(k.Origin()); err != nil {
		return nil, fmt.Errorf("make a signing key: %w", err)
	}
	return k.Find()
}

// create never replaces a key, so runs that begin together agree on one.
func create(name string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700)); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), dirtree.Unwritten)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// parsePrivate's errors follow the name of the text, and never quote it.
func parsePrivate(text []byte) (*Key, error) {
	block, _ := pem.Decode(bytes.TrimSpace(textfile.CleanIfText(text)))
	if block == nil {
		return nil, errors.New("must hold the text of a private key in PEM form")
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	private, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, errors.New("holds no unencrypted Ed25519 private key in PKCS #8 form")
	}
	encoded := bytes.Split(pem.EncodeToMemory(&pem.Block{Bytes: block.Bytes}), []byte("\n"))[1]
	return &Key{func() ed25519.PrivateKey { return private }, func() []byte { return encoded }}, nil
}

// In reports whether data holds a copy of the key's file.
func (k *Key) In(data []byte) bool { return bytes.Contains(data, k.encoded()) }

// Public returns the half that checks signatures.
func (k *Key) Public() PublicKey { return PublicKey(k.private().Public().(ed25519.PublicKey)) }

func (k *Key) String() string { return k.Public().ID() }

// Sign is for dsse.Signer.
func (k *Key) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private(), data), nil
}

// KeyID is for dsse.Signer.
func (k *Key) KeyID() (string, error) { return k.Public().KeyID() }

// A PublicKey checks signatures.
type PublicKey ed25519.PublicKey

// ParsePublic reads every key of a PEM file.
func ParsePublic(text []byte) (keys []PublicKey, err error) {
	text = textfile.CleanIfText(text)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, errors.New("it holds a private key; give its public half, which proofrig key prints")
		}
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, fmt.Errorf("its key number %d is no Ed25519 public key", len(keys)+1)
		}
		keys = append(keys, PublicKey(key))
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no public key in PEM form; proofrig key prints one where the bundle was signed")
	}
	return keys, nil
}

// PEM is the form in which people pass the key around.
func (p PublicKey) PEM() string {
	der, _ := x509.MarshalPKIXPublicKey(p.Public()) // an Ed25519 key always encodes
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

// ID is the key's fingerprint, as SSH writes one.
func (p PublicKey) ID() string {
	id, _ := p.KeyID() // an Ed25519 key always has one
	return id
}

// KeyID is for dsse.Verifier.
func (p PublicKey) KeyID() (string, error) { return dsse.SHA256KeyID(p.Public()) }

// Public is for dsse.Verifier.
func (p PublicKey) Public() crypto.PublicKey { return ed25519.PublicKey(p) }

// Verify is for dsse.Verifier.
func (p PublicKey) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(ed25519.PublicKey(p), data, signature) {
		return errors.New("wrong signature")
	}
	return nil
}
