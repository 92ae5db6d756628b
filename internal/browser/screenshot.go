package browser

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

	"proofrig/internal/browser/locator"
)

// maxSide bounds the width and the height of a screenshot.
const maxSide = 8192

// A Shot says what a screenshot is of. The zero Shot is the window as it is.
type Shot struct {
	// Full takes in the whole page, and Of just one element.
	Full bool
	Of   *locator.Locator
	// Masks are painted magenta.
	Masks []locator.Locator
	// Still ends animations and hides the caret first, for a picture that can be compared.
	Still bool
}

// Screenshot returns a PNG. Confidential fields, and blocks of text in which the
// tab's Redact finds anything, are painted grey.
func (t *Tab) Screenshot(ctx context.Context, shot Shot) (picture []byte, err error) {
	err = t.read(ctx, func(p *page, frames []*frame) error {
		picture, err = p.screenshot(ctx, frames, shot)
		return err
	})
	return picture, err
}

func (p *page) screenshot(ctx context.Context, frames []*frame, shot Shot) ([]byte, error) {
	for _, f := range frames {
		if !shot.Still {
			break
		}
		if _, err := run[bool](ctx, f, "still"); err != nil {
			return nil, err
		}
	}
	area, params, err := p.frameShot(ctx, frames, shot)
	if err != nil {
		return nil, err
	}
	var masked []box
	for _, mask := range shot.Masks {
		found, err := boxesOf(ctx, frames, mask)
		if err != nil {
			return nil, err
		}
		masked = append(masked, found...)
	}
	// The page goes on changing, so look on both sides of the moment.
	before, err := p.secrets(ctx, frames)
	if err != nil {
		return nil, err
	}
	taken, err := call(ctx, p.session, cdppage.CaptureScreenshot, params)
	if err != nil {
		return nil, err
	}
	after, err := p.secrets(ctx, frames)
	if err != nil || len(masked)+len(before)+len(after) == 0 {
		return taken.Data, err
	}
	return paint(ctx, taken.Data, area, slices.Concat(before, after), masked)
}

// frameShot returns the part of the page to take, from the corner of the viewport.
func (p *page) frameShot(ctx context.Context, frames []*frame, shot Shot) (box, cdppage.CaptureScreenshotParams, error) {
	// A still picture may become a baseline, and so is worth making small.
	params := cdppage.CaptureScreenshotParams{Format: "png", OptimizeForSpeed: new(!shot.Still)}
	metrics, err := call(ctx, p.session, cdppage.GetLayoutMetrics, cdp.Empty{})
	if err != nil {
		return box{}, params, err
	}
	view, scroll := metrics.CSSVisualViewport, point{float64(metrics.CSSLayoutViewport.PageX), float64(metrics.CSSLayoutViewport.PageY)}
	var area box
	switch {
	case shot.Of != nil:
		found, err := boxesOf(ctx, frames, *shot.Of)
		if err != nil {
			return area, params, err
		}
		if len(found) != 1 {
			if _, _, err = p.only(ctx, *shot.Of); err == nil {
				err = notYetf("%s is not visible", shot.Of)
			}
			return area, params, err
		}
		area = box{math.Floor(found[0].X), math.Floor(found[0].Y), math.Ceil(found[0].Width), math.Ceil(found[0].Height)}
	case shot.Full:
		area = box{-scroll.X, -scroll.Y, metrics.CSSContentSize.Width, metrics.CSSContentSize.Height}
	default:
		return box{view.OffsetX, view.OffsetY, view.ClientWidth, view.ClientHeight}, params, nil
	}
	if area.Width > maxSide || area.Height > maxSide {
		return area, params, pageErrorf("it is %.0f by %.0f pixels, and a screenshot may be %d each way at most", area.Width, area.Height, maxSide)
	}
	params.CaptureBeyondViewport = new(true)
	params.Clip = &cdppage.Viewport{X: area.X + scroll.X, Y: area.Y + scroll.Y, Width: area.Width, Height: area.Height, Scale: 1}
	return area, params, nil
}

func boxesOf(ctx context.Context, frames []*frame, l locator.Locator) (all []box, err error) {
	handles, err := search(ctx, frames, l)
	if err != nil {
		return nil, err
	}
	for _, f := range frames {
		found, err := run[[]box](ctx, f, "boxes", idsIn(f, handles))
		if err != nil {
			return nil, err
		}
		for _, b := range found {
			all = append(all, f.onPage(b))
		}
	}
	return all, nil
}

// secrets returns where the page shows what must not be kept.
func (p *page) secrets(ctx context.Context, frames []*frame) (all []box, err error) {
	type block struct {
		Text         string `json:"text"`
		Confidential bool   `json:"confidential"`
		Boxes        []box  `json:"boxes"`
	}
	secret := func(text string) bool { return p.tab.options.Redact(text) != text }
	for _, f := range frames {
		blocks, err := run[[]block](ctx, f, "writing")
		if err != nil {
			return nil, err
		}
		var whole strings.Builder
		for _, b := range blocks {
			whole.WriteString(b.Text + "\n")
		}
		some := secret(whole.String())
		for _, b := range blocks {
			if b.Confidential || some && secret(b.Text) {
				for _, line := range b.Boxes {
					all = append(all, f.onPage(line))
				}
			}
		}
	}
	return all, nil
}

func paint(ctx context.Context, picture []byte, area box, secrets, masked []box) ([]byte, error) {
	taken, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	canvas, ok := taken.(draw.Image)
	if !ok {
		return nil, png.UnsupportedError("the screenshot cannot be painted on")
	}
	scale := float64(canvas.Bounds().Dx()) / area.Width // a phone shrinks a wide page
	fill := func(boxes []box, paint color.RGBA) {
		for _, b := range boxes {
			if ctx.Err() != nil {
				return // a page may have any number of them
			}
			left, top := (b.X-area.X)*scale, (b.Y-area.Y)*scale
			covered := image.Rect(int(math.Floor(left)), int(math.Floor(top)), int(math.Ceil(left+b.Width*scale)), int(math.Ceil(top+b.Height*scale)))
			draw.Draw(canvas, covered, image.NewUniform(paint), image.Point{}, draw.Src)
		}
	}
	fill(secrets, color.RGBA{0x77, 0x77, 0x77, 0xff})
	fill(masked, color.RGBA{0xff, 0, 0xff, 0xff})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, canvas)
	return out.Bytes(), err
}
