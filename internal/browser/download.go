package browser

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"

	chrome "github.com/chromedp/cdproto/browser"
)

const (
	downloadDir = "/tmp/downloads"
	// maxDownloads and maxDownload bound the files that a tab keeps, and the bytes of them all.
	maxDownloads = 32
	maxDownload  = 64 << 20
)

// A Download is a file that a page had the browser save.
type Download struct {
	Name, URL string
	Data      []byte
	// Failure says why there is no data.
	Failure string
}

type download struct {
	Download
	guid        string
	size        float64
	ended, done bool
	// lasting marks one that no action waits for any longer.
	lasting bool
}

func (t *Tab) downloadBegins(e chrome.EventDownloadWillBegin) {
	i := slices.IndexFunc(t.pages, func(p *page) bool { return p.frames[e.FrameID] })
	if i < 0 {
		return
	}
	t.pages[i].leaving = false
	log := &t.journal.downloads
	if len(log.entries) >= maxDownloads {
		log.lacks = fmt.Sprintf("there were more than the %d that are kept", maxDownloads)
		t.cancelDownload(e.GUID)
		return
	}
	log.add(&download{Download: Download{Name: shorten(e.SuggestedFilename), URL: shorten(e.URL)}, guid: e.GUID})
}

func (t *Tab) cancelDownload(guid string) {
	t.browser.chore(func(ctx context.Context) {
		// It may have ended meanwhile.
		_ = await(ctx, post(t.browser.session, chrome.CancelDownload, chrome.CancelDownloadParams{GUID: guid, BrowserContextID: t.id}))
		_ = t.browser.box.Remove(path.Join(downloadDir, guid))
	})
}

func (t *Tab) downloadGoesOn(e chrome.EventDownloadProgress) {
	all := t.journal.downloads.entries
	i := slices.IndexFunc(all, func(d *download) bool { return d.guid == e.GUID && !d.ended })
	if i < 0 {
		return
	}
	d, total := all[i], 0.0
	d.size = max(e.ReceivedBytes, e.TotalBytes)
	for _, each := range all {
		total += each.size
	}
	switch {
	case total > maxDownload:
		d.ended, d.done, d.size, d.Failure = true, true, 0, fmt.Sprintf("a tab's downloads may come to %d MiB at most", maxDownload>>20)
		t.journal.downloads.lacks = d.Failure
		t.cancelDownload(d.guid)
	case e.State == "canceled":
		d.ended, d.done, d.Failure = true, true, "it was cut short"
	case e.State == "completed":
		d.ended = true
		t.browser.chore(func(context.Context) {
			data, err := t.browser.collect(path.Join(downloadDir, d.guid))
			t.update(func() {
				if d.done, d.Data = true, data; err != nil {
					t.crash = fmt.Errorf("read a download: %w", err)
				}
			})
		})
	}
}

// saved lists the files that have come, and says why there may be others. The caller holds the lock.
func (t *Tab) saved() (files []Download, lacks string) {
	lacks = t.journal.downloads.lacks
	for _, d := range t.journal.downloads.entries {
		if !d.done {
			lacks = cmp.Or(lacks, d.Name+" is still on its way")
		} else if d.Failure == "" {
			files = append(files, d.Download)
		}
	}
	return files, lacks
}

// collect takes a file out of the sandbox, which other tabs share.
func (b *Browser) collect(name string) ([]byte, error) {
	file, err := b.box.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDownload))
	if err != nil {
		return nil, err
	}
	return data, b.box.Remove(name)
}
