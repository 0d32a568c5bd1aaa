package main

// These tests are a worker's controller: they give it orders and read its replies.

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

type controller struct {
	*pod
	process *exec.Cmd
	plan    Plan
	orders  io.Writer
	lines   *bufio.Scanner
	session replies
	log     bytes.Buffer
}

func newController(t *testing.T, env ...string) *controller {
	c := &controller{pod: newPod(t)}
	c.plan = Plan{Version: planVersion, Container: "main", Folder: c.path("run"), MessageFile: c.path("message")}
	c.plan.SafeBytes, c.plan.MostBytes = storedBytes, storedBytes
	plan := c.plan
	plan.Worker, plan.Scratch, plan.Volumes = "alone", []string{c.path("scratch")}, []string{c.path("volume")}
	program, _ := os.Executable()
	c.process = exec.Command(program)
	c.process.Dir, c.process.Stdout, c.process.WaitDelay = c.folder, &c.log, time.Second
	c.process.Env = slices.Concat(c.env, env, []string{planVariable + "=" + string(encode(plan))})
	c.orders, _ = c.process.StdinPipe()
	from, _ := c.process.StderrPipe()
	c.lines = bufio.NewScanner(from)
	if err := c.process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.process.Process.Kill() })
	c.greet("a")
	return c
}

func (c *controller) send(order Order) { fmt.Fprintf(c.orders, "\n%s\n", wrap(string(encode(order)))) }

// next passes over the replies that are for an earlier controller.
func (c *controller) next() (reply Reply) {
	for c.lines.Scan() {
		sealed, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.lines.Text(), replyMark))
		size := min(len(sealed), c.session.cipher.NonceSize())
		if text, err := c.session.cipher.Open(nil, sealed[:size], sealed[size:], nil); err == nil {
			_ = json.Unmarshal(text, &reply)
			return reply
		}
	}
	c.t.Fatal("the worker has ended")
	return reply
}

func (c *controller) greet(letter string) Reply {
	key := bytes.Repeat([]byte(letter), 32)
	c.session.useKey(key)
	c.send(Order{Key: key})
	return c.next()
}

func (c *controller) job(id, script string) *Job {
	return &Job{ID: id, Name: id, Command: []string{"sh", "-c", script}, Plan: encode(c.plan), GraceSeconds: 5}
}

func (c *controller) await(id, phase string) State {
	for {
		if state := c.next().States[id]; state.Phase == phase {
			return state
		}
	}
}

func (c *controller) run(job *Job) State {
	c.send(Order{Run: job})
	return c.await(job.ID, "ended")
}

func (c *controller) exit() int {
	_ = c.process.Wait()
	return c.process.ProcessState.ExitCode()
}

func (c *controller) read(name string) string {
	text, _ := os.ReadFile(c.path(name))
	return string(text)
}

func TestAStepRunsOnceHoweverOftenAndByWhomeverItIsSent(t *testing.T) {
	c := newController(t)
	job := c.job("s", "echo ran >>count; exit 3")
	c.send(Order{Run: job})
	same(t, c.run(job).Ends["main"].ExitCode, 3)
	same(t, c.greet("b").States["s"].Ends["main"].ExitCode, 3)
	same(t, c.run(job).Ends["main"].ExitCode, 3)
	c.send(Order{Release: "s"})
	c.send(Order{Run: job})
	c.await("s", "released")
	same(t, c.read("count"), "ran\n")
}

func TestAStepThatWasStoppedBeforeItCameNeverRuns(t *testing.T) {
	c := newController(t)
	c.send(Order{Stop: "s"})
	same(t, c.run(c.job("s", "touch ran")).EndedBy, "stop")
	c.run(c.job("next", "true"))
	same(t, exists(c.path("ran")), false)
}

func TestAnOrderThatWasCutShortIsPassedOver(t *testing.T) {
	c := newController(t)
	line := wrap(string(encode(Order{Run: c.job("cut", "touch cut")})))
	fmt.Fprint(c.orders, line[:len(line)-1])
	fmt.Fprint(c.orders, "\n"+strings.Replace(line, "touch", "mkdir", 1))
	c.run(c.job("whole", "true"))
	same(t, len(c.greet("b").States), 1)
}

func TestAStepFindsNothingOfTheLastAtItsPathsOrAmongItsVariables(t *testing.T) {
	c := newController(t, valuePrefix+"0=secret")
	first := c.job("first", `mkdir -p scratch out/deep; echo "$S $T" | tee seen out/deep/f >scratch/f; chmod 500 out/deep`)
	first.Variables = []Variable{{Name: "S", From: valuePrefix + "0"}, {Name: "T", Value: "$(S)$$(S)$(U)"}}
	first.Outputs = []string{c.path("out")}
	same(t, c.run(first).Ends["main"].ExitCode, 0)
	same(t, c.read("seen"), "secret secret$(S)$(U)\n")

	second := c.job("second", "test ! -e out && test ! -e scratch/f && ! env | grep secret")
	second.Outputs = first.Outputs
	same(t, c.run(second).Ends["main"].ExitCode, 0)
}

