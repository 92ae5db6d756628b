package test

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// builtShop has the demo's base in its history, so that one compiler's cache serves every build.
func builtShop(t *testing.T) *repo {
	r := example(t, "shop")
	before, err := os.ReadFile("../examples/demo/before.patch")
	r.must(err)
	r.write(files{"../before.patch": string(before)})
	r.sh("git apply ../before.patch; git commit -qam before")
	r.verify("needs_review", "--base=HEAD", "--only=order-list-queries")
	r.sh("git apply --reverse ../before.patch")
	return r
}

// PROOFRIG_TEST_REPEATS=100 makes this the long run of docs/reliability.md.
func TestBrowserCriteriaHoldOnBusyCores(t *testing.T) {
	t.Parallel()
	r, repeats := builtShop(t), cmp.Or(os.Getenv("PROOFRIG_TEST_REPEATS"), "2")
	r.replace("proof/checkout.yaml", "    title: ", "    repeat: "+repeats+"\n    title: ")
	r.sh("git commit -qam repeat")
	for range runtime.NumCPU() {
		go func() {
			for t.Context().Err() == nil { //nolint:revive // the loop is the work
			}
		}()
	}
	res := r.verify("needs_review", "--base=HEAD", "--only=expired-card,paid-checkout,checkout-on-a-phone")
	for _, c := range res.criteria("expired-card passed held", "paid-checkout passed held", "checkout-on-a-phone passed held").Criteria {
		if strconv.Itoa(len(c.Attempts)) != repeats {
			t.Errorf("%s ran %d times", c.ID, len(c.Attempts))
		}
	}
}

// Each wrong version of the shop must fail the one expectation that is about what
// it broke. The shop has no instrumentation, and its own tests notice none of them.
func TestWrongShops(t *testing.T) {
	t.Parallel()
	const form, checkout, store = "internal/web/pages/checkout.html", "internal/web/checkout.go", "internal/store/store.go"
	const declined = "w.WriteHeader(http.StatusPaymentRequired)"
	r := builtShop(t)
	// There is no use in waiting long for what will not come.
	r.replace("proof/checkout.yaml", "        within: 5s\n", "        within: 2s\n")
	r.replace("proof/checkout.yaml", "as: lapsed", "within: 500ms\n        as: lapsed")
	r.sh("git commit -qam quicker; git switch -qc change")
	for name, wrong := range map[string]struct{ file, old, text, criterion, expression, observed string }{
		"the page leaves the checkout": {
			form, "</form>", `</form>{{if .Problem}}<script>history.replaceState(null, "", "/declined")</script>{{end}}`,
			"expired-card", "page.path", `page.path is "/declined"`,
		},
		"the error cannot be seen": {form, " autofocus", ` autofocus style="opacity: 0"`, "expired-card", "[0].visible", "visible is false"},
		"the focus stays behind":   {form, " autofocus", "", "expired-card", "page.focus", `page.focus.role is ""`},
		"an order after a declined card": {
			checkout, declined, "_, _ = s.Store.AddOrder(ctx, account.ID, amount, total)\n" + declined, "expired-card", "seen.changes", `"amount": 120`,
		},
		"the failure is logged twice": {checkout, declined, `log.Print("payment declined")` + "\n" + declined, "expired-card", "seen.logs", "is 2"},
		"a console error":             {form, "</form>", `</form><script>console.error("no wallet")</script>`, "expired-card", "page.errors", "no wallet"},
		"a covered button": {
			form, "<button>Pay</button>", `<p style="position: relative"><button>Pay</button><span id="offer" style="position: absolute; inset: 0"></span>`,
			"expired-card", "", "it is covered by span#offer",
		},
		"a page clipped on a phone": {
			form, "<p>We will", `<p style="white-space: nowrap; overflow: hidden; letter-spacing: .2em">We will`, "checkout-on-a-phone", "page.overflows", "is cut off by",
		},
		"a second email": {
			"cmd/worker/main.go", "return sendReceipt(", "_ = sendReceipt(customer.Email, event)\nreturn sendReceipt(",
			"paid-checkout", "seen.mail.map", `[["team@shop.example"], ["team@shop.example"]]`,
		},
		"a call to an undeclared host": {
			checkout, "order, err := s.place(", `_, _ = http.Get("https://tracker.example/paid")` + "\norder, err := s.place(", "paid-checkout", "seen.egress", "tracker.example",
		},
		"one query per row": {
			store, "return pgx.CollectRows(rows, pgx.RowToStructByPos[Order])", `orders, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Order])
			for i := range orders { orders[i], _ = s.Order(ctx, account, orders[i].ID) }
			return orders, err`, "order-list-queries", "seen.queries", "is 27",
		},
		"a payload that disagrees with the API": {"internal/web/web.go", "Total: total}", "Total: amount}", "worker-payload", "seen.commands", "XADD"},
	} {
		t.Run(name, func(t *testing.T) {
			r := &repo{t, r.dir, r.env}
			defer r.sh("git checkout -q .")
			r.replace(wrong.file, wrong.old, wrong.text)
			res := r.verify("failed", "--no-base", "--retries=0", "--only", wrong.criterion).finding(wrong.criterion, wrong.expression, wrong.observed)
			if len(res.Findings) != 1 {
				t.Errorf("the findings are %s", asJSON(res.Findings))
			}
			for _, step := range res.Criteria[0].Attempts[0].Steps {
				for _, e := range step.Expectations {
					if e.Holds == strings.Contains(e.Expression, wrong.expression) {
						t.Errorf("%s is %v: %s", e.Expression, e.Holds, e.Observed)
					}
				}
			}
		})
	}
}
