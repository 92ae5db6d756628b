package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"proofrig/internal/live"
	"proofrig/internal/live/control"
	"proofrig/internal/report"
	"proofrig/internal/terminal"
)

func (a *app) execCommand() *cobra.Command {
	var env []string
	var plain bool
	cmd := &cobra.Command{
		Use: "exec [NAME] SERVICE -- COMMAND...", Short: "Run a command inside a service of an environment",
		Long: "Run a command inside a service, in its folder and with its variables, and exit as it does.\n" +
			"It has a terminal if this has. With no command, it is a shell.",
		RunE: func(cmd *cobra.Command, args []string) error {
			dash, named := cmd.ArgsLenAtDash(), 1
			if dash == 1 {
				named = 0
			} else if len(args) < 2 || dash >= 0 && dash != 2 {
				return errors.New("write proofrig exec NAME SERVICE -- COMMAND")
			}
			for _, variable := range env {
				if strings.Index(variable, "=") < 1 {
					return fmt.Errorf("--env takes NAME=VALUE, and %q is not that", variable)
				}
			}
			request := control.Request{Op: control.Exec, Services: args[named : named+1], Argv: args[named+1:], Env: env}
			if len(request.Argv) == 0 {
				request.Argv = []string{"sh"}
			}
			return a.exec(cmd, args[:named], request, plain || a.json)
		},
	}
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "add a variable, as `NAME=VALUE`")
	cmd.Flags().BoolVarP(&plain, "no-tty", "T", false, "give it no terminal")
	return cmd
}

func (a *app) exec(cmd *cobra.Command, names []string, request control.Request, plain bool) error {
	directory, name, err := a.find(names)
	if err != nil {
		return err
	}
	var stdout, stderr io.Writer = os.Stdout, os.Stderr
	var keptOut, keptErr bytes.Buffer
	if a.json {
		stdout, stderr = &keptOut, &keptErr
	}
	streams := control.Streams{Input: os.Stdin, Receive: func(message control.Message) {
		_, _ = stdout.Write(message.Stdout) // a closed pipe ends this process
		_, _ = stderr.Write(message.Stderr)
	}}
	if !plain {
		lent, giveBack, err := terminal.Lend()
		if err != nil {
			return blockedError{err}
		}
		defer giveBack()
		if lent != nil {
			request.Terminal, streams.Resized = &lent.Size, lent.Resized
			request.Env = append([]string{"TERM=" + cmp.Or(os.Getenv("TERM"), "dumb")}, request.Env...)
		}
	}
	result, err := directory.Ask(cmd.Context(), name, request, streams)
	if err != nil {
		return ownTrouble(err)
	}
	if a.exit = result.Exit; a.json {
		printJSON(struct {
			Exit   int    `json:"exit"`
			Stdout string `json:"stdout"`
			Stderr string `json:"stderr"`
		}{result.Exit, keptOut.String(), keptErr.String()})
	}
	return nil
}

func (a *app) logsCommand() *cobra.Command {
	request := control.Request{Op: control.Logs}
	cmd := &cobra.Command{
		Use: "logs [NAME [SERVICE...]]", Short: "Print what the services of an environment have printed",
		RunE: func(cmd *cobra.Command, args []string) error {
			directory, name, err := a.find(args)
			if _, own, none := a.find(nil); err != nil && none == nil && len(args) > 0 && args[0] != "" {
				return fmt.Errorf("%w. For a service, write proofrig logs %s %s", err, own, args[0])
			} else if err != nil {
				return err
			}
			if cmd.Flags().Changed("tail") && request.Last < 1 {
				return errors.New("--tail takes a number of lines, from 1")
			}
			request.Services = args[min(len(args), 1):]
			all, p := []live.Line{}, palette(os.Stdout)
			_, err = directory.Ask(cmd.Context(), name, request, control.Streams{Receive: func(message control.Message) {
				for _, line := range message.Lines {
					switch {
					case a.json && request.Follow:
						printJSONLine(line)
					case a.json:
						all = append(all, line)
					case len(request.Services) == 1:
						fmt.Println(report.Inert(line.Text))
					default:
						fmt.Println(p.Dim(line.Service+" │"), report.Inert(line.Text))
					}
				}
			}})
			if err == nil && a.json && !request.Follow {
				printJSON(all)
			}
			if request.Follow && cmd.Context().Err() != nil {
				return nil //nolint:nilerr // Ctrl-C is how following ends
			}
			return ownTrouble(err)
		},
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "stay, and print each new line")
	cmd.Flags().IntVarP(&request.Last, "tail", "n", 0, "begin with only the last `N` lines")
	return cmd
}

func printJSONLine(line live.Line) {
	_ = json.NewEncoder(os.Stdout).Encode(line) // as with fmt.Print, there is no one to tell
}
