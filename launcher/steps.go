package main

// Running one step in a worker, with the code that runs it in a pod of its own. That code runs in
// the worker's process, since a new launcher would cost several times as much as a short command.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	setChildSubreaper = 36 // PR_SET_CHILD_SUBREAPER
	killTime          = 5 * time.Second
	largeOutputBytes  = 256 << 10
)

var oomKills = regexp.MustCompile(`oom_kill (\d+)`)

type steps struct {
	plan      *Plan
	variables []string // The container's own.
	files     *files
	hasRun    bool
}

// newSteps gives this process the streams of a step, so take those of the controller first.
func newSteps(plan *Plan) (*steps, error) {
	// So that all which a step leaves running becomes our child, even if we are no first process.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return nil, errno
	}
	nothing, err := os.Open(os.DevNull)
	os.Stdin, os.Stderr = nothing, os.Stdout
	return &steps{plan: plan, variables: os.Environ(), files: newFiles(plan)}, err
}

func (s *steps) runAlone(job *Job, a *attempt) State {
	if refusal := s.prepare(job); refusal.Phase != "" {
		return refusal
	}
	return s.run(job, a)
}

// prepare returns the zero State if the step can run here.
func (s *steps) prepare(job *Job) State {
	err := s.files.clear(job)
	if err != nil && s.hasRun {
		return State{Phase: "refused", IsSpent: true} // A new worker has nothing to clear.
	}
	if err == nil {
		err = s.files.checkInputs(job)
	}
	if err != nil {
		return State{Phase: "refused", Why: err.Error()}
	}
	return State{}
}

func (s *steps) run(job *Job, a *attempt) State {
	s.hasRun = true
	began, kills := time.Now(), countOOMKills()
	fmt.Print(markLog("begins", job))
	code, message, isStuck := s.await(job, a)
	state := State{Phase: "ended", EndedBy: a.stoppedBy(), IsSpent: !killLeftovers() || isStuck}
	fmt.Print(markLog("ends", job))
	_ = os.Truncate(s.plan.MessageFile, 0) // Or the next step, or the worker's own end, would show it.

	end := newEnd(code, message, began)
	if countOOMKills() > kills {
		state.IsSpent = true
		if code != 0 {
			end.Reason = "OOMKilled"
		}
	}
	state.Ends = map[string]End{s.plan.Container: end}
	return state
}

// await stops the step as the kubelet would. One that SIGKILL does not end is left, and is stuck.
func (s *steps) await(job *Job, a *attempt) (code int, message string, isStuck bool) {
	type ending struct {
		code    int
		message string
	}
	signals, ended := newSignals(), make(chan ending, 1)
	go func() {
		code, message := s.launch(job, signals)
		ended <- ending{code, message}
	}()
	a.running("")
	var kill, giveUp <-chan time.Time
	for stop := a.stop; ; {
		select {
		case end := <-ended:
			return end.code, end.message, false
		case <-stop:
			signals.handle(syscall.SIGTERM)
			stop, kill = nil, time.After(seconds(job.GraceSeconds))
		case <-kill:
			signals.handle(syscall.SIGKILL)
			giveUp = time.After(killTime)
		case <-giveUp:
			return 128 + int(syscall.SIGKILL), "", true
		}
	}
}

// launch returns the exit code and the termination message that the step's own pod would have.
func (s *steps) launch(job *Job, signals *signals) (int, string) {
	variables, command := environmentOf(job, s.variables)
	plan, err := parsePlan(job.Plan)
	if err := errors.Join(err, setVariables(variables), s.files.provide(job)); err != nil {
		return ownFailure, err.Error()
	}
	if signals.stopping() { // Copying its inputs may have taken longer than its grace period.
		return 128 + int(syscall.SIGTERM), ""
	}
	code, report := perform(plan, command, signals)
	if report.outputSize() > largeOutputBytes {
		defer debug.FreeOSMemory() // It counts against the next step's limit.
	}
	return code, envelopeFor(plan, handOver(plan, report))
}

// setVariables changes only Go's copy of the variables, which /proc does not show.
func setVariables(pairs []string) error {
	os.Clearenv()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("cannot set the variable %s: %w", name, err)
		}
	}
	return nil
}

// killLeftovers is false if some process outlives it, as one may that has become another user.
func killLeftovers() bool {
	for giveUp := time.Now().Add(killTime); time.Now().Before(giveUp); {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return true
		}
		if pid > 0 {
			continue
		}
		for _, child := range children() {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

func children() (pids []int) {
	names, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, name := range names {
		stat, _ := os.ReadFile(name)
		// The state and the parent follow the program's name, which may hold anything.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == strconv.Itoa(os.Getpid()) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(name)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// countOOMKills reads the container's counter, under either version of cgroups.
func countOOMKills() (count int) {
	for _, name := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		text, _ := os.ReadFile(name)
		if match := oomKills.FindSubmatch(text); match != nil {
			count, _ = strconv.Atoi(string(match[1]))
		}
	}
	return count
}
