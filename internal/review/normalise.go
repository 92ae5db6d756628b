package review

import (
	"slices"
	"strings"
)

// normalise rewrites a test's code, in place, so that what cannot bear on its
// result is gone: the choices of formatters, the names that the change replaced,
// and the wording of messages.
func (r *reviewer) normalise(lang language, phrases []phrase, statements bool) []phrase {
	for i, p := range phrases {
		p = r.unqualify(unwrap(lang, p))
		for j := range p {
			n := &p[j]
			switch n.kind {
			case word:
				if was := r.formerly[n.text]; was != "" {
					n.text = was
				}
			case number:
				n.text = strings.ToLower(strings.ReplaceAll(n.text, "_", ""))
			case quoted:
				n.text = requote(lang, n.text)
			case group:
				n.phrases = r.normalise(lang, n.phrases, !n.list)
			default:
			}
		}
		phrases[i] = withoutMessage(lang, p)
	}
	return slices.DeleteFunc(phrases, func(p phrase) bool { return statements && isIdle(lang, p) })
}

// unwrap drops the round brackets that formatters add to break a line, or around
// an arrow function's one parameter.
func unwrap(lang language, p phrase) phrase {
	if lang == golang {
		return p
	}
	// kept stands for what is before from. It stays nil while nothing has changed.
	var kept phrase
	from := 0
	for i, n := range p {
		if n.text != "(" || len(n.phrases) != 1 {
			continue
		}
		whole := oneOf(p.at(i-1), "= assert return => ==") && (i+1 == len(p) || p.at(i+1) == ",")
		if inner := n.phrases[0]; whole || p.at(i+1) == "=>" && len(inner) == 1 {
			kept, from = append(append(kept, p[from:i]...), unwrap(lang, inner)...), i+1
			kept[len(kept)-1].end = n.end
		}
	}
	if kept == nil {
		return p
	}
	return append(kept, p[from:]...)
}

// unqualify drops the package from before a name that has moved to another.
func (r *reviewer) unqualify(p phrase) phrase {
	if len(r.moved) == 0 {
		return p
	}
	kept := make(phrase, 0, len(p))
	for _, n := range p {
		if i := len(kept); i >= 2 && n.kind == word && r.moved[n.text] && oneOf(kept.at(i-1), ". ::") && kept[i-2].kind == word && r.packages[kept[i-2].text] && kept.at(i-3) != "." {
			n.start, kept = kept[i-2].start, kept[:i-2]
		}
		kept = append(kept, n)
	}
	return kept
}

func requote(lang language, text string) string {
	if lang != javascript && lang != python && lang != ruby || len(text) < 2 {
		return text
	}
	prefix := len(text) - len(strings.TrimLeft(text, "rbfuRBFU"))
	body := text[prefix:]
	if len(body) < 2 || body[0] != '\'' && body[0] != '"' || lang == ruby && mentions(body, `\ #{`) {
		return text
	}
	body = strings.ReplaceAll(strings.ReplaceAll(body[1:len(body)-1], `\'`, `'`), `\"`, `"`)
	return strings.TrimPrefix(strings.ToLower(text[:prefix]), "u") + `"` + body + `"`
}

// failure stands for any of Go's ways to fail a test.
const failure = "Fail"

func withoutMessage(lang language, p phrase) phrase {
	switch {
	case lang == golang && isCallOnT(p, "Error Errorf Fatal Fatalf Fail FailNow"):
		p[2].text, p[3].phrases = failure, nil
	case lang == golang && isCallOnT(p, "Run") && len(p[3].phrases) > 0 && len(p[3].phrases[0]) == 1 && p[3].phrases[0][0].kind == quoted:
		p[3].phrases[0][0].text = `""`
	case lang == python && p.at(0) == "assert" && p.index(",") > 1:
		return p[:p.index(",")]
	}
	return p
}

func isCallOnT(p phrase, methods string) bool {
	return len(p) == 4 && oneOf(p.at(0), "t b f tb") && p.at(1) == "." && oneOf(p.at(2), methods) && p.at(3) == "("
}

// isIdle reports whether a statement only talks: a docstring, or a log of plain values.
func isIdle(lang language, p phrase) bool {
	if lang == python {
		return len(p) == 1 && (p[0].kind == quoted || p[0].text == "pass")
	}
	if lang == golang && isCallOnT(p, "Log Logf Helper Parallel") {
		return !slices.ContainsFunc(p[3].phrases, func(argument phrase) bool { return argument.index("(") >= 0 })
	}
	middle := len(p) / 2 // a, b := a, b
	return lang == golang && p.at(middle) == ":=" && spell(p[:middle]) == spell(p[middle+1:]) && p.index("( [ . *") < 0
}
