// The launcher runs a container's command in any image and reports its results.
//
//	TIPHYS_PLAN='{"version":1,…}' tiphys-launcher COMMAND…
//
// The controller writes the plan (src/tiphys/pods/plan.py) and reads the report
// (src/tiphys/pods/envelope.py). In a step's container the launcher prints nothing unless it
// fails, since its output is the step's log.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// ownFailure is the exit code of Argo's executor when the fault is not the command's.
const ownFailure = 64

func main() {
	plan, err := takePlan()
	if err != nil {
		complain(err)
		os.Exit(ownFailure)
	}
	// As under Argo: containers of different users share the files that a step makes.
	syscall.Umask(0)
	if plan.Worker != "" {
		os.Exit(serve(plan, os.Args[1:]))
	}
	os.Exit(launch(plan, os.Args[1:]))
}

// launch carries out the plan, reports on every path, and returns the exit code.
func launch(plan *Plan, command []string) int {
	signals := catchSignals()
	if len(plan.Mains) > 0 { // Argo's words, by which its users know the log of `wait`.
		inform("Starting Workflow Executor. It saves the outputs once the step has ended")
	}
	if plan.Progress {
		go publishProgress(plan)
	}
	if len(plan.SidecarOf) > 0 {
		go endWithStep(plan, signals)
	}
	if plan.HandOver {
		go beat(plan)
	}

	code, report := perform(plan, command, signals)
	if err := deliver(plan, handOver(plan, report)); err != nil {
		complain(fmt.Errorf("cannot write the termination message: %w", err))
	}
	if err := markExit(plan, code); err != nil {
		complain(err)
		return max(code, ownFailure)
	}
	return code
}

// perform runs the command and gathers its outputs, in a pod of the step's own or in a worker.
func perform(plan *Plan, command []string, signals *signals) (int, *Report) {
	output, report := &capture{}, &Report{}
	code, err := work(plan, command, signals, output, report)
	if len(plan.SidecarOf) > 0 && signals.stopping() {
		code = 0 // A sidecar that was told to stop has not failed.
	}
	report.Message = ownMessage(plan, code, output)
	if err != nil {
		complain(err)
		code, report.Message = ownFailure, err.Error()
	}
	// A signal that comes while results are gathered has not cut the command short.
	report.Interrupted = signals.stopping()
	collect(plan, report, output)
	return code, report
}

func work(plan *Plan, command []string, signals *signals, output *capture, report *Report) (int, error) {
	if err := os.MkdirAll(plan.folderOf(plan.Container), 0o777); err != nil {
		return 0, err
	}
	if plan.Install {
		if err := install(plan); err != nil {
			return 0, fmt.Errorf("cannot install the launcher: %w", err)
		}
	}
	awaitMains(plan, signals)
	if err := awaitDependencies(plan, signals); err != nil {
		return signals.exitCodeOr(err)
	}
	if len(command) == 0 {
		return 0, nil
	}
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, fmt.Errorf("failed to find name in PATH: %w", err)
	}
	if err := pause(plan, "ARGO_DEBUG_PAUSE_BEFORE", "before", signals); err != nil {
		return signals.exitCodeOr(err)
	}
	if err := output.open(plan); err != nil {
		return 0, err
	}
	spent := &usage{began: time.Now()}
	code, err := runWithRetries(plan, path, command, signals, output, spent)
	if err == nil && len(plan.Mains) == 0 && plan.OutcomeFile == "" { // The executor is not the step.
		report.Used = spent.total()
	}
	_ = pause(plan, "ARGO_DEBUG_PAUSE_AFTER", "after", signals) // A signal only ends the pause.
	return code, err
}

func runWithRetries(plan *Plan, path string, command []string, signals *signals, output *capture, spent *usage) (int, error) {
	for attempt := 1; ; attempt++ {
		code, err := run(plan, path, command, signals, output, spent)
		if (code == 0 && err == nil) || attempt >= plan.Attempts || signals.stopping() {
			return code, err
		}
		select {
		case <-time.After(time.Duration(plan.RetrySeconds * float64(time.Second))):
		case <-signals.stop:
			return code, err
		}
	}
}
