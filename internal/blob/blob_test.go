package blob

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"proofrig/internal/oci/ocitest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// minio starts a real S3 server with the bucket "builds", and returns the variables that lead to it.
func minio(t *testing.T) map[string]string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dir, address := t.TempDir(), free.Addr().String()
	must(t, free.Close())
	must(t, os.MkdirAll(filepath.Join(dir, "data/builds"), 0o755))
	server := exec.Command(ocitest.Find(t, "minio"), "server", "--quiet", "--address", address, filepath.Join(dir, "data"))
	server.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=tester", "MINIO_ROOT_PASSWORD=made-up-password", "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get("http://" + address + "/minio/health/cluster"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return map[string]string{"AWS_ENDPOINT_URL": "http://" + address, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "made-up-password"}
		}
	}
	t.Fatal("MinIO did not start")
	return nil
}

func roundTrip(t *testing.T, address string, env map[string]string) error {
	at, err := Locate(t.Context(), address, func(name string) string { return env[name] })
	must(t, err)
	text, name := strings.Repeat("a build\n", 100_000), filepath.Join(t.TempDir(), "blob")
	must(t, os.WriteFile(name, []byte(text), 0o600))
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
	if err := at.Store().Put(t.Context(), digest, file, int64(len(text))); err != nil {
		return err
	}
	content, err := at.Store().Get(t.Context(), digest)
	must(t, err)
	defer content.Close()
	if got, err := io.ReadAll(content); err != nil || string(got) != text {
		t.Errorf("%d bytes came back, and %v", len(got), err)
	}
	if absent, err := at.Store().Get(t.Context(), "sha256:"+strings.Repeat("0", 64)); err == nil {
		t.Errorf("it has what was never put, %v", absent.Close())
	}
	return nil
}

func TestBucket(t *testing.T) {
	env := minio(t)
	must(t, roundTrip(t, "s3://builds/team/app", env))
	env["AWS_SECRET_ACCESS_KEY"] = "wrong-password"
	if err := roundTrip(t, "s3://builds", env); err == nil || strings.Contains(err.Error(), "wrong-password") {
		t.Errorf("with the wrong key: %v", err)
	}
}

func TestWhatS3AnswersBesidesTheFile(t *testing.T) {
	var statuses []int
	var stored []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case len(statuses) > 0:
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(statuses[0])
			statuses = statuses[1:]
		case r.Method == http.MethodPut:
			stored = body
		case strings.HasSuffix(r.URL.Path, "0000"):
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = w.Write(stored)
		}
	}))
	defer server.Close()
	env := map[string]string{"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "made-up"}
	statuses = []int{http.StatusServiceUnavailable, http.StatusInternalServerError}
	must(t, roundTrip(t, "s3://builds", env))
	statuses = []int{http.StatusMovedPermanently}
	if err := roundTrip(t, "s3://builds", env); err == nil || !strings.Contains(err.Error(), `set AWS_REGION to "eu-west-1"`) {
		t.Errorf("in another region: %v", err)
	}
	if _, err := Locate(t.Context(), "s3://builds/../other", func(name string) string { return env[name] }); err == nil {
		t.Error("a prefix led to another bucket")
	}
}

func TestRegistry(t *testing.T) {
	registry := ocitest.Private(t)
	t.Setenv("DOCKER_CONFIG", registry.Login(ocitest.Password))
	must(t, roundTrip(t, "oci+http://"+registry.Host+"/team/builds", nil))
	if err := roundTrip(t, "oci://"+registry.Host+"/team/builds", nil); err == nil || !strings.Contains(err.Error(), "oci+http://") {
		t.Errorf("without TLS: %v", err)
	}
	t.Setenv("DOCKER_CONFIG", registry.Login("wrong-password"))
	if err := roundTrip(t, "oci+http://"+registry.Host+"/team/builds", nil); err == nil {
		t.Error("the wrong password was taken")
	}
}

func TestAddressesThatAreRefused(t *testing.T) {
	for _, address := range []string{"", "builds", "https://store.example/builds", "oci://user:made-up@store.example/builds", "s3://builds", "s3://builds/a team"} {
		if _, err := Locate(t.Context(), address, func(string) string { return "" }); err == nil || strings.Contains(err.Error(), "made-up") {
			t.Errorf("%q gave %v", address, err)
		}
	}
}
