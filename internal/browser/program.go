package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"proofrig/internal/runtime"
)

// Setting is the variable that names the browser to use.
const Setting = "PROOFRIG_BROWSER"

// A program is a browser on the host, as a sandbox sees it.
type program struct {
	path   string
	mounts []runtime.Mount
	// root is the image that has it, if the host does not.
	root runtime.Layer
}

func programNames() []string {
	return []string{
		"chromium-headless-shell", "chrome-headless-shell", "headless_shell", "chromium", "google-chrome", "google-chrome-stable", "chrome", "chromium-browser",
	}
}

// Locate returns the path of the browser that Launch would start.
func Locate() (string, error) {
	if name := os.Getenv(Setting); name != "" {
		found, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("%s is %s, which is not a program; set it to a Chrome or Chromium, or unset it", Setting, name)
		}
		return filepath.Abs(found)
	}
	for _, name := range programNames() {
		// A snap starts only through its own daemon.
		if found, err := exec.LookPath(name); err == nil && !strings.HasPrefix(found, "/snap/") {
			return found, nil
		}
	}
	return "", errors.New("there is no Chrome or Chromium on PATH; install one (apt-get install chromium-headless-shell), or name it in " + Setting)
}

func findProgram() (program, error) {
	found, err := Locate()
	if err == nil {
		found, err = filepath.EvalSymlinks(found)
	}
	if err != nil {
		return program{}, err
	}
	name := filepath.Base(found)
	// Debian's scripts in /usr/bin add flags of the host's own, from /etc.
	if bare := filepath.Join("/usr/lib/chromium", name); filepath.Dir(found) == "/usr/bin" && exists(bare) {
		return program{path: bare}, nil
	}
	if strings.HasPrefix(found, "/usr/") {
		return program{path: found}, nil
	}
	// Its folder is shown only if that is the browser's own.
	const shown = "/opt/browser"
	mount := runtime.Mount{Target: filepath.Join(shown, name), Host: found}
	if dir := filepath.Dir(found); exists(filepath.Join(dir, "icudtl.dat")) {
		mount = runtime.Mount{Target: shown, Host: dir}
	}
	return program{path: filepath.Join(shown, name), mounts: []runtime.Mount{mount}}, nil
}

// withFontCache shows the host's index of its fonts, without which the browser
// reads every one of them each time it starts.
func (p program) withFontCache() program {
	const cache = "/var/cache/fontconfig"
	if exists(cache) {
		p.mounts = append(p.mounts, runtime.Mount{Target: cache, Host: cache})
	}
	return p
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// flags leaves the browser no traffic, and no timing, of its own.
func flags(options Options, confined bool) []string {
	all := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + runtime.Home + "/profile", "--no-first-run", "--no-startup-window",

		// Every frame of a page is then in one process, and so in one session.
		"--disable-site-isolation-trials",
		"--disable-features=IsolateOrigins,site-per-process,IsolateSandboxedIframes,BackForwardCache,PaintHolding,RenderDocument," +
			"AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,Prerender2," +
			"LocalNetworkAccessChecks,SpareRendererForSitePerProcess",
		// The network service is no more confined than the browser, so a process of its own is only a cost.
		// From a new surface, a screenshot waits for one frame and not for several.
		"--enable-features=NetworkServiceInProcess2,CDPScreenshotNewSurface",
		"--enable-blink-features=ComputedAccessibilityInfo",
		// A desktop has a mouse, whatever this machine has.
		"--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",

		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-default-apps", "--disable-extensions",
		"--disable-breakpad", "--disable-client-side-phishing-detection", "--disable-domain-reliability", "--disable-field-trial-config",
		"--disable-quic", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--password-store=basic", "--mute-audio",

		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
		"--disable-ipc-flooding-protection", "--disable-hang-monitor", "--disable-popup-blocking", "--disable-prompt-on-repost",
		"--allow-pre-commit-input", "--disable-auto-reload",

		"--disable-gpu", "--hide-scrollbars", "--force-color-profile=srgb", "--font-render-hinting=none", "--disable-lcd-text",
		"--disable-smooth-scrolling", "--disable-partial-raster", "--lang=en-US",
	}
	if !confined {
		all = append(all, "--no-sandbox")
	}
	if len(options.Pins) > 0 {
		all = append(all, "--ignore-certificate-errors-spki-list="+strings.Join(options.Pins, ","))
	}
	return all
}
