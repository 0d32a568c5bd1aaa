package main

// A worker whose steps have artifacts takes its orders in the `wait` container, which alone has the
// repository's Secrets. That has the step's own container run each command, over one connection.

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// instruction has one of its fields. "Prepare" and "Run" are answered with a State.
type instruction struct {
	Prepare *Job
	Run     bool
	StopBy  string
}

func socketOf(plan *Plan) string { return filepath.Join(plan.Folder, "worker.sock") }

type helper struct {
	plan     *Plan
	executor *executor
	to       *json.Encoder
	states   chan State
}

func connectHelper(plan *Plan, executor *executor, signals *signals, broken chan<- error) (*helper, error) {
	connection, err := net.Dial("unix", socketOf(plan))
	for ; err != nil; connection, err = net.Dial("unix", socketOf(plan)) {
		if signals.stopping() {
			return nil, errStopped
		}
		time.Sleep(pollTime)
	}
	h := &helper{plan, executor, json.NewEncoder(connection), make(chan State)}
	go func() {
		for from := json.NewDecoder(connection); ; {
			var state State
			if from.Decode(&state) != nil {
				close(h.states)
				broken <- errors.New("the step's container has ended")
				return
			}
			h.states <- state
		}
	}()
	return h, nil
}

func (h *helper) run(job *Job, a *attempt) State {
	own := *job
	own.Stage, own.Collect = nil, nil
	_ = h.to.Encode(instruction{Prepare: &own})
	if state := <-h.states; state.Phase != "waiting" {
		return state
	}
	if job.Stage != nil {
		began := time.Now()
		for _, source := range job.Inputs {
			defer os.RemoveAll(source)
		}
		staged := h.executor.ask(job, "stage", job.Stage, a.stop, func(string) {})
		if staged.ExitCode != 0 {
			// A download that was cancelled may still write its files.
			by, end := a.stoppedBy(), newEnd(staged.ExitCode, staged.Message, began)
			return State{Phase: "ended", EndedBy: by, IsSpent: by != "", Ends: map[string]End{"init": end}}
		}
	}
	state := h.runCommand(a)
	if state.Phase != "ended" || job.Collect == nil {
		return state
	}
	began, report := time.Now(), &Report{}
	takeOver(h.plan, "main", report)
	// As in a pod of its own, a step that was stopped has its grace period to save outputs.
	giveUp := &attempt{stop: make(chan struct{})}
	defer giveUp.end("")
	go func() {
		select {
		case <-a.stop:
			time.AfterFunc(seconds(job.GraceSeconds), func() { giveUp.end("stop") })
		case <-giveUp.stop:
		}
	}()
	collected := h.executor.ask(job, "collect", job.Collect, giveUp.stop, func(string) {})
	report.setOutcome(collected.Outcome)
	state.IsSpent = state.IsSpent || giveUp.stoppedBy() != ""
	state.Ends[h.plan.Container] = newEnd(collected.ExitCode, wholeEnvelope(report), began)
	return state
}

func (h *helper) runCommand(a *attempt) State {
	_ = h.to.Encode(instruction{Run: true})
	a.running("")
	select {
	case state := <-h.states:
		return state
	case <-a.stop:
		_ = h.to.Encode(instruction{StopBy: a.endedBy})
		return <-h.states
	}
}

// serveHelper is the step's container's part. No step can connect, since none runs until `wait` has.
func serveHelper(plan *Plan, signals *signals) int {
	steps, err := newSteps(plan)
	var connection net.Conn
	if err == nil {
		connection, err = acceptOne(socketOf(plan), signals)
	}
	if err != nil {
		complain(err)
		return ownFailure
	}
	from, to := json.NewDecoder(connection), json.NewEncoder(connection)
	var job *Job
	a := &attempt{stop: make(chan struct{})}
	for {
		var next instruction
		if from.Decode(&next) != nil {
			return 0
		}
		switch {
		case next.Prepare != nil:
			job = next.Prepare
			state := steps.prepare(job)
			if state.Phase == "" {
				state.Phase = "waiting"
			}
			_ = to.Encode(state)
		case next.Run:
			a = &attempt{stop: make(chan struct{}), running: func(string) {}}
			go func(job *Job, a *attempt) { _ = to.Encode(steps.run(job, a)) }(job, a)
		default:
			a.end(next.StopBy)
		}
	}
}

func acceptOne(socket string, signals *signals) (net.Conn, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go func() {
		<-signals.stop
		listener.Close()
	}()
	return listener.Accept()
}
