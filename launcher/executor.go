package main

// A worker starts the executor once, since Python takes longer to start than a short step to run.
// src/tiphys/executor/serving.py is the other end.

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

type request struct {
	ID   string          `json:"id"`
	Verb string          `json:"verb"` // "stage", "collect", "run" or "cancel".
	Task json.RawMessage `json:"task,omitempty"`
}

// answer has an outcome if it is the last for its request.
type answer struct {
	ID       string
	Progress string
	ExitCode int
	Message  string
	Log      string
	Outcome  json.RawMessage
}

type executor struct {
	lock    sync.Mutex
	to      *json.Encoder
	waiting sync.Map // From a request's ID to its channel.
}

func startExecutor(command []string, broken chan<- error) (*executor, error) {
	process := exec.Command(command[0], command[1:]...)
	process.Stderr = os.Stdout
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		return nil, err
	}
	e, from := &executor{to: json.NewEncoder(in)}, json.NewDecoder(out)
	if err := from.Decode(&answer{}); err != nil { // It says when it is ready.
		return nil, fmt.Errorf("the executor did not start: %w", process.Wait())
	}
	go func() {
		for {
			var next answer
			if from.Decode(&next) != nil {
				broken <- fmt.Errorf("the executor has ended: %w", process.Wait())
				return
			}
			if channel, isWanted := e.waiting.Load(next.ID); isWanted {
				channel.(chan answer) <- next
			}
		}
	}()
	return e, nil
}

func (e *executor) send(each request) {
	e.lock.Lock()
	defer e.lock.Unlock()
	_ = e.to.Encode(each) // If it has ended, the reader says so.
}

// ask always waits for the last answer, which a cancelled request gets too.
func (e *executor) ask(job *Job, verb string, task json.RawMessage, stop <-chan struct{}, running func(string)) answer {
	id, answers := verb+" "+job.ID, make(chan answer, 1)
	e.waiting.Store(id, answers)
	defer e.waiting.Delete(id)
	e.send(request{id, verb, task})
	for {
		select {
		case <-stop:
			e.send(request{ID: id, Verb: "cancel"})
			stop = nil
		case next := <-answers:
			if next.Outcome == nil {
				running(next.Progress)
				continue
			}
			if next.Log != "" {
				fmt.Print(markLog("begins", job) + next.Log + markLog("ends", job))
			}
			return next
		}
	}
}

// runTask runs an http or a plugin step.
func (e *executor) runTask(plan *Plan, job *Job, a *attempt) State {
	began := time.Now()
	last := e.ask(job, "run", job.Task, a.stop, a.running)
	state := State{Phase: "ended"}
	if last.ExitCode != 0 {
		state.EndedBy = a.stoppedBy()
	}
	report := &Report{Interrupted: state.EndedBy != ""}
	report.setOutcome(last.Outcome)
	state.Ends = map[string]End{plan.Container: newEnd(last.ExitCode, wholeEnvelope(report), began)}
	return state
}

// wholeEnvelope is bound only by what a workflow can hold, since no kubelet carries it.
func wholeEnvelope(report *Report) string {
	return envelopeFor(&Plan{SafeBytes: storedBytes, MostBytes: storedBytes}, report)
}
