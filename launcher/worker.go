package main

// A worker runs step after step for one workflow. It runs each at most once, however often it is
// sent, and keeps each result until it is released.

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	retiredMessage = "The worker has retired" // It held no step, so none has been lost.
	// A step that ends sooner is never shown as running, which saves the controller a write.
	briefTime = 200 * time.Millisecond
	// How long a worker that is told to end waits for its results to be stored.
	releaseTime = 15 * time.Second

	setDumpable = 4 // PR_SET_DUMPABLE
)

// Job is one step. src/tiphys/pods/workers/protocol.py explains each field.
type Job struct {
	ID           string
	Name         string
	Record       json.RawMessage
	Seconds      float64
	GraceSeconds float64

	Command   []string
	Variables []Variable
	Script    *string
	Plan      json.RawMessage
	Inputs    map[string]string
	Outputs   []string

	Stage   json.RawMessage `json:",omitempty"`
	Collect json.RawMessage `json:",omitempty"`
	Task    json.RawMessage `json:",omitempty"`
}

// End has the fields of a container's state in Kubernetes.
type End struct {
	ExitCode   int    `json:"exitCode"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
	StartedAt  string `json:"startedAt"`
	FinishedAt string `json:"finishedAt"`
}

// State is how far one step is: "waiting", "running", "ended", "refused" or "released".
type State struct {
	Phase    string          `json:"phase"`
	Progress string          `json:"progress,omitempty"`
	Record   json.RawMessage `json:"record,omitempty"`
	Ends     map[string]End  `json:"ends,omitempty"`
	EndedBy  string          `json:"endedBy,omitempty"` // "stop", "deadline" or "signal".
	Seconds  float64         `json:"seconds,omitempty"`
	Why      string          `json:"why,omitempty"` // For which no worker could run it.
	IsSpent  bool            `json:"isSpent,omitempty"`
}

// attempt is what the code that runs a job shares with the worker.
type attempt struct {
	stop    chan struct{}
	running func(progress string)

	once    sync.Once
	endedBy string // To be read only after `stop` is closed.
}

func (a *attempt) end(by string) {
	a.once.Do(func() {
		a.endedBy = by
		close(a.stop)
	})
}

// stoppedBy is empty while nothing has stopped it.
func (a *attempt) stoppedBy() string {
	select {
	case <-a.stop:
		return a.endedBy
	default:
		return ""
	}
}

type worker struct {
	run   func(*Job, *attempt) State
	slots chan struct{}
	exit  chan struct{}

	lock      sync.Mutex
	replies   replies
	states    map[string]State
	released  map[string]bool
	attempts  map[string]*attempt
	isSpent   bool // It takes no more steps.
	hasFailed bool
}

// serve returns the worker's exit code, which is 1 if a step has failed, for `podGC`.
func serve(plan *Plan, command []string) int {
	// Otherwise a step could read its orders and variables, or give it orders, through /proc.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setDumpable, 0, 0); errno != 0 {
		complain(errno)
		return ownFailure
	}
	signals := catchSignals()
	if plan.Worker == "behind" {
		return serveHelper(plan, signals)
	}
	w := &worker{
		slots:    make(chan struct{}, max(plan.Slots, 1)),
		exit:     make(chan struct{}, 1),
		replies:  replies{to: os.Stderr},
		states:   map[string]State{},
		released: map[string]bool{},
		attempts: map[string]*attempt{},
	}
	orders, broken := os.Stdin, make(chan error, 2)
	var err error
	if w.run, err = newRunner(plan, command, signals, broken); err != nil {
		complain(err)
		return ownFailure
	}
	go readOrders(orders, w.take)

	select {
	case <-w.exit:
		return w.retire(plan)
	case err = <-broken:
		complain(err)
	case <-signals.stop:
	}
	w.endAll()
	for giveUp := time.Now().Add(releaseTime); time.Now().Before(giveUp); time.Sleep(pollTime) {
		if running, held := w.count(); running > 0 && err == nil {
			giveUp = time.Now().Add(releaseTime)
		} else if held == 0 {
			break
		}
	}
	if err != nil {
		return ownFailure
	}
	return w.retire(plan)
}

func newRunner(plan *Plan, command []string, signals *signals, broken chan<- error) (func(*Job, *attempt) State, error) {
	if plan.Worker == "alone" {
		steps, err := newSteps(plan)
		return steps.runAlone, err
	}
	executor, err := startExecutor(command, broken)
	if err != nil || plan.Worker == "agent" {
		return func(job *Job, a *attempt) State { return executor.runTask(plan, job, a) }, err
	}
	helper, err := connectHelper(plan, executor, signals, broken)
	return helper.run, err
}

func (w *worker) take(order *Order) {
	w.lock.Lock()
	defer w.lock.Unlock()
	switch {
	case order.Key != nil:
		w.replies.useKey(order.Key)
		w.replies.send(Reply{IsWhole: true, IsSpent: w.isSpent, States: w.states})
	case order.Run != nil:
		w.accept(order.Run)
	case order.Stop != "":
		if a := w.attempts[order.Stop]; a != nil {
			a.end("stop")
		} else if !w.repeat(order.Stop) {
			w.set(order.Stop, State{Phase: "ended", EndedBy: "stop"})
		}
	case order.Release != "":
		if a := w.attempts[order.Release]; a != nil {
			a.end("stop")
		}
		delete(w.states, order.Release)
		w.released[order.Release] = true
	case order.Quit && w.isEmpty():
		w.isSpent = true
		select {
		case w.exit <- struct{}{}:
		default:
		}
	}
}

// repeat says again what has become of the step. It is false if the step is new.
func (w *worker) repeat(id string) bool {
	state, isKnown := w.states[id]
	if w.released[id] {
		state, isKnown = State{Phase: "released"}, true
	}
	if isKnown {
		w.replies.send(Reply{IsSpent: w.isSpent, States: map[string]State{id: state}})
	}
	return isKnown
}

func (w *worker) set(id string, state State) {
	if !w.released[id] {
		w.states[id] = state
		w.repeat(id)
	}
}

func (w *worker) accept(job *Job) {
	if w.repeat(job.ID) {
		return
	}
	if w.isSpent {
		w.set(job.ID, State{Phase: "refused"})
		return
	}
	a := &attempt{stop: make(chan struct{})}
	a.running = func(progress string) {
		time.AfterFunc(briefTime, func() {
			w.lock.Lock()
			defer w.lock.Unlock()
			if w.attempts[job.ID] == a {
				w.set(job.ID, State{Phase: "running", Progress: progress})
			}
		})
	}
	w.states[job.ID], w.attempts[job.ID] = State{Phase: "waiting"}, a
	go w.carryOut(job, a)
}

func (w *worker) carryOut(job *Job, a *attempt) {
	w.slots <- struct{}{}
	defer func() { <-w.slots }()
	if job.Seconds > 0 {
		defer time.AfterFunc(seconds(job.Seconds), func() { a.end("deadline") }).Stop()
	}
	began, state := time.Now(), State{Phase: "ended", EndedBy: a.stoppedBy()}
	if state.EndedBy == "" {
		state = w.run(job, a)
	}
	if state.Phase == "" { // Its other container has died, and the pod's status will say why.
		return
	}
	state.Record, state.Seconds = job.Record, time.Since(began).Seconds()

	w.lock.Lock()
	defer w.lock.Unlock()
	delete(w.attempts, job.ID)
	w.isSpent = w.isSpent || state.IsSpent
	for _, end := range state.Ends {
		w.hasFailed = w.hasFailed || end.ExitCode != 0
	}
	w.set(job.ID, state)
}

func (w *worker) endAll() {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.isSpent = true
	for _, a := range w.attempts {
		a.end("signal")
	}
	w.replies.send(Reply{IsSpent: true})
}

// count leaves out a step that the pod's end cut short, since its report must wait for that end.
func (w *worker) count() (running, held int) {
	w.lock.Lock()
	defer w.lock.Unlock()
	for _, state := range w.states {
		if state.Phase == "ended" && state.EndedBy != "signal" {
			held++
		}
	}
	return len(w.attempts), held
}

func (w *worker) isEmpty() bool {
	for _, state := range w.states {
		if state.Phase != "refused" {
			return false
		}
	}
	return len(w.attempts) == 0
}

func (w *worker) retire(plan *Plan) int {
	w.lock.Lock() // For good: no order may be taken after this.
	message := ""
	if w.isEmpty() {
		message = retiredMessage
	}
	if err := os.WriteFile(plan.MessageFile, []byte(message), 0o666); err != nil {
		complain(err)
	}
	if w.hasFailed || message == "" {
		return 1
	}
	return 0
}

// markLog shows where a step's lines begin or end. src/tiphys/pods/workers/log.py reads the marks.
func markLog(edge string, job *Job) string {
	return fmt.Sprintf("\x1etiphys-step %s %s\n", edge, job.Name)
}

func newEnd(code int, message string, began time.Time) End {
	reason := "Error"
	if code == 0 {
		reason = "Completed"
	}
	format := func(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
	return End{code, reason, message, format(began), format(time.Now())}
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
