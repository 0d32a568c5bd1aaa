package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	reportMarker = "report"
	// Of one parameter, or of the result. No workflow could hold more, and reading it might
	// exceed the container's memory.
	outputBytes  = 8 << 20
	messageBytes = 4096
	reasonBytes  = 400 // Leaves room for other outputs in a termination message.
)

// Report is what the controller learns from a container, besides its exit code.
type Report struct {
	Message     string            `json:"message,omitempty"` // The command's own, or why it did not run.
	Error       string            `json:"error,omitempty"`   // Why outputs are missing.
	Interrupted bool              `json:"interrupted,omitempty"`
	Parameters  map[string]string `json:"parameters,omitempty"`
	Result      *string           `json:"result,omitempty"`
	Outcome     json.RawMessage   `json:"outcome,omitempty"` // What the executor wrote.
	Stored      string            `json:"stored,omitempty"`  // The SHA-256 of a report kept elsewhere.

	OversizedResult int    `json:"oversizedResult,omitempty"` // The size of a result that is left out.
	WhyNoResult     string `json:"whyNoResult,omitempty"`

	Used *Used `json:"used,omitempty"`
}

func (report *Report) fail(err error) {
	if report.Error == "" {
		report.Error = err.Error()
	}
}

func (report *Report) outputSize() int {
	size := report.OversizedResult
	if report.Result != nil {
		size += len(*report.Result)
	}
	for _, value := range report.Parameters {
		size += len(value)
	}
	return size
}

// collect gathers outputs whether or not the command succeeded, as Argo does.
func collect(plan *Plan, report *Report, output *capture) {
	for _, name := range plan.Mains {
		takeOver(plan, name, report)
	}
	if output.result != nil {
		output.result.putIn(report)
	}
	if output.logFault != nil {
		report.fail(fmt.Errorf("the log to be archived is incomplete: %w", output.logFault))
	}
	for _, source := range plan.Parameters {
		collectParameter(source, report)
	}
	for _, path := range plan.Copy {
		if err := copyOutput(plan, path); err != nil {
			report.fail(fmt.Errorf("cannot copy the output %s: %w", path, err))
		}
	}
	if plan.OutcomeFile != "" {
		if outcome, err := os.ReadFile(plan.OutcomeFile); err == nil && json.Valid(outcome) {
			report.setOutcome(outcome)
		}
	}
}

func collectParameter(source Source, report *Report) {
	value, err := readAtMost(source.Path, outputBytes)
	switch {
	case err == nil:
		if report.Parameters == nil {
			report.Parameters = map[string]string{}
		}
		report.Parameters[source.Name] = strings.TrimSuffix(value, "\n")
	case source.Optional && errors.As(err, new(*fs.PathError)): // The controller has its default.
	default:
		report.fail(fmt.Errorf("output parameter '%s': %w", source.Name, err))
	}
}

func readAtMost(path string, limit int64) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: errors.Unwrap(err)}
	}
	if info.Mode()&fs.ModeNamedPipe != 0 { // Opening it would wait for ever.
		return "", &fs.PathError{Op: "open", Path: path, Err: errors.New("is a pipe")}
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%s has %d bytes, over the limit of %d; use an artifact",
			path, max(info.Size(), int64(len(data))), limit)
	}
	return string(data), err
}

// ownMessage is the termination message that the container would have had without us.
func ownMessage(plan *Plan, code int, output *capture) string {
	message, _ := readAtMost(plan.MessageFile, outputBytes)
	if message == "" && code != 0 {
		message = output.logTail.text()
	}
	return lastBytes(message, messageBytes)
}

// handOver leaves the outputs to the helper, which may have credentials that this container lacks.
// It returns what this container must still report, which is everything if there is no helper.
func handOver(plan *Plan, report *Report) *Report {
	if !plan.HandOver {
		return report
	}
	rest := &Report{Message: report.Message, Interrupted: report.Interrupted, Used: report.Used}
	if err := writeWhole(plan.fileOf(plan.Container, reportMarker), report.writeTo); err != nil {
		rest.fail(err)
	}
	return rest
}

func takeOver(plan *Plan, container string, report *Report) {
	var given Report
	data, err := os.ReadFile(plan.fileOf(container, reportMarker))
	if err == nil {
		err = json.Unmarshal(data, &given)
	}
	if err != nil {
		report.fail(fmt.Errorf("container %s left no report", container))
		return
	}
	if given.Error != "" {
		report.fail(errors.New(given.Error))
	}
	if container == "main" {
		report.Parameters, report.Result = given.Parameters, given.Result
		report.OversizedResult, report.WhyNoResult = given.OversizedResult, given.WhyNoResult
	}
}
