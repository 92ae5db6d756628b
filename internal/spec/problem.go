package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Pos is a place in a file. The zero Pos means "not written".
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// A Problem is a mistake in a proof file.
type Problem struct {
	Pos
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// maxProblems bounds those that are told.
const maxProblems = 1000

// Problems is every mistake that was found, as one error.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = fmt.Sprintf("%s: %s\n  hint: %s", problem.Pos, problem.Message, problem.Hint)
	}
	return strings.Join(lines, "\n")
}

func (p *Problems) add(at Pos, message, hint string) { *p = append(*p, Problem{at, message, hint}) }

// err orders the problems, and drops the repeats that anchors and flows cause.
func (p Problems) err() error {
	if len(p) == 0 {
		return nil
	}
	slices.SortStableFunc(p, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	p = slices.CompactFunc(p, func(a, b Problem) bool { return a.Pos == b.Pos && a.Message == b.Message })
	if len(p) > maxProblems {
		return append(p[:maxProblems], Problem{p[maxProblems].Pos, "there are more mistakes from here on", "mend those above first"})
	}
	return p
}

// Suggest returns a hint for a name that is none of the known ones.
func Suggest(name string, known []string) string {
	known = slices.Sorted(slices.Values(known))
	best, least := "", min(2, len(name)/2)+1
	for _, candidate := range known {
		const longest = 200 // the work grows with the square
		if max(len(name)-len(candidate), len(candidate)-len(name)) >= least || len(name) > longest {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	const most = 40
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %s?", best)
	case len(known) == 0:
		return "there are none here"
	case len(known) > most:
		known = append(known[:most], "…")
	}
	return "choose from " + strings.Join(known, ", ")
}

// distance counts the edits between two words.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
