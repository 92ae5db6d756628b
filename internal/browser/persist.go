package browser

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A notYet is a reason to try again, and the error if time runs out.
type notYet struct{ reason string }

func (n *notYet) Error() string { return n.reason }

func notYetf(format string, args ...any) error { return &notYet{fmt.Sprintf(format, args...)} }

// persist calls try on the page in front until it is neither refused nor told to
// wait. When ctx's time runs out, the last reason is the page's error.
func (t *Tab) persist(ctx context.Context, try func(p *page, tries int) error) error {
	reason := "the page did not answer"
	for tries := 0; ; tries++ {
		p, err := t.page(ctx)
		if err == nil {
			err = try(p, tries)
		}
		wait, waiting := errors.AsType[*notYet](err)
		switch {
		case waiting:
			reason = wait.reason
		case refused(err):
			reason = "the page could not be read: " + err.Error()
		default:
			return t.blame(err, reason)
		}
		if err := pause(ctx, tries); err != nil {
			return t.blame(err, reason)
		}
	}
}

// blame makes a timeout the page's fault, if the browser itself is well.
func (t *Tab) blame(err error, reason string) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if err := errors.Join(t.Err(), t.browser.responsive()); err != nil {
		return err
	}
	return &PageError{reason}
}

// pause waits for longer the more tries there have been.
func pause(ctx context.Context, tries int) error {
	select {
	case <-time.After(min(time.Duration(1+tries*tries)*2*time.Millisecond, 200*time.Millisecond)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
