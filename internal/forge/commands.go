package forge

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The words that follow /proofrig in a comment.
const (
	// Accept clears the review items whose ids follow.
	Accept = "accept"
	// Allow lets a fork's commit run. It takes the commit's full id, as an author
	// could prepare two commits that share a short one.
	Allow = "allow"
)

const (
	reviewIDLength = 32
	// maxAsked bounds the requests that a crowd of commenters can cause.
	maxAsked = 100
	// maxCommands bounds the ids of one comment.
	maxCommands = 500
)

// A Command is one id that a comment accepts or allows.
type Command struct {
	Verb, ID string
	By       User
	Comment  int64
	// Refused says why it does not count, and is empty if it does.
	Refused string
}

// Commands are those of one pull request, oldest first.
type Commands []Command

// Counted returns the ids of a verb's commands that count, sorted, each once.
func (all Commands) Counted(verb string) (ids []string) {
	for _, c := range all {
		if c.Verb == verb && c.Refused == "" {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// ReadCommands finds the commands in a pull request's comments, and decides which
// count: those of a maintainer, in a comment that no app wrote and no one has edited,
// and for Accept not those of the pull request's author.
func ReadCommands(ctx context.Context, f Forge, pull Pull, comments []Comment) (all Commands, err error) {
	maintainers := map[User]bool{}
	for _, comment := range comments {
		for _, c := range parseCommands(comment.Body) {
			c.By, c.Comment = comment.Author, comment.ID
			if c.Refused == "" {
				if c.Refused, err = refusal(ctx, f, pull, comment, c.Verb, maintainers); err != nil {
					return nil, err
				}
			}
			all = append(all, c)
		}
	}
	return all, nil
}

func refusal(ctx context.Context, f Forge, pull Pull, comment Comment, verb string, maintainers map[User]bool) (_ string, err error) {
	who := comment.Author
	_, asked := maintainers[who]
	switch {
	case verb == Accept && who.Is(pull.Author):
		return "the author cannot accept their own change", nil
	case comment.Program: // a coding agent, or a bot that repeats what it is told
		return "an app wrote the comment, and a person must", nil
	case comment.Edited: // others with write access can edit it, and it keeps its author's name
		return "the comment was edited; write a new one", nil
	case !asked && len(maintainers) == maxAsked:
		return "too many people have given commands here", nil
	case !asked:
		if maintainers[who], err = f.Maintainer(ctx, who); err != nil {
			return "", fmt.Errorf("ask whether %s is a maintainer: %w", who.Login, err)
		}
	}
	if !maintainers[who] {
		return "only a maintainer can " + verb, nil
	}
	return "", nil
}

// parseCommands takes the lines that begin with /proofrig, and refuses any that a reader
// might not see as the writer's own words. Each forge has a Markdown of its own, and a
// reply by mail can repeat proofrig's hint with no sign of quotation. So it does not
// ask where a quotation ends: only one paragraph of plain text may come first.
func parseCommands(body string) (commands []Command) {
	if !strings.Contains(body, "/proofrig") || strings.HasPrefix(body, markerStart) { // the latter quotes the change, and its account may be a maintainer's
		return nil
	}
	span, markup := regexp.MustCompile("`[^`]+`"), regexp.MustCompile("[<>[\\\\`]|~~|\\$\\$|^\\s*(---|___|\\+\\+\\+|;;;)")
	paragraphs, inParagraph, plain := 0, false, true
	for line := range strings.Lines(body) {
		found := parseLine(line)
		for _, c := range found {
			if !plain || paragraphs > 1 || !strings.HasPrefix(line, "/") {
				c.Refused = "it could be quoted text; start a new comment with it"
			}
			commands = append(commands, c)
		}
		if len(commands) > maxCommands {
			return []Command{{Verb: commands[0].Verb, Refused: fmt.Sprintf("a comment takes up to %d ids; write several", maxCommands)}}
		}
		prose := len(found) == 0 && strings.TrimSpace(line) != ""
		if prose && !inParagraph {
			paragraphs++
		}
		inParagraph, plain = prose, plain && !markup.MatchString(span.ReplaceAllString(line, ""))
	}
	return commands
}

// parseLine reads ids up to the first word that is none, so that a reason may follow.
func parseLine(line string) (commands []Command) {
	words := strings.FieldsFunc(strings.ToLower(line), func(c rune) bool { return c == ',' || c == '`' || unicode.IsSpace(c) })
	if len(words) < 2 || words[0] != "/proofrig" || words[1] != Accept && words[1] != Allow {
		return nil
	}
	verb := words[1]
	for _, id := range words[2:] {
		if id = strings.TrimRight(id, ".:;"); verb == Accept && !IsReviewID(id) || verb == Allow && !IsCommit(id) {
			break
		}
		commands = append(commands, Command{Verb: verb, ID: id})
	}
	if len(commands) == 0 {
		what := map[string]string{Accept: "a review item", Allow: "a commit"}[verb]
		return []Command{{Verb: verb, Refused: "it must be followed by the full id of " + what}}
	}
	return commands
}

// IsReviewID reports whether text has the form of a review item's id.
func IsReviewID(text string) bool { return len(text) == reviewIDLength && isHex(text) }