func TestAStepCanMakeTheFolderOfItsOutputAgainButAVolumeKeepsItsOwn(t *testing.T) {
	c := newController(t)
	_ = os.Mkdir(c.path("volume"), 0o777)
	whole := c.job("whole", "mkdir above")
	whole.Outputs = []string{c.path("above")}
	c.run(whole)
	for _, id := range []string{"first", "second"} {
		job := c.job(id, "mkdir above above/out && mkdir -p volume/v && touch above/out/f volume/v/"+id)
		job.Outputs = []string{c.path("above/out/f"), c.path("volume/v/" + id)}
		same(t, c.run(job).Ends["main"].ExitCode, 0)
	}
	same(t, exists(c.path("volume/v/first")), true)
}

func TestWhatAStepLeavesRunningIsKilled(t *testing.T) {
	c := newController(t)
	same(t, c.run(c.job("s", "(setsid sleep 600 >/dev/null 2>&1 & echo $! >pid)")).IsSpent, false)
	same(t, exists("/proc/"+strings.TrimSpace(c.read("pid"))), false)
}

func TestAStepEndsAtItsDeadlineWithNoController(t *testing.T) {
	c := newController(t)
	job := c.job("s", "sleep 600")
	job.Seconds = 0.1
	same(t, c.run(job).EndedBy, "deadline")
}

func TestAWorkerQuitsOnlyOnceItsResultsAreReleased(t *testing.T) {
	c := newController(t)
	c.run(c.job("s", "printf words"))
	c.send(Order{Quit: true})
	same(t, c.greet("b").IsSpent, false)
	c.send(Order{Release: "s"})
	c.send(Order{Quit: true})
	same(t, c.exit(), 0)
	same(t, c.read("message"), retiredMessage)
	same(t, c.log.String(), "\x1etiphys-step begins s\nwords\x1etiphys-step ends s\n")
}

func TestASignalEndsTheRunningStepAndTheWorkerDoesNotPassForRetired(t *testing.T) {
	c := newController(t)
	c.send(Order{Run: c.job("s", "sleep 600")})
	c.await("s", "running")
	_ = c.process.Process.Signal(syscall.SIGTERM)
	same(t, c.await("s", "ended").EndedBy, "signal")
	same(t, c.exit(), 1)
	same(t, c.read("message"), "")
}

func TestAStepThatIgnoresSIGTERMIsKilledAfterItsGraceAndTheWorkerGoesOn(t *testing.T) {
	c := newController(t)
	job := c.job("deaf", "trap '' TERM; touch trapped; sleep 600")
	job.GraceSeconds = 0.1
	c.send(Order{Run: job})
	for !exists(c.path("trapped")) {
		time.Sleep(time.Millisecond)
	}
	c.send(Order{Stop: "deaf"})
	state := c.await("deaf", "ended")
	same(t, state.Ends["main"].ExitCode, 137)
	same(t, state.IsSpent, false)
	same(t, c.run(c.job("next", "true")).Ends["main"].ExitCode, 0)
}

func TestAStepsCommandIsFoundByItsOwnPathAndTheNextHasTheImagesAgain(t *testing.T) {
	c := newController(t)
	_ = os.Mkdir(c.path("bin"), 0o777)
	_ = os.WriteFile(c.path("bin/mine"), []byte("#!/bin/sh\nexit 7\n"), 0o777)
	first, second := c.job("first", ""), c.job("second", "")
	first.Command, second.Command = []string{"mine"}, []string{"mine"}
	first.Variables = []Variable{{Name: "PATH", Value: c.path("bin")}}
	same(t, c.run(first).Ends["main"].ExitCode, 7)
	same(t, c.run(second).Ends["main"].ExitCode, ownFailure)
	same(t, c.run(c.job("third", "true")).Ends["main"].ExitCode, 0)
}

func TestAStepCannotReadOrdersAndItsErrorsGoToTheLog(t *testing.T) {
	c := newController(t)
	same(t, c.run(c.job("s", "cat; echo oops >&2")).Ends["main"].ExitCode, 0)
	c.send(Order{Release: "s"})
	c.send(Order{Quit: true})
	c.exit()
	same(t, c.log.String(), "\x1etiphys-step begins s\noops\n\x1etiphys-step ends s\n")
}

func TestAStepIsNotChargedForTheStepsBeforeIt(t *testing.T) {
	c := newController(t)
	used := func(id, script string) *Used {
		var report Report
		message := c.run(c.job(id, script)).Ends["main"].Message
		_ = json.Unmarshal([]byte(message[len(wrap("")):]), &report)
		return report.Used
	}
	large := used("large", "x=$(head -c 40000000 /dev/zero | tr '\\0' x)")
	small := used("small", "true")
	same(t, large.PeakKiB > 39_000, true)
	same(t, small.PeakKiB < large.PeakKiB, true)
	same(t, small.CPUMilliseconds < large.CPUMilliseconds, true)
}
