package dirtree

import (
	"errors"
	"os"
	"testing"
)

// What fills a disk is tested from package test, which can mount one.
func TestAGaugeIsQuietWhileThereIsRoom(t *testing.T) {
	for _, dir := range []string{t.TempDir(), "/proc", "/no/such/folder"} {
		g := WatchRoom(dir, func(err error) { t.Error(err) })
		g.Stop()
		if g.Stop(); errors.Join(g.Look(), (*Gauge)(nil).Look()) != nil {
			t.Errorf("%s counts as full", dir)
		}
	}
}

func TestAFolderIsRemovedWhereItCannotBeRenamed(t *testing.T) {
	dir := t.TempDir() + "/entry"
	err := errors.Join(WriteFile(dir+"/root/file", nil), WriteFile(dir+"/value.json", nil), WriteFile(dir+doomedSuffix+"/file", nil), RemoveIdle(dir))
	if _, gone := os.Stat(dir); err != nil || gone == nil {
		t.Errorf("it is still there: %v", err)
	}
}
