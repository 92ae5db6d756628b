package tap

import (
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
)

// A subscriber follows a connection's subscriptions. Redis confirms each channel of a
// command apart, and in RESP2 those, like messages, look like any other list.
type subscriber struct {
	// channels holds what is subscribed to, by the command that does so.
	channels map[string]map[string]bool
	// owed counts the confirmations still to come of the command that was answered last.
	owed int
	// pushes says that the connection speaks RESP3, in which a subscriber may ask for lists too.
	pushes bool
}

// family gives the command that subscribes, for itself or for its opposite, and otherwise "".
func family(name string) string {
	switch name {
	case "SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE":
		return strings.Replace(name, "UN", "", 1)
	}
	return ""
}

// listening reports whether a list that is not a push may be a message.
func (s *subscriber) listening() bool {
	for _, channels := range s.channels {
		if len(channels) > 0 {
			return !s.pushes
		}
	}
	return false
}

// confirm takes a confirmation, and reports whether it is the first for a command, which may be nil.
func (s *subscriber) confirm(kind string, channel expr.Value, command *seen.Command) (answers bool) {
	if s.channels == nil {
		s.channels = map[string]map[string]bool{"SUBSCRIBE": {}, "PSUBSCRIBE": {}, "SSUBSCRIBE": {}}
	}
	channels := s.channels[family(kind)]
	if s.owed > 0 {
		s.owed--
	} else if answers = command != nil && command.Args[0] == kind; answers && len(command.Args) > 1 {
		s.owed = len(command.Args) - 2
	} else if answers {
		s.owed = max(0, len(channels)-1) // it leaves them all
	}
	if name, named := channel.(expr.String); named && kind == family(kind) {
		channels[string(name)] = true
	} else if named {
		delete(channels, string(name))
	}
	return answers
}
