// Package review finds what in a change needs a person: tests that were weakened,
// checkers that were silenced, secrets, dependencies, and files out of scope.
//
// It is given the two versions of each file, never a patch, so no attribute or
// setting of the change can hide text from it. Code is compared as tokens, and
// across files, so layout, renames and moves make no difference. It runs nothing.
package review

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/textfile"
)

// A File is one path at which base and head differ.
type File struct {
	Path string
	// Before is nil if the file is new, and After if it is deleted.
	Before, After *Content
	// Proof marks a proof file. Its edits have items of their own, so it is
	// searched for secrets and nothing else.
	Proof bool
	// Pinned says that the base's version ran in its place.
	Pinned bool
	// OutOfScope says that the policy does not let a change touch it.
	OutOfScope bool
}

// Content is one version of a file.
type Content struct {
	// ID identifies all of it, with its mode.
	ID   string
	Data []byte
	// Partial says that Data is not all that the path stands for: it is the start
	// of a huge file, the target of a link, or the id of a submodule's commit.
	Partial bool
}

// A Result is what a change's review found.
type Result struct {
	// Items are at their default levels, the most serious first.
	Items []record.ReviewItem
	// Secrets are the values that were found. No item holds one, and the caller
	// must keep them out of all else that it writes.
	Secrets []string
}

// A change is a File, with what the review has made of it.
type change struct {
	File
	role role
	// old and now are never nil. A version that does not exist is empty.
	old, now *version
	remarks  map[record.ReviewKind][]remark
}

// A version is a file's text and, if it is in a known language, its structure.
type version struct {
	change *change
	text   string
	// code is nil for what is not read as code.
	code    *lexer
	phrases []phrase
	units   []*unit
	imports map[string]imported
	// breaks holds the offsets of the line breaks, once a line is asked for.
	breaks []int
}

// A remark is one thing to say of a file. It may quote either version, or both.
type remark struct {
	line          int
	what          string
	before, after string
}

// A reviewer is the state of one review.
type reviewer struct {
	changes []*change
	seed    maphash.Seed
	// mask hides the secrets in text that is quoted.
	mask *strings.Replacer
	// tokens counts those of all versions that have been read as code.
	tokens int
	names
}

// Change reviews the files that differ. declared holds the values of the
// secrets that the manifests name.
func Change(files []File, declared []string) Result {
	r := &reviewer{seed: maphash.MakeSeed()}
	for _, file := range files {
		c := &change{File: file, role: roleOf(file.Path), remarks: map[record.ReviewKind][]remark{}}
		c.old, c.now = r.read(c, file.Before), r.read(c, file.After)
		r.changes = append(r.changes, c)
	}
	secrets := r.findSecrets(declared)
	all := r.changes
	r.changes = slices.DeleteFunc(slices.Clone(all), func(c *change) bool { return c.Proof })

	marks := r.findMarks() // before the tests are normalised
	r.reviewTests()
	r.reviewMarks(marks)
	r.reviewData()
	r.reviewSettings()
	for _, c := range r.changes {
		c.reviewPolicy()
	}

	result := Result{Secrets: secrets}
	for _, kind := range record.ReviewKinds() {
		for _, c := range all {
			if remarks := c.remarks[kind]; len(remarks) > 0 {
				result.Items = append(result.Items, c.item(kind, remarks))
			}
		}
	}
	return result
}

// maxTokens bounds the code of one change, which takes some 200 bytes a token to hold.
const maxTokens = 3_000_000

func (r *reviewer) read(c *change, content *Content) *version {
	v := &version{change: c}
	if content == nil {
		return v
	}
	v.text = string(textfile.CleanIfText(content.Data))
	lang := languageOf(c.Path)
	if lang == "" || content.Partial || len(v.text) > maxParsed || c.Proof || !oneOfRoles(c.role, plain, testCode, mock, runner) {
		return v
	}
	if r.tokens <= maxTokens {
		v.code = lex(lang, v.text)
		r.tokens += len(v.code.code) + len(v.code.comments)
	}
	if r.tokens > maxTokens {
		// Lines show less than code does, so bulk must not be a way past the review.
		c.say(record.Partial, remark{what: fmt.Sprintf("The changed code has over %d tokens, so this file was compared only as lines", maxTokens)})
		v.code = nil
		return v
	}
	v.phrases = parse(v.code)
	return v
}

func oneOfRoles(r role, roles ...role) bool { return slices.Contains(roles, r) }

// how says what became of the file.
func (c *change) how() string {
	switch {
	case c.Before == nil:
		return "added"
	case c.After == nil:
		return "deleted"
	default:
		return "edited"
	}
}

func (c *change) say(kind record.ReviewKind, r remark) { c.remarks[kind] = append(c.remarks[kind], r) }

func (c *change) reviewPolicy() {
	if c.OutOfScope {
		c.say(record.OutOfScope, remark{what: "This file is " + c.how() + ", and policy.scope does not include it"})
	}
	if !c.Pinned {
		return
	}
	// What is merged is not what ran. That is harmless only of a test that is purely added.
	kind := record.TestChanged
	if len(c.remarks[record.TestChanged]) == 0 && len(c.remarks[record.TestAdded]) > 0 && IsTest(c.Path) {
		kind = record.TestAdded
	}
	c.remarks[kind] = slices.Insert(c.remarks[kind], 0, remark{what: "This file is " + c.how() + ", but policy.pin kept it as the base has it, so that is untested"})
}

// item puts a file's remarks of one kind together. Its id covers both versions
// of the file whole, so accepting it agrees to nothing that is edited later.
func (c *change) item(kind record.ReviewKind, remarks []remark) record.ReviewItem {
	const most = 12
	slices.SortStableFunc(remarks, func(a, b remark) int { return cmp.Compare(a.line, b.line) })
	remarks = slices.Compact(remarks)
	var lines []string
	for _, r := range remarks[:min(len(remarks), most)] {
		text := r.what
		if r.line > 0 {
			text += fmt.Sprintf(" (line %d)", r.line)
		}
		switch {
		case r.before != "" && r.after != "":
			text += ":\n  before: " + r.before + "\n  after:  " + r.after
		case r.before != "" || r.after != "":
			text += ": " + r.before + r.after
		default:
			text += "."
		}
		lines = append(lines, text)
	}
	if len(remarks) > most {
		lines = append(lines, fmt.Sprintf("And %d more; see the diff.", len(remarks)-most))
	}
	content := []string{cmp.Or(c.Before, new(Content)).ID, cmp.Or(c.After, new(Content)).ID}
	if kind == record.TestChanged { // what it says may rest on other files too
		content = append(content, fmt.Sprint(len(remarks)))
		for _, r := range remarks {
			content = append(content, r.what)
		}
	}
	return record.NewReviewItem(kind, c.Path, strings.Join(lines, "\n"), content...)
}
