// Package subid finds the caller's subordinate ids, and does work among them.
//
// The files of an image have many owners. To an ordinary user's process those are
// strangers, whose files it can neither copy nor remove. In a user namespace that
// maps them it can, so the binary runs itself there.
package subid

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// Count is the number of ids in a range, and Self is the one that the caller has
// in a namespace that maps it.
const (
	Count = 65536
	Self  = 1000
)

// IDs are host ids for the users, or for the groups, of a namespace. Id n is
// First+n, but for Self, which is Own.
type IDs struct{ First, Own int }

// Host returns the host's id for one in the namespace.
func (ids IDs) Host(id int) int {
	if id == Self {
		return ids.Own
	}
	return ids.First + id
}

// Inside is the reverse of Host. It gives Self for an id that is not mapped.
func (ids IDs) Inside(host int) int {
	if host == ids.Own || host < ids.First || host >= ids.First+Count {
		return Self
	}
	return host - ids.First
}

// Extents lists the lines of an id map: the first id inside, the first outside, and how many.
func (ids IDs) Extents() [][3]int {
	return [][3]int{{0, ids.First, Self}, {Self, ids.Own, 1}, {Self + 1, ids.First + Self + 1, Count - Self - 1}}
}

// A Range maps both users and groups.
type Range struct{ Users, Groups IDs }

// Find returns the range that the system gives the caller. Its error says how to get one.
func Find() (Range, error) {
	r := Range{Users: IDs{Own: os.Geteuid()}, Groups: IDs{Own: os.Getegid()}}
	names := []string{strconv.Itoa(r.Users.Own), os.Getenv("USER")}
	if account, err := user.LookupId(names[0]); err == nil {
		names[1] = account.Username
	}
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			return r, fmt.Errorf("%s is not installed; on Debian or Ubuntu, run: sudo apt-get install uidmap", program)
		}
	}
	for i, ids := range []*IDs{&r.Users, &r.Groups} {
		file := []string{"/etc/subuid", "/etc/subgid"}[i]
		if table, err := os.Open(file); err == nil {
			ids.First, _ = first(table, names, ids.Own), table.Close()
		}
		if ids.First == 0 {
			return r, fmt.Errorf("%s gives you no range of %d ids; with a range that no one else has there, run: "+
				"sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER", file, Count)
		}
	}
	return r, nil
}

// first returns the start of a range that a table gives to one of names, or 0. It stops at
// a line of more than 64 KiB.
func first(table io.Reader, names []string, own int) int {
	for lines := bufio.NewScanner(table); lines.Scan(); {
		fields := strings.Split(strings.TrimSpace(lines.Text()), ":")
		if len(fields) < 3 || fields[0] == "" || !slices.Contains(names, fields[0]) {
			continue
		}
		start, count := number(fields[1]), number(fields[2])
		if start > 0 && count >= Count && start+Count <= math.MaxUint32 && (own < start || own >= start+Count) {
			return start
		}
	}
	return 0
}

// number reads as newuidmap does, for which 0100000 is octal. It gives 0 for what is no id.
func number(text string) int {
	n, err := strconv.ParseUint(text, 0, 32)
	if err != nil || strings.ContainsAny(text, "_oO") || strings.HasPrefix(strings.ToLower(text), "0b") { // which only Go reads
		return 0
	}
	return int(n)
}

// Map gives the range to a process that has just made its user namespace.
func (r Range) Map(pid int) error {
	done := make(chan error)
	for program, ids := range map[string]IDs{"newuidmap": r.Users, "newgidmap": r.Groups} {
		args := []string{strconv.Itoa(pid)}
		for _, extent := range ids.Extents() {
			args = append(args, strconv.Itoa(extent[0]), strconv.Itoa(extent[1]), strconv.Itoa(extent[2]))
		}
		go func() {
			said, err := exec.Command(program, args...).CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(said))
			}
			done <- err
		}()
	}
	return errors.Join(<-done, <-done)
}
