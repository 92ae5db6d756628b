package peers

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
)

const (
	// image has all four programs and the seeded data.
	image = "localhost/peers:1"
	// network outlasts the scenarios, as it holds no state.
	network = "peers"
)

// loadImage gives the engine the host's own programs. The image also takes the names
// under which proofrig's Docker runtime looks for its databases.
func (s *stack) loadImage(b *testing.B) {
	ctx, archive := b.Context(), filepath.Join(b.TempDir(), "root.tar")
	must(b, run(exec.CommandContext(ctx, "testdata/pack", archive, s.postgres, s.seeded, programs)))
	root, err := os.Open(archive)
	must(b, err)
	defer root.Close()
	engine, err := client.New(client.WithHost(os.Getenv("DOCKER_HOST")))
	must(b, err)
	defer engine.Close()
	progress, err := engine.ImageImport(ctx, client.ImageImportSource{Source: root, SourceName: "-"}, image, client.ImageImportOptions{
		Changes: []string{"ENV PATH=/usr/bin:/bin:" + s.postgres, "ENV LANG=C.UTF-8", `CMD ["sh"]`},
	})
	must(b, err)
	defer progress.Close()
	said, err := io.ReadAll(progress)
	if must(b, err); strings.Contains(string(said), "errorDetail") {
		b.Fatalf("import %s: %s", image, said)
	}
	for _, name := range []string{"postgres:latest", "redis:latest"} {
		_, err := engine.ImageTag(ctx, client.ImageTagOptions{Source: image, Target: name})
		must(b, err)
	}
	_, err = engine.NetworkCreate(ctx, network, client.NetworkCreateOptions{})
	must(b, err)
}
