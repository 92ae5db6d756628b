// Package attest signs and checks attestation.json: an in-toto statement about a
// source tree and a bundle's files, in a DSSE envelope, signed with Ed25519.
package attest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"proofrig/internal/jsonsize"
	"proofrig/internal/record"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	// predicateType ends in the version of the predicate and of the subjects' layout.
	predicateType = "urn:proofrig:verification:v1"
	sourceSubject = "source"
)

// MaxFiles is how many files an attestation may list.
const MaxFiles = 200_000

// A Claim is what an attestation says.
type Claim struct {
	// Tree is the git tree that was judged.
	Tree string
	// Files holds the SHA-256 of every other file of the bundle, by its path.
	Files map[string]string
	Predicate
}

// A Predicate repeats, for policy engines, what matters most in the record.
type Predicate struct {
	Run         string             `json:"run"`
	Verdict     record.Verdict     `json:"verdict"`
	Commit      string             `json:"commit"`
	Dirty       bool               `json:"dirty"`
	BaseCommit  string             `json:"baseCommit"`
	TrustSource record.TrustSource `json:"trustSource"`
	ProofDigest string             `json:"proofDigest"`
}

// About makes the claim for a record and the files of its bundle.
func About(r *record.Record, files map[string]string) Claim {
	head := r.Environment.Head
	c := Claim{head.Tree, files, Predicate{
		Run: r.ID, Verdict: r.Verdict, Commit: head.Commit, Dirty: head.Dirty, TrustSource: r.Trust.Source, ProofDigest: r.Trust.Digest,
	}}
	if base := r.Environment.Base; base != nil {
		c.BaseCommit = base.Commit
	}
	return c
}

type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Predicate `json:"predicate"`
}

type subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256  string `json:"sha256,omitempty"`
		GitTree string `json:"gitTree,omitempty"`
		// in-toto's library takes only a SHA-1 as gitTree.
		GitTreeSHA256 string `json:"gitTreeSha256,omitempty"`
	} `json:"digest"`
}

// Sign returns the contents of attestation.json.
func Sign(c Claim, key *Key) ([]byte, error) {
	const sha1Digits = 40
	source := subject{Name: sourceSubject}
	if len(c.Tree) == sha1Digits {
		source.Digest.GitTree = c.Tree
	} else {
		source.Digest.GitTreeSHA256 = c.Tree
	}
	s := statement{statementType, []subject{source}, predicateType, c.Predicate}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		file := subject{Name: name}
		if file.Digest.SHA256 = c.Files[name]; !utf8.ValidString(name) {
			file.Name = strconv.Quote(name) // JSON would lose its odd bytes
		}
		s.Subject = append(s.Subject, file)
	}
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	signer, err := dsse.NewEnvelopeSigner(key)
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(context.Background(), payloadType, payload)
	if err != nil {
		return nil, err
	}
	return encode(envelope), nil
}

// encode gives the one spelling of an envelope. It is part of the format.
func encode(envelope *dsse.Envelope) []byte {
	data, _ := json.Marshal(envelope) // strings always encode
	return append(data, '\n')
}

// An Attestation has been read, and no more: its Claim is anyone's word until
// Check has passed.
type Attestation struct {
	Claim
	envelope *dsse.Envelope
}

// Parse reads attestation.json. DSSE leaves the envelope itself unsigned, so any
// spelling of it but Sign's is refused: not one byte of a bundle can change.
func Parse(data []byte) (*Attestation, error) {
	a := &Attestation{envelope: new(dsse.Envelope)}
	if jsonsize.Check(data, 1) != nil || json.Unmarshal(data, a.envelope) != nil || a.envelope.PayloadType != payloadType || len(a.envelope.Signatures) != 1 {
		return nil, errors.New("it is not a DSSE envelope with one signature over an in-toto statement")
	}
	payload, payloadExact := decode(a.envelope.Payload)
	if _, exact := decode(a.envelope.Signatures[0].Sig); !exact || !payloadExact || !bytes.Equal(encode(a.envelope), data) {
		return nil, errors.New("it has been edited or reformatted")
	}
	if err := jsonsize.Check(payload, MaxFiles+1); err != nil {
		return nil, err
	}
	var s statement
	if json.Unmarshal(payload, &s) != nil || s.Type != statementType {
		return nil, errors.New("it holds no in-toto statement")
	}
	if s.PredicateType != predicateType {
		return nil, fmt.Errorf("its predicate is %.100q, and this proofrig reads %s; upgrade it", s.PredicateType, predicateType)
	}
	if len(s.Subject) == 0 || s.Subject[0].Name != sourceSubject {
		return nil, errors.New("it names no source tree")
	}
	a.Claim = Claim{s.Subject[0].Digest.GitTree + s.Subject[0].Digest.GitTreeSHA256, map[string]string{}, s.Predicate}
	for _, file := range s.Subject[1:] {
		if unquoted, err := strconv.Unquote(file.Name); err == nil && strings.HasPrefix(file.Name, `"`) {
			file.Name = unquoted
		}
		if _, twice := a.Files[file.Name]; twice {
			return nil, fmt.Errorf("it lists %.200q twice", file.Name)
		}
		a.Files[file.Name] = file.Digest.SHA256
	}
	return a, nil
}

func decode(text string) (data []byte, exact bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	return data, err == nil && base64.StdEncoding.EncodeToString(data) == text
}

// Signer is the id of the key that the attestation says it is signed with.
func (a *Attestation) Signer() string { return a.envelope.Signatures[0].KeyID }

// ErrUnknownSigner says that none of the keys at hand is the signer's.
var ErrUnknownSigner = errors.New("unknown signer")

// Check returns nil if one of the keys made the signature.
func (a *Attestation) Check(keys []PublicKey) error {
	i := slices.IndexFunc(keys, func(key PublicKey) bool { return key.ID() == a.Signer() })
	if i < 0 {
		return ErrUnknownSigner
	}
	verifier, err := dsse.NewEnvelopeVerifier(keys[i])
	if err == nil {
		_, err = verifier.Verify(context.Background(), a.envelope)
	}
	if err != nil {
		return errors.New("the signature does not match the statement, which was changed after it was signed")
	}
	return nil
}
