package browser

import (
	"context"
	"embed"
	"maps"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	cdppage "github.com/chromedp/cdproto/page"
	js "github.com/chromedp/cdproto/runtime"
)

//go:embed scripts
var scripts embed.FS

// The library lives under a symbol, as an element's id can claim any name in window.
const library = `globalThis[Symbol.for('proofrig')]`

const exported = `aim, alternatives, beginFill, boxes, checkable, choose, confidential, cover, describe, endClick, find, focus,
	frameOrigin, giveFiles, hasAxe, hold, isSelector, isWithin, nextFrame, observe, overflows, restoreStorage, saveStorage, still,
	takesFiles, violations, watchClick, writing`

func librarySource() string {
	var source strings.Builder
	source.WriteString("function () {\n'use strict';\nif (" + library + ") return;\n")
	files, _ := scripts.ReadDir("scripts") // they are embedded
	for _, file := range files {
		data, _ := scripts.ReadFile("scripts/" + file.Name())
		source.Write(data)
	}
	return source.String() + library + " = {" + exported + "};\n}"
}

// A world is our own context for scripts in one document. Its number may be given
// again by the next page's process, to the page's own context, so scripts are
// run by its unique id.
type world struct {
	id     js.ExecutionContextID
	unique string
	// equipped says that it has the library.
	equipped bool
}

const worldName = "proofrig"

func (p *page) followWorlds(m message) {
	on(m, js.ExecutionContextCreated, func(e js.EventExecutionContextCreated) {
		if c := e.Context; c.Name != worldName {
			delete(p.worlds, c.ID)
		} else if known := p.worlds[c.ID]; known == nil || known.unique != c.UniqueID {
			p.worlds[c.ID] = &world{id: c.ID, unique: c.UniqueID}
		}
	})
	on(m, js.ExecutionContextDestroyed, func(e js.EventExecutionContextDestroyed) {
		maps.DeleteFunc(p.worlds, func(_ js.ExecutionContextID, w *world) bool { return w.unique == e.ExecutionContextUniqueID })
	})
	if m.Method == js.ExecutionContextsCleared.Method {
		clear(p.worlds)
	}
}

// maxFrames bounds the frames of a page that are read.
const maxFrames = 100

// A frame is one document of a page, as it was a moment ago. Any call may be
// refused because that document has gone since.
type frame struct {
	page  *page
	id    cdp.FrameID
	world *world
	// owner is the iframe, in parent, that shows it.
	parent    *frame
	owner     int
	ownerNode cdp.BackendNodeID
	// origin places it in its parent.
	origin origin
}

type origin struct {
	X       float64 `json:"x"`
	Y       float64 `json:"y"`
	Scale   float64 `json:"scale"`
	Visible bool    `json:"visible"`
}

func (f *frame) visible() bool { return f.parent == nil || f.origin.Visible && f.parent.visible() }

// enter returns a frame with the library in its isolated world.
func (p *page) enter(ctx context.Context, id cdp.FrameID) (*frame, error) {
	made, err := call(ctx, p.session, cdppage.CreateIsolatedWorld, cdppage.CreateIsolatedWorldParams{FrameID: id, WorldName: worldName})
	if err != nil {
		return nil, err
	}
	p.tab.mu.Lock()
	f := &frame{page: p, id: id, world: p.worlds[made.ExecutionContextID]}
	p.tab.mu.Unlock()
	if f.world == nil {
		return nil, &refusal{"the document has gone"}
	}
	if !f.world.equipped {
		_, err = evaluate[bool](ctx, f, js.CallFunctionOnParams{FunctionDeclaration: librarySource()})
		f.world.equipped = err == nil
	}
	return f, err
}

// allFrames lists the page's frames, parents first.
func (p *page) allFrames(ctx context.Context) ([]*frame, error) {
	tree, err := call(ctx, p.session, cdppage.GetFrameTree, cdp.Empty{})
	if err != nil {
		return nil, err
	}
	var frames []*frame
	var visit func(node *cdppage.FrameTree, parent *frame) error
	visit = func(node *cdppage.FrameTree, parent *frame) error {
		if len(frames) >= maxFrames {
			return pageErrorf("the page has more than %d frames", maxFrames)
		}
		f, err := p.enter(ctx, node.Frame.ID)
		if err == nil && parent != nil {
			err = f.place(ctx, parent)
		}
		frames = append(frames, f)
		for _, child := range node.ChildFrames {
			if err == nil && child.Frame.UnreachableURL == "" {
				err = visit(child, f)
			}
		}
		return err
	}
	err = visit(tree.FrameTree, nil)
	return frames, err
}

func (f *frame) place(ctx context.Context, parent *frame) error {
	owner, err := call(ctx, f.page.session, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: f.id})
	if err != nil {
		return err
	}
	f.parent, f.ownerNode = parent, owner.BackendNodeID
	if f.owner, err = parent.hold(ctx, owner.BackendNodeID); err == nil {
		f.origin, err = run[origin](ctx, parent, "frameOrigin", f.owner)
	}
	return err
}

// hold returns the library's number for a node.
func (f *frame) hold(ctx context.Context, node cdp.BackendNodeID) (int, error) {
	return runOn[int](ctx, f, node, "node => "+library+".hold(node)")
}

// runOn calls a function with a node that the protocol has named.
func runOn[R any](ctx context.Context, f *frame, node cdp.BackendNodeID, function string) (result R, err error) {
	resolved, err := call(ctx, f.page.session, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node, ExecutionContextID: f.world.id})
	if err != nil {
		return result, err
	}
	return evaluate[R](ctx, f, js.CallFunctionOnParams{FunctionDeclaration: function, Arguments: []*js.CallArgument{{ObjectID: resolved.Object.ObjectID}}})
}

// run calls a function of the library. Its arguments go as data, never as source.
func run[R any](ctx context.Context, f *frame, function string, args ...any) (R, error) {
	// They go as one value, because an empty one of its own would be left out.
	return evaluate[R](ctx, f, js.CallFunctionOnParams{
		FunctionDeclaration: "(args = []) => " + library + "." + function + "(...args)", Arguments: []*js.CallArgument{{Value: encode(args)}},
	})
}

func evaluate[R any](ctx context.Context, f *frame, params js.CallFunctionOnParams) (result R, err error) {
	params.UniqueContextID, params.ReturnByValue, params.AwaitPromise = f.world.unique, new(true), new(true)
	reply, err := call(ctx, f.page.session, js.CallFunctionOn, params)
	switch {
	case err != nil:
		return result, err
	case reply.ExceptionDetails != nil:
		return result, &refusal{strings.TrimPrefix(thrown(reply.ExceptionDetails), "Uncaught Error: ")}
	case len(reply.Result.Value) == 0:
		return result, nil
	}
	err = decode(reply.Result.Value, &result)
	return result, err
}
