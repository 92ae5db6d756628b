package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"proofrig/internal/record"
)

// bytesPerToken is for estimates. It is low, so that they are high.
const bytesPerToken = 3

// A count is a number of tokens. One that is absurd is read as the nearest that is not.
type count int64

func (c *count) UnmarshalJSON(data []byte) error {
	var n float64
	_ = json.Unmarshal(data, &n) // what is no number counts nothing
	*c = count(min(max(n, 0), 1e12))
	return nil
}

type inputDetails struct {
	Read    count `json:"cached_tokens"`
	Written count `json:"cache_write_tokens"`
}

// counts are those of Anthropic's API, or of either of OpenAI's.
type counts struct {
	Input      count `json:"input_tokens"`
	Output     count `json:"output_tokens"`
	CacheRead  count `json:"cache_read_input_tokens"`
	CacheWrite count `json:"cache_creation_input_tokens"`

	Prompt        count        `json:"prompt_tokens"`
	Completion    count        `json:"completion_tokens"`
	InputDetails  inputDetails `json:"input_tokens_details"`
	PromptDetails inputDetails `json:"prompt_tokens_details"`
}

// tokens allows for OpenAI's input including what was cached, and Anthropic's not.
func (u counts) tokens() record.Tokens {
	read, written := int64(u.InputDetails.Read+u.PromptDetails.Read), int64(u.InputDetails.Written+u.PromptDetails.Written)
	return record.Tokens{
		Input: beyond(int64(max(u.Input, u.Prompt)), read+written), Output: int64(max(u.Output, u.Completion)),
		CacheRead: max(read, int64(u.CacheRead)), CacheWrite: max(written, int64(u.CacheWrite)),
	}
}

// A usage is all that an answer used.
type usage struct {
	counts
	// Iterations are each time that Anthropic's API ran a model for it. The counts above leave out
	// compaction and an advisor, and may leave out a declined attempt and the input of later turns.
	Iterations []struct {
		counts
		Type  string `json:"type"`
		Model string `json:"model"`
	} `json:"iterations"`
}

// split returns the whole, and the parts of it that name a model of their own.
func (u usage) split() (total record.Tokens, byModel map[string]record.Tokens) {
	var turns, apart record.Tokens
	byModel = map[string]record.Tokens{}
	for _, iteration := range u.Iterations {
		tokens := iteration.tokens()
		if iteration.Type == "message" || iteration.Type == "fallback_message" {
			turns = combine(turns, tokens, sum)
		} else {
			apart = combine(apart, tokens, sum)
		}
		if model := name(iteration.Model); model != "" && len(byModel) < maxModels {
			byModel[model] = combine(byModel[model], tokens, sum)
		}
	}
	return combine(combine(u.tokens(), turns, larger), apart, sum), byModel
}

type geminiUsage struct {
	Prompt     count `json:"promptTokenCount"`
	Cached     count `json:"cachedContentTokenCount"`
	ToolUse    count `json:"toolUsePromptTokenCount"`
	Candidates count `json:"candidatesTokenCount"`
	Thoughts   count `json:"thoughtsTokenCount"`
}

func (u geminiUsage) tokens() record.Tokens {
	return record.Tokens{
		Input: beyond(int64(u.Prompt), int64(u.Cached)) + int64(u.ToolUse), Output: int64(u.Candidates + u.Thoughts), CacheRead: int64(u.Cached),
	}
}

type envelope struct {
	Model string `json:"model"`
	Usage *usage `json:"usage"`
}

type candidate struct {
	FinishReason string          `json:"finishReason"`
	Content      json.RawMessage `json:"content"`
	Delta        json.RawMessage `json:"delta"`
	Text         json.RawMessage `json:"text"`
}

// A piece is a whole answer, or one event of a stream, of any of the APIs.
type piece struct {
	envelope
	Message  envelope        `json:"message"`
	Response envelope        `json:"response"`
	Delta    json.RawMessage `json:"delta"`
	Choices  []candidate     `json:"choices"`

	ModelVersion string       `json:"modelVersion"`
	Candidates   []candidate  `json:"candidates"`
	Metadata     *geminiUsage `json:"usageMetadata"`
}

// A reading is what one answer has said so far. Every API's counts are running totals.
type reading struct {
	model  string
	tokens record.Tokens
	// byModel has the parts of tokens that are billed at the price of a model which they name.
	byModel map[string]record.Tokens
	// final says that tokens covers all that has come.
	final bool
	// written is the size of what the model has written.
	written int64
}

// take reads one piece, and reports whether that held a usage and nothing else.
func (r *reading) take(data []byte) (onlyUsage bool) {
	var p piece
	_ = json.Unmarshal(data, &p) // a field of an unforeseen type must not hide the others
	r.model = cmp.Or(name(cmp.Or(p.Model, p.Message.Model, p.Response.Model, p.ModelVersion)), r.model)
	written := len(p.Delta)
	for _, c := range slices.Concat(p.Choices, p.Candidates) {
		written += len(c.Content) + len(c.Delta) + len(c.Text)
	}
	if r.written += int64(written); written > 0 {
		r.final = false
	}
	switch u := cmp.Or(p.Usage, p.Response.Usage); {
	case p.Message.Usage != nil:
		r.tokens, r.byModel = p.Message.Usage.split()
	case u != nil:
		// Anthropic's last event may leave out what its first one said.
		total, byModel := u.split()
		r.tokens, r.byModel = combine(r.tokens, total, larger), byModel
		r.final = r.tokens.Total() > 0
	case p.Metadata != nil && p.Metadata.tokens().Total() > 0:
		r.tokens = p.Metadata.tokens()
		r.final = !slices.ContainsFunc(p.Candidates, func(c candidate) bool { return c.FinishReason == "" })
	}
	return p.Usage != nil && p.Choices != nil && len(p.Choices) == 0
}

// takeWhole reads an answer that is not a stream of events. Gemini's may be a list of pieces.
func (r *reading) takeWhole(data []byte) {
	var pieces []json.RawMessage
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); json.Unmarshal(data, &pieces) != nil {
		pieces = []json.RawMessage{data}
	}
	for _, p := range pieces {
		r.take(p)
	}
	if r.final = r.tokens.Total() > 0; !r.final {
		r.written = int64(len(data))
	}
}

// estimate fills in, from their sizes, what a request and its answer were not said to use.
func (r *reading) estimate(sent int) record.Tokens {
	tokens := r.tokens
	if tokens.Total() == tokens.Output {
		tokens.Input = int64(sent / bytesPerToken)
	}
	tokens.Output = max(tokens.Output, r.written/bytesPerToken)
	return tokens
}

func name(model string) string {
	const longest = 200
	return model[:min(len(model), longest)]
}
