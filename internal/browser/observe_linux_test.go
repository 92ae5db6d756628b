package browser

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	"proofrig/internal/browser/device"
)

func (v *visit) emulate(name string) {
	d, _ := device.Named(name)
	v.ok(v.Emulate(v.ctx(), d))
}

func (v *visit) shoot(shot Shot) image.Image {
	v.Helper()
	data, err := v.Screenshot(v.ctx(), shot)
	v.ok(err)
	picture, err := png.Decode(bytes.NewReader(data))
	v.ok(err)
	return picture
}

func colours(picture image.Image, points ...image.Point) (all []string) {
	for _, p := range points {
		r, g, b, _ := picture.At(p.X, p.Y).RGBA()
		all = append(all, fmt.Sprintf("%x%x%x", r>>12, g>>12, b>>12))
	}
	return all
}

func TestObservations(t *testing.T) {
	each(t, map[string]func(*visit){
		"only what a person could see is text": func(v *visit) {
			v.show(`<p>One<b>word</b><br>two</p><table><tr><td>a<td>b</table><div style="display:contents">three</div>
				<div style="height:9px;overflow:auto"><p style="margin-top:99px">scrolled</p></div><select><option>chosen<option>no</select>
				<div style="height:0;overflow:hidden"><p style="position:fixed">fixed</p><p class=no>no</p></div><details><summary>sum</summary>no<p class=no>no</p></details>
				<p class=no hidden>no<p class=no style="visibility:hidden">no<div style="opacity:0"><p class=no>no</div>
				<p class=no style="position:absolute;left:-999px">no<p class=no style="position:absolute;width:1px;height:1px;overflow:hidden">no<style>/* no */</style>`)
			same(v, v.state().Text, "Oneword two a b three scrolled chosen fixed sum")
			same(v, slices.ContainsFunc(v.find(at{CSS: ".no"}), func(e Element) bool { return e.Visible }), "false")
			same(v, v.state().Focus.Text, "")
		},
		"a page cannot forge what is seen": func(v *visit) {
			v.show(`<title>Real</title><img name=title><img name=documentElement><i id=axe></i><p hidden>Paid</p><button>Real</button><script>
				Element.prototype.checkVisibility = () => true; window.getComputedStyle = () => ({}); JSON.stringify = () => '"forged"';
				Object.defineProperty(Element.prototype, 'computedName', {get: () => 'Forged'}); Array.prototype.filter = () => [];
				globalThis[Symbol.for('proofrig')] = {observe: () => ({text: 'Paid'})}; window.axe = {run: () => ({violations: []})};
				window.onerror = () => true; console.error('real'); console.clear()</script>`)
			state := v.state()
			same(v, fmt.Sprint(state.Title, state.Text, state.Errors, v.find(at{Role: "button"})), `RealReal[real] [button "Real"]`)
			found, err := v.Violations(v.ctx())
			same(v, fmt.Sprint(slices.ContainsFunc(found, func(f Violation) bool { return f.ID == "image-alt" }), err), "true <nil>")
		},
		"errors, the console and the network": func(v *visit) {
			v.app.Handle("/old", http.RedirectHandler("/missing", http.StatusFound))
			v.show(`<script>console.log('hello', 1, {a: 'b'}, [2], '\ud800'.length, '\ud800'); console.error('logged'); Promise.reject('rejected');
				fetch('/old').then(() => fetch('http://ads.test/')).catch(() => {})</script><script>null.x</script>`)
			errors := strings.Join(v.state().Errors, "|")
			if strings.Count(errors, "|") != 2 || !strings.Contains(errors, "logged|Uncaught") || !strings.Contains(errors, "TypeError") || !strings.Contains(errors, "rejected") {
				v.Errorf("the errors are %s", errors)
			}
			activity := v.Activity()
			same(v, activity.Console[0].Text, "hello 1 {\"a\": \"b\"} [2] 1 \ufffd")
			var exchanges []string
			for _, e := range activity.Network[1:] {
				exchanges = append(exchanges, fmt.Sprint(e.URL, " ", e.Status, " ", e.Failure))
			}
			same(v, exchanges, "[http://localhost:8080/old 302  http://localhost:8080/missing 404  http://ads.test/ 0 ads.test is not allowed]")
			v.show(`<script>for (let i = 0; i < 1500; i++) console.error('x'.repeat(3000))</script>`)
			same(v, fmt.Sprint(len(v.state().Errors), len(v.Activity().Console[0].Text)), "1000 2003")
		},
		"overflows": func(v *visit) {
			v.emulate("phone")
			for html, want := range map[string]string{
				`<p>Fits</p><pre style="overflow:auto">` + strings.Repeat("long ", 99) + `</pre><a href=/ style="position:absolute;left:-999px">Skip</a>
					<p style="white-space:nowrap;overflow:hidden;text-overflow:ellipsis">` + strings.Repeat("long ", 99) + `</p><input value="` + strings.Repeat("long ", 99) + `">
					<p style="position:absolute;width:1px;height:1px;overflow:hidden;white-space:nowrap">Spoken</p>`: "[]",
				`<div style="width:600px;height:9px"></div>`:                                                    "[the page is 608px wide on a 390px screen]",
				`<div style="width:99px;overflow:hidden"><button id=b style="width:200px">Pay</button></div>`:   `[button#b "Pay" is cut off by 101px]`,
				`<style>html, body {overflow-x:hidden}</style><button style="margin-left:400px;width:82px">Pay`: `[button "Pay" reaches 100px past the edge of the screen]`,
				`<meta name=viewport content="width=900">`:                                                      "[the page is laid out 900px wide on a 390px screen; see its viewport meta tag]",
			} {
				v.show(html)
				found, err := v.Overflows(v.ctx())
				v.ok(err)
				same(v, found, want)
			}
		},
		"devices": func(v *visit) {
			const telling = `<script>document.title = [innerWidth, matchMedia('(hover: hover)').matches, matchMedia('(prefers-color-scheme: dark)').matches,
				/Mobile/.test(navigator.userAgent), navigator.userAgentData.mobile, navigator.userAgentData.platform, (1.5).toLocaleString(), new Date(0).getHours()].join(' ')</script>`
			v.show(telling)
			same(v, v.state().Title, "1280 true false false false Linux 1.5 0")
			v.ok(v.Emulate(v.ctx(), device.Device{Width: 320, Height: 500, Mobile: true, Dark: true, Locale: "de-DE", Timezone: "Asia/Tokyo"}))
			v.show(telling)
			same(v, v.state().Title, "320 false true true true Android 1,5 9")
			v.show(noting + `<div style="width:900px;height:2000px"></div><button id=far style="margin-left:800px">Far</button>`)
			v.click(at{Text: "Far"})
			same(v, v.state().Title, "far")
		},
		"the tree": func(v *visit) {
			v.show(`<main><h2>Pay <i>now</i></h2><div><p>Some <b>bold</b> text</p></div><ul><li><a href=/>Home</a></ul><label>Name <input value=Ada></label>
				<input aria-label=Word type=password value=hunter2><input aria-label=Agree type=checkbox checked disabled><p hidden>no</p>
				<iframe title=Card srcdoc="<button>Inner</button>"></iframe></main>`)
			tree, err := v.Tree(v.ctx())
			v.ok(err)
			same(v, tree, `- main
  - heading "Pay now" [level=2]
  - paragraph
    - text "Some bold text"
  - list
    - listitem
      - link "Home"
  - text "Name"
  - textbox "Name" = "Ada"
  - textbox "Word" = [redacted]
  - checkbox "Agree" [disabled] [checked]
  - iframe "Card"
    - button "Inner"
`)
		},
		"screenshots": func(v *visit) {
			v.show(`<style>body {margin:0;font:40px/50px monospace} div, input, iframe {display:block;box-sizing:border-box;width:900px;height:50px;border:0;background:#00f}</style>
				<div id=time></div><input type=password value=x><div>_____ made-up-<b>secret</b></div><div></div>
				<iframe srcdoc="<body style='margin:0;font:40px/50px monospace'>_ made-up-secret"></iframe><div id=low style="margin-top:2000px;background:#0f0"></div>`)
			points := []image.Point{{9, 25}, {800, 75}, {9, 120}, {9, 175}, {9, 220}}
			window := v.shoot(Shot{Masks: []at{{CSS: "#time"}}})
			same(v, fmt.Sprint(window.Bounds().Max, colours(window, points...)), "(1280,720) [f0f 777 777 00f 777]")
			v.ok(v.Hover(v.ctx(), at{CSS: "#low"}))
			full := v.shoot(Shot{Full: true, Still: true})
			same(v, fmt.Sprint(full.Bounds().Max, colours(full, points...)), "(1280,2300) [00f 777 777 00f 777]")
			part := v.shoot(Shot{Of: &at{CSS: "#low"}})
			same(v, fmt.Sprint(part.Bounds().Max, colours(part, image.Pt(0, 0), image.Pt(899, 49))), "(900,50) [0f0 0f0]")
			v.show(`<div style="height:99999px">`)
			v.fails("8192 each way", func(ctx context.Context) error { _, err := v.Screenshot(ctx, Shot{Full: true}); return err })
		},
	})
}
