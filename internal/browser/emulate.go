package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/emulation"

	"proofrig/internal/browser/device"
)

// Emulate shows the tab's pages on another device.
func (t *Tab) Emulate(ctx context.Context, d device.Device) error {
	t.mu.Lock()
	before, pages := t.device, slices.Clone(t.pages)
	t.device = d
	t.mu.Unlock()
	for _, p := range pages {
		if before == d {
			break
		}
		if err := await(ctx, p.emulate(d)...); err != nil {
			return fmt.Errorf("emulate %s: %w", d, err)
		}
	}
	return nil
}

func (p *page) emulate(d device.Device) []pending {
	scheme := "light"
	if d.Dark {
		scheme = "dark"
	}
	width, height := int64(d.Width), int64(d.Height)
	// Turning off touch that was never on would take the mouse away too.
	touch := func(context.Context) error { return nil }
	if p.touch.Swap(d.Mobile) != d.Mobile {
		touch = post(p.session, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: d.Mobile})
	}
	return []pending{
		post(p.session, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{
			Width: width, Height: height, ScreenWidth: width, ScreenHeight: height, DeviceScaleFactor: 1, Mobile: d.Mobile,
		}),
		touch,
		post(p.session, emulation.SetUserAgentOverride, p.tab.browser.agentOn(d)),
		post(p.session, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}),
		shared(post(p.session, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: d.Locale})),
		shared(post(p.session, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: d.Timezone})),
	}
}

// agentOn is what the browser says that it is. Given no client hints, it would have none.
func (b *Browser) agentOn(d device.Device) emulation.SetUserAgentOverrideParams {
	_, version, _ := strings.Cut(b.Version, "/")
	major, _, _ := strings.Cut(version, ".")
	agent := emulation.SetUserAgentOverrideParams{UserAgent: b.userAgent, AcceptLanguage: d.Locale, UserAgentMetadata: &emulation.UserAgentMetadata{
		Brands: []*emulation.UserAgentBrandVersion{{Brand: "Chromium", Version: major}}, Platform: "Linux", Mobile: d.Mobile,
	}}
	if d.Mobile {
		const android = "Linux; Android 10; K"
		agent.UserAgent = strings.NewReplacer("X11; Linux x86_64", android, "X11; Linux aarch64", android, " Safari/", " Mobile Safari/").Replace(b.userAgent)
		agent.UserAgentMetadata.Platform = "Android"
	}
	return agent
}

// shared is for a setting that a window already has from the page that opened it.
func shared(setting pending) pending {
	return func(ctx context.Context) error {
		if err := setting(ctx); err != nil && !strings.Contains(err.Error(), "already in effect") {
			return err
		}
		return nil
	}
}
