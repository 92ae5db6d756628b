// Package spec reads and checks the proof files: the manifest and the contracts.
//
// Every mistake is reported at once, with its place and a hint. Nothing is
// ignored: a key that proofrig does not act on is a mistake.
package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The names of the manifest, and of the folder beside it.
const (
	ManifestName = "proofrig.yaml"
	ProofDir     = "proof"
)

// Files are proof files, by their paths from the root of the repository.
type Files map[string]File

// A File is one proof file.
type File struct {
	Data       []byte
	Executable bool
}

// Digest identifies the file's content and mode.
func (f File) Digest() string {
	sum := sha256.Sum256(f.Data)
	if f.Executable {
		return hex.EncodeToString(sum[:]) + "+x"
	}
	return hex.EncodeToString(sum[:])
}

// Paths lists the files in order.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f)) }

// Digest identifies the whole set.
func (f Files) Digest() string {
	hash := sha256.New()
	for _, name := range f.Paths() {
		fmt.Fprintf(hash, "%q %s\n", name, f[name].Digest())
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// A Proof is a manifest with its contracts.
type Proof struct {
	// Dir is the manifest's folder within the repository.
	Dir      string
	Files    Files
	Manifest *Manifest
	Flows    map[string]Flow
	Criteria []Criterion
	// onlyHeld says, of each file and flow that is used, whether holdouts alone use it.
	onlyHeld map[string]bool
}

// Path resolves a path that was written relative to the manifest.
func (p *Proof) Path(relative string) string { return path.Join(p.Dir, relative) }

// Under lists the proof files at or below a path relative to the manifest.
func (p *Proof) Under(relative string) []string {
	top := p.Path(relative)
	var near []string
	for name := range p.Files {
		if strings.HasPrefix(name, top) {
			near = append(near, name)
		}
	}
	slices.Sort(near)
	return under(near, top)
}

// under picks from paths that are in order.
func under(paths []string, top string) []string {
	if _, isFile := slices.BinarySearch(paths, top); isFile {
		return []string{top}
	}
	first, _ := slices.BinarySearch(paths, top+"/")
	end, _ := slices.BinarySearch(paths, top+"0") // the character after /
	return paths[first:end:end]
}

// Task joins the tasks of the contracts.
func (p *Proof) Task() string {
	var tasks []string
	told := map[string]bool{"": true}
	for _, criterion := range p.Criteria {
		if !told[criterion.Task] {
			tasks, told[criterion.Task] = append(tasks, criterion.Task), true
		}
	}
	return strings.Join(tasks, " ")
}

// IsContract reports whether a path is a contract of the manifest in dir.
func IsContract(dir, name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return path.Dir(name) == path.Join(dir, ProofDir) && (extension == ".yaml" || extension == ".yml")
}

// Named lists the files and folders that the manifest in dir names, as far as it can
// be read. Those may name more, which it lists once they are among have.
func Named(dir string, have Files) []string {
	var named []string
	manifest := ReadManifest(dir, have, new(Problems))
	if project := manifest.Compose.Project; project != nil {
		named = project.Named
	}
	for _, service := range manifest.Services {
		files := append(slices.Clone(service.Value.Seed), service.Value.Restore.File)
		for _, file := range service.Value.Files {
			files = append(files, file.Value.From)
		}
		for _, route := range service.Value.Routes {
			files = append(files, route.File)
		}
		for _, file := range files {
			if file.Value != "" && staysInside(dir, file.Value) {
				named = append(named, path.Join(dir, file.Value))
			}
		}
	}
	return named
}

func staysInside(dir, relative string) bool {
	joined := path.Join(dir, relative)
	return !path.IsAbs(relative) && joined != ".." && !strings.HasPrefix(joined, "../")
}

func readManifest(name string, data []byte, problems *Problems) *Manifest {
	manifest := &Manifest{Place: Place{damaged: true}}
	if d, root := parse(name, data, problems); root != nil {
		decode(d, root, manifest)
	}
	return manifest
}

// Load reads the manifest in dir and its contracts. Any error is Problems.
func Load(dir string, files Files) (*Proof, error) {
	c := &checker{
		proof: &Proof{Dir: dir, Files: files, Flows: map[string]Flow{}}, flowsAt: map[string]Pos{},
		paths: files.Paths(), digests: map[string]string{}, variables: map[string]bool{},
	}
	name := path.Join(dir, ManifestName)
	if _, ok := files[name]; !ok {
		return nil, Problems{{Pos{name, 1, 1}, "the manifest is missing", "run proofrig init to draft one"}}
	}
	c.proof.Manifest = ReadManifest(dir, files, &c.problems)
	for _, contract := range parseContracts(dir, files, &c.problems) {
		c.readContract(contract.document, contract.root)
	}
	c.checkManifest()
	c.checkCriteria()
	if problems, found := errors.AsType[Problems](c.problems.err()); found {
		problems.nameLookalikes(files)
		return nil, problems
	}
	return c.proof, nil
}

// A checker finds the mistakes that span keys and files.
type checker struct {
	proof    *Proof
	problems Problems
	flowsAt  map[string]Pos
	// incomplete says that a contract could not be read, and its flows are unknown.
	incomplete bool
	visited    int
	// overcrowded says that too many variables have been reported.
	overcrowded bool
	// draws counts the uses of random.
	draws int
	// paths, digests and variables keep what each of thousands of criteria would work out again.
	paths     []string
	digests   map[string]string
	variables map[string]bool
}

// A parsed is a file whose root is nil if it could not be read.
type parsed struct {
	*document
	root *yaml.Node
}

// parseContracts measures all of them before any is expanded. If they are too large together, none is read.
func parseContracts(dir string, files Files, problems *Problems) (contracts []parsed) {
	var total extent
	for _, name := range files.Paths() {
		if !IsContract(dir, name) {
			continue
		}
		d, root := parse(name, files[name].Data, problems)
		if contracts = append(contracts, parsed{d, root}); root != nil {
			total.add(d.extent)
		}
		if excess := total.excess(contractShares); excess != "" {
			problems.add(Pos{name, 1, 1}, "with this file, the contracts expand to more than "+excess, "move data to fixtures, and steps that repeat to flows")
			return []parsed{{}}
		}
	}
	return contracts
}

func (c *checker) readContract(d *document, root *yaml.Node) {
	if root == nil {
		c.incomplete = true
		return
	}
	var contract Contract
	decode(d, root, &contract)
	for _, flow := range contract.Flows {
		if first, taken := c.flowsAt[flow.Name]; taken {
			c.problems.add(flow.Pos, fmt.Sprintf("there is already a flow %s, at %s", flow.Name, first), "rename one; every contract sees every flow")
			continue
		}
		c.proof.Flows[flow.Name], c.flowsAt[flow.Name] = flow.Value, flow.Pos
	}
	for _, criterion := range contract.Criteria {
		criterion.Task = strings.TrimSpace(contract.Task.Value)
		c.proof.Criteria = append(c.proof.Criteria, criterion)
	}
}
