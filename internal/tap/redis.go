package tap

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/resp"
	"proofrig/internal/seen"
)

// maxReply is how much of a reply is kept.
const maxReply = 1 << 20

// Redis reads RESP2 and RESP3.
func Redis(l *link) decoder { return &redisDecoder{link: l} }

type redisDecoder struct {
	*link
	pending []*seen.Command
	subscriber
	// queued are the commands of a transaction that await its EXEC.
	queued        []*seen.Command
	inTransaction bool
	// unpaired is why replies can no longer be matched with their commands.
	unpaired string
}

func (*redisDecoder) holds() seen.Kind { return seen.Commands }

func (d *redisDecoder) abandon(reason string) {
	for len(d.pending) > 0 {
		d.answer(expr.Absent{Reason: reason}, "", 0)
	}
}

// unpair gives up on the replies. The commands can still be read.
func (d *redisDecoder) unpair(reason string) {
	d.unpaired = cmp.Or(d.unpaired, reason)
	for _, command := range slices.Concat(d.queued, d.pending) {
		d.log.Finish(command, func() { command.Unknown = d.unpaired })
	}
	d.queued, d.pending = nil, nil
}

func (d *redisDecoder) client(in *input) error {
	for {
		if err := in.more(); err != nil {
			return err
		}
		start := time.Now()
		args, err := resp.ReadCommand(in.Reader)
		switch {
		case err != nil:
			return err
		case len(args) == 0:
			continue
		case !isWord(args[0]):
			return errors.New("it is not the Redis protocol")
		case len(d.pending)+len(d.queued) >= maxPending:
			return errTooManyPending
		}
		args[0] = strings.ToUpper(args[0])
		command := &seen.Command{Head: d.head(), Args: args}
		command.At, d.pending = start, append(d.pending, command)
		// An idle worker sits in a blocking read, and that is no work in progress.
		d.log.Begin(command, !slices.ContainsFunc([]string{"BL", "BR", "BZ", "XREAD"}, func(prefix string) bool { return strings.HasPrefix(args[0], prefix) }))
		if d.unpaired != "" || endsPairing(args) {
			d.unpair("replies are not followed after " + args[0])
		}
	}
}

// endsPairing reports a command after which there is no longer one reply to each.
func endsPairing(args []string) bool {
	if args[0] == "CLIENT" {
		return len(args) > 2 && strings.EqualFold(args[1], "REPLY") && !strings.EqualFold(args[2], "ON")
	}
	return slices.Contains([]string{"MONITOR", "SYNC", "PSYNC", "REPLCONF"}, args[0]) || args[0] == "SCRIPT" && len(args) > 1 && strings.EqualFold(args[1], "DEBUG")
}

func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > '~' })
}

func (d *redisDecoder) server(in *input) error {
	for d.unpaired == "" {
		start := in.offset()
		message, err := resp.ReadMessage(in.Reader)
		size := int(in.offset() - start)
		refusal, refused := errors.AsType[resp.Refusal](err)
		switch {
		case errors.Is(err, resp.ErrProtocol):
			d.unpair("a reply could not be decoded: " + err.Error())
		case err != nil && !refused:
			return err
		case d.publication(message), message.Pushed:
		case len(d.pending) == 0, d.owed > 0:
			d.unpair("the server said something that was not asked for")
		case message.Value == expr.String("QUEUED") && family(d.pending[0].Args[0]) != "":
			d.unpair("replies are not followed after a transaction that subscribes")
		case size > maxReply:
			d.follow(d.pending[0], message, "")
			d.answer(expr.Absent{Reason: "the reply is over the 1 MiB that is kept"}, "", 1)
		default:
			d.follow(d.pending[0], message, refusal)
			d.answer(message.Value, string(refusal), size)
		}
	}
	_, err := io.Copy(io.Discard, in)
	return err
}

func (d *redisDecoder) answer(reply expr.Value, refusal string, size int) {
	command := d.pending[0]
	d.pending = d.pending[1:]
	d.log.Finish(command, func() { command.Reply, command.Error, command.Weight = reply, refusal, size })
}

// follow keeps track of what a command's reply says of the connection.
func (d *redisDecoder) follow(command *seen.Command, reply resp.Message, refusal resp.Refusal) {
	switch name := command.Args[0]; {
	case name == "EXEC" && d.inTransaction:
		results, _ := reply.Value.(expr.List)
		d.endTransaction(len(results), reply.Refusals)
	case refusal != "":
	case name == "MULTI":
		d.inTransaction = true
	case name == "DISCARD":
		d.endTransaction(0, nil)
	case name == "RESET":
		d.endTransaction(0, nil)
		d.subscriber = subscriber{}
	case d.inTransaction && reply.Value == expr.String("QUEUED"):
		d.queued = append(d.queued, command)
	case name == "HELLO":
		_, d.pushes = reply.Value.(*expr.Map)
	}
}

// endTransaction gives the queued commands their errors, which only the reply to EXEC holds.
func (d *redisDecoder) endTransaction(ran int, refusals map[int]resp.Refusal) {
	for i, command := range d.queued {
		d.log.Update(command, func() {
			if command.Error = string(refusals[i]); i >= ran {
				command.Error = notRun
			}
		})
	}
	d.queued, d.inTransaction = nil, false
}

const notRun = "it was not run, as its transaction was given up"

// publication takes a message of pub/sub.
func (d *redisDecoder) publication(message resp.Message) bool {
	list, _ := message.Value.(expr.List)
	if len(list) < 3 {
		return false
	}
	var next *seen.Command
	if len(d.pending) > 0 {
		next = d.pending[0]
	}
	first, _ := list[0].(expr.String)
	kind, expected := strings.ToUpper(string(first)), message.Pushed || d.listening()
	switch {
	case family(kind) != "" && (expected || d.owed > 0 || next != nil && next.Args[0] == kind):
		if d.pushes = message.Pushed; d.confirm(kind, list[1], next) {
			d.answer(list, "", 0)
		}
		if len(d.channels[family(kind)]) > maxPending {
			d.unpair(fmt.Sprintf("replies are not followed past %d subscriptions", maxPending))
		}
	case strings.HasSuffix(kind, "MESSAGE") && expected:
		d.log.Stir()
		d.log.Note(record.Event{
			Kind: record.EventCommand, From: d.route.To, To: d.route.From, Text: "message on " + expr.Text(list[len(list)-2]) + ": " + expr.Text(list[len(list)-1]),
		}, time.Now())
	default:
		return false
	}
	return true
}
