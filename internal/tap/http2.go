package tap

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"proofrig/internal/seen"
)

// A side is one direction of an HTTP/2 connection.
type side struct {
	// headers takes a whole block, and ended the end of a stream.
	headers func(id uint32, pseudo map[string]string, header http.Header) error
	message func(*seen.Request) *seen.Message
	ended   func(id uint32, request *seen.Request)
}

func (d *httpDecoder) client2(in *input) error {
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(in, preface); err != nil {
		return err
	}
	if d.second = true; string(preface) != http2.ClientPreface {
		return errors.New("it begins like HTTP/2, and is not")
	}
	return d.frames(in, side{
		message: func(request *seen.Request) *seen.Message { return &request.Sent },
		ended:   func(uint32, *seen.Request) {},
		headers: func(id uint32, pseudo map[string]string, header http.Header) error {
			if pseudo[":method"] == "" {
				return nil // trailers
			}
			if len(d.streams) >= maxPending {
				return errTooManyPending
			} else if d.streams[id] != nil {
				return errors.New("it began two requests on one stream")
			}
			if crumbs := header.Values("Cookie"); len(crumbs) > 1 {
				header.Set("Cookie", strings.Join(crumbs, "; "))
			}
			d.streams[id] = &seen.Request{
				Head: d.head(), Method: pseudo[":method"], Host: cmp.Or(pseudo[":authority"], header.Get("Host")), Target: pseudo[":path"],
				Sent: seen.Message{Header: header},
			}
			d.log.Begin(d.streams[id], true)
			return nil
		},
	})
}

func (d *httpDecoder) server2(in *input) error {
	return d.frames(in, side{
		message: func(request *seen.Request) *seen.Message { return &request.Response },
		ended: func(id uint32, request *seen.Request) {
			delete(d.streams, id)
			d.log.Finish(request, func() {})
		},
		headers: func(id uint32, pseudo map[string]string, header http.Header) error {
			request := d.streams[id]
			status, _ := strconv.Atoi(pseudo[":status"])
			switch {
			case request == nil:
			case status >= http.StatusOK:
				d.log.Update(request, func() { request.Status, request.Response.Header = status, header })
				d.log.Answered(request)
			case request.Status != 0:
				d.log.Update(request, func() { addTrailers(request, header) })
			}
			return nil
		},
	})
}

func (d *httpDecoder) frames(in *input, s side) error {
	framer := http2.NewFramer(io.Discard, in)
	framer.ReadMetaHeaders, framer.MaxHeaderListSize = hpack.NewDecoder(4096, nil), maxHeader
	framer.ReadMetaHeaders.SetAllowedMaxDynamicTableSize(maxHeader)
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return err
		}
		id, ends := frame.Header().StreamID, false
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			if ends = frame.StreamEnded(); frame.Truncated {
				return errTooLong
			}
			pseudo, header := split(frame.Fields)
			err = s.headers(id, pseudo, header)
		case *http2.PushPromiseFrame: // it changes the table that later headers refer to
			framer.ReadMetaHeaders.SetEmitFunc(func(hpack.HeaderField) {})
			_, err = framer.ReadMetaHeaders.DecodeFull(frame.HeaderBlockFragment())
		case *http2.DataFrame:
			if ends = frame.StreamEnded(); d.streams[id] != nil {
				_, _ = bodyWriter{d.log, d.streams[id], s.message(d.streams[id])}.Write(frame.Data())
			}
		case *http2.RSTStreamFrame:
			d.reset(id, frame.ErrCode)
		}
		if err != nil {
			return err
		}
		if request := d.streams[id]; ends && request != nil {
			d.log.Update(request, func() { s.message(request).Whole = true })
			s.ended(id, request)
		}
	}
}

func (d *httpDecoder) reset(id uint32, code http2.ErrCode) {
	if request := d.streams[id]; request != nil {
		delete(d.streams, id)
		d.log.Finish(request, func() {
			if request.Status == 0 {
				request.Failure = "the stream was reset: " + code.String()
			}
		})
	}
}

func split(fields []hpack.HeaderField) (pseudo map[string]string, header http.Header) {
	pseudo, header = map[string]string{}, http.Header{}
	for _, field := range fields {
		if strings.HasPrefix(field.Name, ":") {
			pseudo[field.Name] = field.Value
		} else {
			header.Add(field.Name, field.Value)
		}
	}
	return pseudo, header
}
