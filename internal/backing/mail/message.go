package mail

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"

	"proofrig/internal/seen"
)

const (
	maxParts = 1000
	maxDepth = 16
)

// read fills in what a message says, decoded as its reader would see it.
func read(raw []byte, into *seen.Mail) error {
	if len(raw) > maxMessage {
		return fmt.Errorf("it is over %d MiB", maxMessage>>20)
	}
	entity, err := message.Read(bytes.NewReader(raw))
	// Character sets are converted here, as the library's way is a global setting.
	if err != nil && !message.IsUnknownCharset(err) {
		return err
	}
	words := &mime.WordDecoder{CharsetReader: charset.NewReaderLabel}
	into.Header = entity.Header.Map()
	for _, values := range into.Header {
		for i, value := range values {
			if decoded, err := words.DecodeHeader(value); err == nil {
				values[i] = decoded
			}
		}
	}
	if into.Subject, err = words.DecodeHeader(entity.Header.Get("Subject")); err != nil {
		return err
	}
	if from, err := (&mail.AddressParser{WordDecoder: words}).Parse(entity.Header.Get("From")); err == nil {
		into.Sender = from.Address
	}
	parts := 0
	return entity.Walk(func(path []int, part *message.Entity, err error) error {
		if parts++; parts > maxParts || len(path) > maxDepth {
			return fmt.Errorf("it has over %d parts, or %d levels of them", maxParts, maxDepth)
		}
		if err != nil && !message.IsUnknownCharset(err) {
			return err
		}
		return readPart(part, into)
	})
}

func readPart(part *message.Entity, into *seen.Mail) (err error) {
	kind, parameters, _ := part.Header.ContentType()
	disposition, details, _ := part.Header.ContentDisposition()
	// With a parameter that is malformed, these are the whole fields. Text must not pass for an attachment then.
	kind, disposition = firstWord(kind), firstWord(disposition)
	if !strings.Contains(kind, "/") {
		kind = "text/plain"
	}
	text := map[string]*string{"text/plain": &into.Text, "text/html": &into.HTML}[kind]
	switch {
	case strings.HasPrefix(kind, "multipart/") && parameters["boundary"] == "":
		return errors.New("the boundary between its parts cannot be read")
	case strings.HasPrefix(kind, "multipart/"):
		return nil
	case text == nil, disposition == "attachment":
		size, err := io.Copy(io.Discard, part.Body)
		into.Attachments = append(into.Attachments, seen.Attachment{Name: cmp.Or(details["filename"], parameters["name"]), Type: kind, Size: size})
		return err
	}
	body := part.Body
	if label := strings.ToLower(parameters["charset"]); label != "" && label != "us-ascii" && label != "utf-8" {
		if body, err = charset.NewReaderLabel(label, body); err != nil {
			return err
		}
	}
	data, err := io.ReadAll(body)
	*text += strings.ReplaceAll(string(data), "\r\n", "\n")
	return err
}

func firstWord(field string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(field), ";")
	word, _, _ = strings.Cut(word, " ")
	return strings.ToLower(word)
}
