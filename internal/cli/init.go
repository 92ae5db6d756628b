package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	goruntime "runtime"

	"github.com/spf13/cobra"

	"proofrig/internal/bundle"
	"proofrig/internal/draft"
	"proofrig/internal/report"
	"proofrig/internal/shell"
	"proofrig/internal/source"
	"proofrig/internal/spec"
)

// An initResult is what init did. Its paths start at the current folder.
type initResult struct {
	// OK says that the files pass lint.
	OK       bool          `json:"ok"`
	Written  []string      `json:"written"`
	Kept     []string      `json:"kept"`
	Guesses  []string      `json:"guesses"`
	Manifest string        `json:"manifest"`
	Contract string        `json:"contract,omitempty"`
	Notes    spec.Problems `json:"notes,omitempty"`
	Problems spec.Problems `json:"problems,omitempty"`
	Error    string        `json:"error,omitempty"`

	inRepository bool
}

func (a *app) initCommand() *cobra.Command {
	var from string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "init", Short: "Draft a manifest and a first contract from the repository", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := os.Lstat(resolve(a.dir(), spec.ManifestName)); err == nil && !dryRun {
				return fmt.Errorf("%s already exists, and nothing is overwritten; init --dry-run prints what it would draft", spec.ManifestName)
			}
			result, err := a.draft(cmd.Context(), from)
			if err == nil && !dryRun {
				err = a.writeDraft(cmd.Context(), result)
			}
			if err == nil {
				a.printDraft(result, dryRun)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "draft from `compose`, dockerfile or source, and not from the best that there is")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the files, and write nothing")
	return cmd
}

func (a *app) draft(ctx context.Context, from string) (*initResult, error) {
	result := &initResult{Written: []string{}, Kept: []string{}}
	write := func(root, dir string, open func(fs.FS) (draft.Repository, error)) error {
		folder, err := os.OpenRoot(root) // no link leads out of it
		if err != nil {
			return err
		}
		defer folder.Close()
		repo, err := open(folder.FS())
		if err != nil {
			return err
		}
		drafted, err := draft.Write(repo, draft.Options{Dir: dir, From: from, Installed: func(program string) bool {
			_, err := exec.LookPath(program)
			return err == nil && goruntime.GOOS == "linux"
		}})
		if err != nil {
			return err
		}
		if result.Manifest, result.Guesses = drafted.Manifest, drafted.Guesses; !draft.HasContract(repo, dir) {
			result.Contract = drafted.Contract
		}
		return nil
	}
	err := a.inRepo(ctx, func(repo *source.Repo, _ string) error {
		result.inRepository = true
		return write(repo.Root, repo.Prefix, func(root fs.FS) (draft.Repository, error) { return draft.InTree(ctx, repo, root) })
	})
	if errors.Is(err, source.ErrNoRepository) {
		err = write(a.dir(), ".", func(root fs.FS) (draft.Repository, error) { return draft.InFolder(root), nil })
	}
	return result, err
}

// writeDraft writes the files that do not exist, the manifest last, and checks the result as lint does.
func (a *app) writeDraft(ctx context.Context, result *initResult) error {
	folder, err := os.OpenRoot(a.dir())
	if err != nil {
		return err
	}
	defer folder.Close()
	for _, file := range [][2]string{
		{draft.ManifestSchema, string(bundle.JSON(spec.ManifestSchema()))}, {draft.ContractSchema, string(bundle.JSON(spec.ContractSchema()))},
		{draft.ContractName, result.Contract}, {spec.ManifestName, result.Manifest},
	} {
		if file[1] == "" {
			continue
		}
		switch err := create(folder, file[0], file[1]); {
		case errors.Is(err, fs.ErrExist):
			result.Kept = append(result.Kept, file[0])
		case err != nil:
			return fmt.Errorf("write %s: %w", file[0], err)
		default:
			result.Written = append([]string{file[0]}, result.Written...)
		}
	}
	proof, _, err := a.workingProof(ctx)
	if result.OK = err == nil; result.OK {
		result.Notes = proof.Manifest.Notes()
		return nil
	}
	result.Problems, _ = errors.AsType[spec.Problems](err)
	result.Error, a.exit = err.Error(), exitUsage
	return nil
}

func create(folder *os.Root, name, text string) error {
	if err := folder.MkdirAll(path.Dir(name), 0o777); err != nil {
		return fmt.Errorf("%s cannot be a folder; move it away", path.Dir(name))
	}
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (a *app) printDraft(result *initResult, dryRun bool) {
	if a.json {
		printJSON(result)
	} else {
		a.describeDraft(result, dryRun)
	}
	if result.Error != "" {
		fmt.Fprintf(os.Stderr, "%s\nThe draft does not pass lint yet. Settle these, and run proofrig lint.\n", report.Inert(result.Error))
	}
}

func (a *app) describeDraft(result *initResult, dryRun bool) {
	fmt.Println("Guessed:")
	for _, guess := range result.Guesses {
		fmt.Println("  -", report.Inert(guess))
	}
	if fmt.Println(); dryRun {
		fmt.Printf("%s:\n%s", spec.ManifestName, report.Inert(result.Manifest))
		if result.Contract != "" {
			fmt.Printf("\n%s:\n%s", draft.ContractName, report.Inert(result.Contract))
		}
		return
	}
	for _, name := range result.Written {
		fmt.Println("Wrote", name)
	}
	for _, name := range result.Kept {
		fmt.Println("Kept ", name)
	}
	if fmt.Println(); len(result.Notes) > 0 {
		a.printNotes(result.Notes)
		fmt.Println()
	}
	if !result.OK {
		return
	}
	a.describeNextSteps(result.inRepository)
}

func (a *app) describeNextSteps(inRepository bool) {
	command := func(name string) string { return shell.Join(append(a.program(), name)...) }
	commit := "Commit them"
	if !inRepository {
		commit = "Run git init, commit everything"
	}
	fmt.Printf(`Next:
  1. Check the guesses in %s, and say what must be true in %s/.
  2. %s, and run %s. Until these files are approved or in the base, the best verdict is needs_review.
  3. Change the app, and run %s.
`, spec.ManifestName, spec.ProofDir, commit, command("approve"), command("verify"))
}
