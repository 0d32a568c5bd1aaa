package main

// Running one step in a worker. It gets a launcher of its own, as it would in a pod of its own.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

const setChildSubreaper = 36 // PR_SET_CHILD_SUBREAPER

var oomKills = regexp.MustCompile(`oom_kill (\d+)`)

type steps struct {
	plan     *Plan
	launcher string
	files    *files
	hasRun   bool
}

func newSteps(plan *Plan) (*steps, error) {
	// So that all which a step leaves running becomes our child, even if we are no first process.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return nil, errno
	}
	launcher, err := os.Executable()
	return &steps{plan: plan, launcher: launcher, files: newFiles(plan)}, err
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
	code, err := s.launch(job, a)
	state := State{Phase: "ended", EndedBy: a.stoppedBy(), IsSpent: !killLeftovers()}
	fmt.Print(markLog("ends", job))

	message, _ := os.ReadFile(s.plan.MessageFile)
	_ = os.Truncate(s.plan.MessageFile, 0) // Or the worker's own end would show it.
	if err != nil {
		code, message = ownFailure, []byte(err.Error())
	}
	end := newEnd(code, string(message), began)
	if countOOMKills() > kills {
		state.IsSpent = true
		if code != 0 {
			end.Reason = "OOMKilled"
		}
	}
	state.Ends = map[string]End{s.plan.Container: end}
	return state
}

func (s *steps) launch(job *Job, a *attempt) (int, error) {
	if err := s.files.provide(job); err != nil {
		return 0, err
	}
	variables, command := environmentOf(job, os.Environ())
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer nothing.Close()
	process, err := os.StartProcess(s.launcher, append([]string{s.launcher}, command...), &os.ProcAttr{
		Env:   append(variables, planVariable+"="+string(job.Plan)),
		Files: []*os.File{nothing, os.Stdout, os.Stdout},
	})
	if err != nil {
		return 0, fmt.Errorf("failed to start command: %w", err)
	}
	defer process.Release()
	a.running("")

	ended, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case <-a.stop:
			_ = syscall.Kill(process.Pid, syscall.SIGTERM)
		case <-ended:
			return
		}
		select {
		case <-time.After(seconds(job.GraceSeconds)):
			_ = syscall.Kill(process.Pid, syscall.SIGKILL)
		case <-ended:
		}
	}()
	code, err := reapUntil(process.Pid)
	close(ended)
	<-watched
	return code, err
}

// killLeftovers is false if some process outlives it, as one may that has become another user.
func killLeftovers() bool {
	for giveUp := time.Now().Add(5 * time.Second); time.Now().Before(giveUp); {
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
