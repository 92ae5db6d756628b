// Package verify is the main job: it judges a change against trusted criteria,
// on the base and on the head, and writes the evidence.
//
// Run, in verify.go, has three parts, and each file belongs to one:
//
//   - The plan is all that is settled before anything runs: plan.go, with diffreview.go,
//     edits.go, instruments.go, changed.go, draws.go and withhold.go.
//   - execute.go opens the rig (rig.go), takes each revision to its snapshot (revision.go,
//     sources.go, deploy.go), and runs the checks and each case in a fork (checks.go, attempt.go,
//     play.go, blame.go, evidence.go), as slots.go allows, and unless reuse.go has the result.
//     What needs both revisions follows: upgrade.go, behaviour.go and probe.go. limits.go and
//     room.go can end it early.
//   - conclude.go turns what happened into outcomes (outcome.go), review items (review.go,
//     boundary.go, isolation.go, vacuous.go) and the verdict (verdict.go).
//
// Workers can do the middle part: delegate.go and divide.go send each an order (order.go, line.go),
// worker.go and share.go carry it out, and merge.go takes the results in.
//
// A Workshop (workshop.go, commission.go, keep.go) lends the same builds and starts to
// environments that outlast a run.
package verify
