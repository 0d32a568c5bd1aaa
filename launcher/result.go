package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// result keeps the command's standard output while a report could hold it, and its size always.
// A nil one keeps nothing.
type result struct {
	text strings.Builder
	size int
	last byte
}

func newResult() *result {
	r := &result{}
	// Pages count towards the container's memory only once written, while growing would copy them.
	r.text.Grow(outputBytes)
	return r
}

func (r *result) add(data []byte) {
	if r == nil || len(data) == 0 {
		return
	}
	r.text.Write(data[:min(len(data), outputBytes-r.text.Len())])
	r.size += len(data)
	r.last = data[len(data)-1]
}

// putIn gives the report the output without its last line end.
func (r *result) putIn(report *Report) {
	size := r.size
	if r.last == '\n' {
		size--
	}
	report.setResult(r.text.String()[:min(size, outputBytes)], size)
}

func (report *Report) setResult(text string, size int) {
	if size > outputBytes {
		report.dropResult(size, fmt.Errorf("the limit of an output is %d bytes", outputBytes))
	} else {
		report.Result = &text
	}
}

// dropResult is no failure of this step. The controller fails whichever step reads the result.
func (report *Report) dropResult(size int, why error) {
	report.Result, report.OversizedResult = nil, size
	report.WhyNoResult = why.Error()[:min(len(why.Error()), reasonBytes)]
}

// setOutcome takes the result out of what the executor wrote, so that it travels as any other.
func (report *Report) setOutcome(data []byte) {
	var outcome, outputs map[string]json.RawMessage
	var text string
	report.Outcome = data
	if json.Unmarshal(data, &outcome) != nil || json.Unmarshal(outcome["outputs"], &outputs) != nil ||
		json.Unmarshal(outputs["result"], &text) != nil {
		return
	}
	delete(outputs, "result")
	outcome["outputs"] = encode(outputs)
	report.Outcome = encode(outcome)
	report.setResult(text, len(text))
}
