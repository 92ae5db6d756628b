package blob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signing "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// maxObject is the most that S3 takes in one request.
const maxObject = 5 << 30

// A Bucket is a folder of an S3-compatible store.
type Bucket struct {
	// URL is the folder's.
	URL    string `json:"url"`
	Region string `json:"region"`
	Key    string `json:"key"`
	Secret string `json:"secret"`
	Token  string `json:"token"`
}

func locateBucket(name, prefix string, getenv func(string) string) (*Bucket, error) {
	b := &Bucket{
		Region: cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		Key:    getenv("AWS_ACCESS_KEY_ID"), Secret: getenv("AWS_SECRET_ACCESS_KEY"), Token: getenv("AWS_SESSION_TOKEN"),
	}
	if b.Key == "" || b.Secret == "" {
		return nil, errors.New("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; aws configure export-credentials --format env prints a profile's")
	}
	endpoint := cmp.Or(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL"), "https://s3."+b.Region+".amazonaws.com")
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("AWS_ENDPOINT_URL is not an http or https URL")
	}
	if !regexp.MustCompile(`^[\w./-]*$`).MatchString(prefix) || slices.Contains(strings.Split(name+"/"+prefix, "/"), "..") {
		return nil, errors.New("a prefix may have letters, digits, dots, dashes, underscores and slashes, and no .. as a part")
	}
	b.URL = parsed.JoinPath(name, prefix).String()
	return b, nil
}

// Put implements cache.Store.
func (b *Bucket) Put(ctx context.Context, digest string, content *os.File, size int64) error {
	if size > maxObject {
		return fmt.Errorf("a file of %d MiB is more than S3 takes in one piece; use an oci:// store", size>>20)
	}
	body, err := b.send(ctx, http.MethodPut, digest, io.NewSectionReader(content, 0, size), strings.TrimPrefix(digest, "sha256:"))
	if err != nil {
		return err
	}
	return body.Close()
}

// Get implements cache.Store.
func (b *Bucket) Get(ctx context.Context, digest string) (io.ReadCloser, error) {
	return b.send(ctx, http.MethodGet, digest, new(io.SectionReader), fmt.Sprintf("%x", sha256.Sum256(nil)))
}

// send tries again after the errors for which S3 asks that.
func (b *Bucket) send(ctx context.Context, method, digest string, body *io.SectionReader, sum string) (io.ReadCloser, error) {
	// A signature is for one host, and to follow a redirect would give another the token.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for pause := 100 * time.Millisecond; ; pause *= 4 {
		request, err := b.sign(ctx, method, digest, body, sum)
		if err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK {
			return response.Body, nil
		}
		err, _ = b.refusal(response), response.Body.Close()
		if response.StatusCode != http.StatusInternalServerError && response.StatusCode != http.StatusServiceUnavailable || pause > 2*time.Second {
			return nil, err
		}
		time.Sleep(pause)
	}
}

func (b *Bucket) sign(ctx context.Context, method, digest string, body *io.SectionReader, sum string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, b.URL+"/"+strings.Replace(digest, ":", "/", 1), nil)
	if err != nil {
		return nil, err
	}
	if request.ContentLength = body.Size(); body.Size() > 0 { // an empty one would go in chunks, which S3 refuses
		request.Body = io.NopCloser(io.NewSectionReader(body, 0, body.Size()))
	}
	request.Header.Set("X-Amz-Content-Sha256", sum)
	credentials := aws.Credentials{AccessKeyID: b.Key, SecretAccessKey: b.Secret, SessionToken: b.Token}
	return request, signing.NewSigner().SignHTTP(ctx, credentials, request, sum, "s3", b.Region, time.Now())
}

func (b *Bucket) refusal(response *http.Response) error {
	// The rest of an error can quote the request, with its token.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	code := regexp.MustCompile(`<Code>(\w+)</Code>`).FindSubmatch(answer)
	if code == nil {
		code = [][]byte{nil, []byte(http.StatusText(response.StatusCode))}
	}
	err := fmt.Errorf("%s answered %d %s", response.Request.URL.Host, response.StatusCode, code[1])
	if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != b.Region {
		return fmt.Errorf("%w; set AWS_REGION to %.40q", err, region)
	}
	return err
}
