package script

import (
	"slices"
	"strings"
)

// find follows the actions of find, and returns the paths that it would print.
func (s *shell) find(args []string) string {
	for len(args) > 0 && oneOf(args[0], "-H -L -P -E -x") {
		args = args[1:]
	}
	n := slices.IndexFunc(append(slices.Clone(args), "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	starts, tests := args[:n], args[n:]
	if n == 0 {
		starts = []string{"."}
	}
	s.touch(List, false, starts...)
	found := matches(starts, tests)
	out := strings.Join(found, "\n") + "\n"
	for i, arg := range tests {
		switch rest := tests[i+1:]; {
		case s.err != nil:
			return Unknown
		case arg == "-delete":
			s.touch(Delete, !picks(tests), found...)
		case oneOf(arg, "-fprint -fprint0 -fprintf -fls") && len(rest) > 0:
			s.touch(Write, false, rest[0])
		case oneOf(arg, "-exec -execdir -ok -okdir"):
			end := slices.IndexFunc(append(slices.Clone(rest), ";"), func(arg string) bool { return arg == ";" || arg == "+" })
			out = ""
			for _, name := range found {
				out += s.run(s.fill(rest[:end], "{}", name), "")
			}
		}
	}
	return out
}

// picks reports whether find's tests take only some of what is there.
func picks(tests []string) (picked bool) {
	depth := 0
	for i, test := range tests {
		switch {
		case test == "-delete" || strings.HasPrefix(test, "-exec") || strings.HasPrefix(test, "-print"):
			return picked // a test after an action does not limit it
		case test == "(":
			depth++
		case test == ")":
			depth--
		case oneOf(test, "-o -or") && depth == 0:
			picked = false // nor does one in another branch, as in -name .git -prune -o
		case i > 0 && oneOf(tests[i-1], "! -not"):
		case oneOf(test, "-name -iname -path -ipath -regex") && i+1 < len(tests) && strings.Trim(tests[i+1], "*./") != "",
			oneOf(test, "-empty -newer -mtime -mmin -size -xtype"):
			picked = true
		}
	}
	return picked
}

func matches(starts, tests []string) (found []string) {
	if !picks(tests) {
		for _, start := range starts {
			found = append(found, start+"/*")
		}
		return found
	}
	var names []string
	for i, test := range tests {
		if oneOf(test, "-name -iname") && i+1 < len(tests) && (i == 0 || !oneOf(tests[i-1], "! -not")) && (i+2 == len(tests) || tests[i+2] != "-prune") {
			names = append(names, "/"+tests[i+1])
		}
	}
	if len(names) == 0 {
		names = []string{""}
	}
	for _, start := range starts[:min(len(starts), maxSteps/len(names))] {
		for _, name := range names {
			found = append(found, start+"/"+Some+name)
		}
	}
	return found
}
