package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"proofrig/internal/runtime"
)

// ImageSetting is the variable that names the image of the browser, for a runtime
// that cannot show the host's. The image must have bash.
const ImageSetting = "PROOFRIG_BROWSER_IMAGE"

// DefaultImage is the one that chromedp's makers publish.
const DefaultImage = "chromedp/headless-shell:stable"

// find returns the browser that a runtime can run.
func find(ctx context.Context, options Options) (program, error) {
	if options.Runtime.Isolation().HostPrograms {
		found, err := findProgram()
		return found.withFontCache(), err
	}
	name, pull := cmp.Or(os.Getenv(ImageSetting), DefaultImage), options.Pull
	if pull == nil {
		pull = func(ctx context.Context, name string) (*runtime.Image, error) {
			return options.Runtime.Pull(ctx, runtime.Pull{Name: name})
		}
	}
	image, err := pull(ctx, name)
	if err != nil {
		return program{}, fmt.Errorf("%w\nThe browser runs from that image. Name another in %s", err, ImageSetting)
	}
	found := program{root: image.Root}
	if found.path, err = searchImage(ctx, options.Runtime, image); err == nil && found.path == "" {
		err = fmt.Errorf("the image %s has no Chrome or Chromium on its PATH; name one that has in %s", name, ImageSetting)
	}
	return found, err
}

func searchImage(ctx context.Context, rt runtime.Runtime, image *runtime.Image) (found string, err error) {
	dirs := "/usr/lib/chromium:/headless-shell:/headless_shell:" + runtime.SystemPath
	for _, variable := range image.Env {
		if more, ok := strings.CutPrefix(variable, "PATH="); ok {
			dirs += ":" + more
		}
	}
	box, err := runtime.StartScratch(ctx, rt, image.Root, runtime.Spec{Hostname: "browser"})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	for _, name := range append(programNames(), "headless-shell") {
		for dir := range strings.SplitSeq(dirs, ":") {
			if file, err := box.Open(path.Join("/", dir, name)); err == nil {
				return path.Join("/", dir, name), file.Close()
			}
		}
	}
	return "", nil
}
