package retention

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"proofrig/internal/dirtree"
	"proofrig/internal/history"
	"proofrig/internal/home"
)

const day = 24 * time.Hour

func TestCollect(t *testing.T) {
	// Each folder holds 100 bytes, and its name ends in its age in days.
	folders := []string{"cache/scratch/x0", "cache/layers/build/c40", "cache/layers/install/c9", "cache/layers/build/c1", "state/runs/r50", "state/runs/r20", "state/runs/r2"}
	for name, c := range map[string]struct {
		policy     Policy
		held, left string
		removed    int
	}{
		"by age":               {Policy{MaxAge: 30 * day, MaxSize: 1 << 30}, "", "c9 c1 r20 r2", 3},
		"age comes first":      {Policy{MaxAge: 30 * day, MaxSize: 400}, "", "c9 c1 r20 r2", 3},
		"caches before runs":   {Policy{MaxAge: 99 * day, MaxSize: 450}, "", "c1 r50 r20 r2", 3},
		"then the oldest runs": {Policy{MaxAge: 99 * day, MaxSize: 100}, "", "r2", 6},
		"what is in use stays": {Policy{}, "x0 c9 r50", "x0 c9 r50", 4},
		"a dry run":            {Policy{DryRun: true}, "c1", "x0 c40 c9 c1 r50 r20 r2", 6},
	} {
		t.Run(name, func(t *testing.T) {
			root, now := t.TempDir(), time.Now()
			must := func(errs ...error) {
				if err := errors.Join(errs...); err != nil {
					t.Fatal(err)
				}
			}
			for _, folder := range folders {
				dir := filepath.Join(root, folder)
				var days time.Duration
				_, err := fmt.Sscan(filepath.Base(dir)[1:], &days)
				must(err, dirtree.WriteFile(dir+"/record.json", make([]byte, 100)), os.Chtimes(dir, now, now.Add(-days*day)))
				if strings.Contains(c.held, filepath.Base(dir)) {
					hold, err := dirtree.Hold(dir)
					must(err)
					defer hold.Close()
				}
			}
			past := history.History{State: root + "/state"}
			must(os.Symlink("c40", root+"/cache/layers/build/key"), past.RememberFailure("r2", "price"),
				dirtree.WriteFile(root+"/state/keys/signing.pem", nil), dirtree.WriteFile(root+"/state/approvals/a/b.json", nil))

			result, err := Collect(home.At(root), c.policy, now.Add(time.Minute))
			var left []string
			for _, folder := range folders {
				if _, err := os.Stat(filepath.Join(root, folder)); err == nil {
					left = append(left, filepath.Base(folder))
				}
			}
			runs, caches := result.Runs, result.Caches
			if must(err); strings.Join(left, " ") != c.left || runs.Removed.Bytes+caches.Removed.Bytes != int64(100*c.removed) ||
				runs.Kept.Count+caches.Kept.Count != len(folders)-c.removed || runs.InUse+caches.InUse != len(strings.Fields(c.held)) {
				t.Errorf("%v are left, and the result is %+v", left, result)
			}
			if _, err := os.Lstat(root + "/cache/layers/build/key"); (err == nil) != c.policy.DryRun {
				t.Errorf("the link to an old entry: %v", err)
			}
			if remembered := past.FailedIn("price") != ""; remembered != (c.policy.DryRun || c.policy.MaxAge > 0) {
				t.Errorf("the failure is remembered: %v", remembered)
			}
			must(os.Remove(root+"/state/keys/signing.pem"), os.Remove(root+"/state/approvals/a/b.json"))
		})
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "30d": 30 * day, "1.5h": 90 * time.Minute, "2w": 14 * day, "10 min": 10 * time.Minute} {
		if got, err := ParseAge(text); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]int64{"0": 0, "500MB": 5e8, "2GiB": 2 << 30, "1.5 k": 1536, "7b": 7} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "-1d", "1e3d", "1,5GB", "99999999999w", "99999999999TB", "0 parsecs"} {
		_, ageErr := ParseAge(text)
		if _, sizeErr := ParseSize(text); ageErr == nil || sizeErr == nil {
			t.Errorf("%q was read: %v, %v", text, ageErr, sizeErr)
		}
	}
	if _, err := ParseAge("6m"); err == nil {
		t.Error("6m was read, as minutes or as months")
	}
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(0, 1<<50).Draw(t, "size")
		if got, err := ParseSize(Size(size)); err != nil || got < size-size/19 || got > size+size/19 {
			t.Fatalf("%s is %d, %v", Size(size), got, err)
		}
	})
}

func TestWhatAKillLeavesIsCollectedAtOnce(t *testing.T) {
	root, now := t.TempDir(), time.Now()
	want := map[string]bool{
		"state/runs/whole/record.json": true, "state/runs/.DS_Store": true, "state/runs/killed/change.diff": false, "state/runs/whole.old/record.json": false,
		"cache/layers/build/entry1/value.json": true, "cache/layers/build/entry2.old/value.json": false,
		"state/keys/.new-1": false, "state/approvals/a/.new-1": false, "state/failures/v1/.new-1": false, "state/.new-1": false,
	}
	for name := range want {
		if err := dirtree.WriteFile(filepath.Join(root, name), []byte(`{"version": 1}`)); err != nil {
			t.Fatal(err)
		}
	}
	past, listed := history.History{State: root + "/state"}, 0
	for range past.Runs("") {
		listed++
	}
	if _, err := past.Find("who"); err != nil || listed != 1 {
		t.Errorf("the history lists %d runs: %v", listed, err)
	}
	if _, err := Collect(home.At(root), Policy{MaxAge: day, MaxSize: 1 << 30}, now.Add(2*time.Hour)); err != nil {
		t.Fatal(err)
	}
	for name, kept := range want {
		if _, err := os.Stat(filepath.Join(root, name)); (err == nil) != kept {
			t.Errorf("%s: %v", name, err)
		}
	}
}
