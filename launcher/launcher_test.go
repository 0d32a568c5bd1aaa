package main

// These tests run the real program, by starting the test binary again with a plan.

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv(planVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

type pod struct {
	t      *testing.T
	folder string
	env    []string
}

type container struct {
	*exec.Cmd
	t       *testing.T
	message string
	log     bytes.Buffer
}

func newPod(t *testing.T) *pod {
	return &pod{t: t, folder: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH"), "ARGO_POD_UID=uid"}}
}

func (p *pod) path(name string) string { return filepath.Join(p.folder, name) }

func (p *pod) start(plan Plan, script string) *container {
	plan.Version, plan.Folder, plan.AccountFolder = planVersion, p.path("run"), p.path("account")
	if plan.Container == "" {
		plan.Container = "main"
	}
	plan.SafeBytes, plan.MostBytes = 2048, 4096
	plan.MessageFile = p.path(plan.Container + ".message")
	c := &container{Cmd: exec.Command(os.Args[0]), t: p.t, message: plan.MessageFile}
	if script != "" {
		c.Args = append(c.Args, "sh", "-c", script)
	}
	c.Path, _ = os.Executable()
	c.Dir, c.Stdout, c.Stderr, c.WaitDelay = p.folder, &c.log, &c.log, time.Second
	c.Env = append([]string{planVariable + "=" + string(encode(plan))}, p.env...)
	if err := c.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = c.Process.Kill() })
	return c
}

func (p *pod) awaitFile(name string) {
	for giveUp := time.Now().Add(time.Minute); !exists(p.path(name)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			p.t.Fatal("still no", name)
		}
	}
}

func (c *container) end(code int) Report {
	c.t.Helper()
	_ = c.Wait()
	if got := c.ProcessState.ExitCode(); got != code {
		c.t.Fatalf("exit code %d, not %d: %s", got, code, c.log.String())
	}
	envelope, err := os.ReadFile(c.message)
	if err != nil || len(envelope) > 4096 {
		c.t.Fatal("no usable termination message:", len(envelope), err)
	}
	return unseal(c.t, string(envelope))
}

func unseal(t *testing.T, envelope string) (report Report) {
	body := strings.SplitN(envelope, " ", 3)[2]
	same(t, envelope, wrap(body))
	data := []byte(body)
	if body[0] != '{' {
		data, _ = io.ReadAll(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(body))))
	}
	if err := json.Unmarshal(data, &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func holds(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in %q", part, text)
	}
}

// incompressible writes a file of that many characters, and returns them.
func (p *pod) incompressible(name string, size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	text := base64.StdEncoding.EncodeToString(data)[:size]
	_ = os.WriteFile(p.path(name), []byte(text), 0o644)
	return text
}

// serve stands in for the API server. It answers with `statuses` in turn, and then accepts.
func (p *pod) serve(statuses ...int) func() []taskResult {
	var lock sync.Mutex
	var accepted []taskResult
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if len(statuses) > 0 {
			w.WriteHeader(statuses[0])
			statuses = statuses[1:]
		} else {
			var result taskResult
			_ = json.NewDecoder(r.Body).Decode(&result)
			accepted = append(accepted, result)
			_ = os.WriteFile(p.path("accepted"), nil, 0o644)
		}
	}))
	p.t.Cleanup(server.Close)
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	p.env = append(p.env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	_ = os.Mkdir(p.path("account"), 0o755)
	_ = os.WriteFile(p.path("account/ca.crt"), authority, 0o644)
	_ = os.WriteFile(p.path("account/token"), []byte("secret\n"), 0o644)
	return func() []taskResult {
		lock.Lock()
		defer lock.Unlock()
		return accepted
	}
}

var outParameter = []Source{{Name: "p", Path: "out"}}

func TestOutputsLoseOneLineEndAndTheLogLosesNothing(t *testing.T) {
	c := newPod(t).start(Plan{Result: true, Parameters: outParameter},
		`printf 'a\n\n'; printf '<v>\n\n' >out; echo "own$TIPHYS_PLAN" >main.message; exit 3`)
	report := c.end(3)
	same(t, *report.Result, "a\n")
	same(t, report.Parameters["p"], "<v>\n")
	same(t, report.Message, "own\n")
	same(t, c.log.String(), "a\n\n")
}

func TestAMissingParameterIsAnErrorUnlessItHasADefault(t *testing.T) {
	p := newPod(t)
	same(t, p.start(Plan{Parameters: []Source{{"p", "out", true}}}, "true").end(0).Error, "")
	holds(t, p.start(Plan{Parameters: outParameter}, "true").end(0).Error, "'p': open out: no such file")
	holds(t, p.start(Plan{Parameters: outParameter}, "mkfifo out").end(0).Error, "is a pipe")
}

// delivered is the report of a step that may write a WorkflowTaskResult.
func (p *pod) delivered(plan Plan, script string) Report {
	accepted := p.serve()
	report := p.start(plan, script).end(0)
	if report.Stored == "" {
		return report
	}
	return unseal(p.t, accepted()[0].Message)
}

func TestAResultArrivesWholeUpToTheLimitOfAParameter(t *testing.T) {
	p := newPod(t)
	text := strings.Repeat("é€\"😀xy\n", outputBytes/13) // Pieces end inside characters.
	text += strings.Repeat("x", outputBytes-len(text))
	_ = os.WriteFile(p.path("text"), []byte(text), 0o644)
	same(t, *p.delivered(Plan{Result: true}, "cat text; echo").Result, text)

	report := p.delivered(Plan{Result: true}, "cat text; echo y")
	same(t, report.Result, nil)
	same(t, report.OversizedResult, outputBytes+1)
	same(t, report.Error, "")
}

func TestAResultThatCannotBeSentLeavesItsSizeAndTheOtherOutputs(t *testing.T) {
	plan := Plan{Result: true, Parameters: outParameter}
	p := newPod(t)
	p.incompressible("text", 2<<20)
	value := p.incompressible("out", 9000)
	report := p.delivered(plan, "cat text")
	same(t, report.OversizedResult, 2<<20)
	same(t, report.Parameters["p"], value)

	p = newPod(t)
	p.serve(http.StatusForbidden)
	p.incompressible("text", 9000)
	report = p.start(plan, "cat text; echo v >out; exit 3").end(3)
	same(t, report.OversizedResult, 9000)
	holds(t, report.WhyNoResult, "status 403")
	same(t, report.Error+report.Parameters["p"], "v")

	// Escaped, it is more than the controller inflates.
	same(t, newPod(t).delivered(Plan{Result: true}, "head -c 6000000 /dev/zero").OversizedResult, 6000000)
}

func TestTheHelperPassesOnTheSizeOfAnOversizedResult(t *testing.T) {
	p := newPod(t)
	p.start(Plan{HandOver: true, Result: true}, "head -c 9000000 /dev/zero").end(0)
	same(t, p.start(Plan{Container: "wait", Mains: []string{"main"}}, "").end(0).OversizedResult, 9000000)
}

func TestTheExecutorsResultTravelsAsAnyOther(t *testing.T) {
	p := newPod(t)
	p.incompressible("text", 9000)
	script := `printf '{"phase":"Succeeded","outputs":{"result":"%s"}}' "$(cat text)" >outcome`
	report := p.start(Plan{OutcomeFile: "outcome"}, script).end(0)
	same(t, report.OversizedResult, 9000)
	same(t, string(report.Outcome), `{"outputs":{},"phase":"Succeeded"}`)
}

func TestASidecarEndsWithTheStepAndFailsOnlyByItself(t *testing.T) {
	p := newPod(t)
	plan := Plan{Container: "side", SidecarOf: []string{"main"}, GraceSeconds: 600}
	p.start(plan, "exit 3").end(3)
	side := p.start(plan, "trap 'exit 1' TERM; touch side; sleep 600")
	plan.Container, plan.GraceSeconds = "deaf", 0
	deaf := p.start(plan, "trap '' TERM; touch deaf; sleep 600")
	p.awaitFile("side")
	p.awaitFile("deaf")
	p.start(Plan{}, "true").end(0)
	side.end(0)
	deaf.end(0)
}

func TestABackgroundProcessDoesNotHoldTheStep(t *testing.T) {
	p := newPod(t)
	script := `(while echo tick >&2; do sleep 0.01; done) & echo done`
	same(t, *p.start(Plan{Result: true, KeepLog: true}, script).end(0).Result, "done")
}

func TestAnUnknownCommandEndsAsUnderArgo(t *testing.T) {
	p := newPod(t)
	p.env = []string{"PATH=/nowhere"}
	holds(t, p.start(Plan{}, "true").end(ownFailure).Message, `failed to find name in PATH: exec: "sh"`)
}

func TestTheLogStandsInForAMessageWhenAsked(t *testing.T) {
	same(t, newPod(t).start(Plan{MessageOfLog: true}, "echo why >&2; exit 1").end(1).Message, "why\n")
}

func TestSigtermReachesTheCommandAndOutputsAreStillCollected(t *testing.T) {
	p := newPod(t)
	c := p.start(Plan{Parameters: outParameter, Attempts: 5}, "echo x >>out; touch ready; sleep 600")
	p.awaitFile("ready")
	_ = c.Process.Signal(syscall.SIGTERM)
	report := c.end(143)
	same(t, report.Interrupted, true)
	same(t, report.Parameters["p"], "x")
}

func TestRetriesStopAtTheFirstSuccessOrTheLimit(t *testing.T) {
	plan := Plan{Parameters: outParameter, Attempts: 3}
	same(t, newPod(t).start(plan, "printf x >>out; false").end(1).Parameters["p"], "xxx")
	same(t, newPod(t).start(plan, "printf x >>out; grep -q xx out").end(0).Parameters["p"], "xx")
}

func TestAContainerWaitsForItsDependenciesAndFailsWithThem(t *testing.T) {
	p := newPod(t)
	third := p.start(Plan{Container: "c", Dependencies: []string{"a", "b"}}, "touch ran")
	second := p.start(Plan{Container: "b", Dependencies: []string{"a"}}, "test -e first && exit 7")
	p.start(Plan{Container: "a"}, "touch first").end(0)
	second.end(7)
	same(t, third.end(ownFailure).Message, `dependency "b" exited with non-zero code: 7`)
	same(t, exists(p.path("ran")), false)
}

func TestAContainerEndsAsStoppedIfItsDependencyWasKilled(t *testing.T) {
	p := newPod(t)
	p.start(Plan{Container: "a"}, "kill -9 $$").end(137)
	p.start(Plan{Container: "b", Dependencies: []string{"a"}}, "touch ran").end(143)
	same(t, exists(p.path("ran")), false)
}

func TestTheHelperReportsForMainAndSeesItsCopies(t *testing.T) {
	p := newPod(t)
	helper := p.start(Plan{Container: "wait", Mains: []string{"main"}, OutcomeFile: "outcome"},
		`cd run; echo "[\"$(cat outputs/art/link ctr/main/combined | tr -d '\n')$(stat -c %a outputs/art/f)\"]" >../outcome`)
	main := p.start(Plan{HandOver: true, KeepLog: true, Parameters: outParameter, Copy: []string{"art", "absent"}},
		"mkdir art; printf one >art/f; chmod 640 art/f; ln -s f art/link; echo two; echo v >out")
	same(t, len(main.end(0).Parameters), 0)
	report := helper.end(0)
	same(t, report.Parameters["p"], "v")
	same(t, string(report.Outcome), `["onetwo640"]`)
}

func TestAStoppedHelperDoesNotWaitForAKilledMain(t *testing.T) {
	p := newPod(t)
	helper := p.start(Plan{Container: "wait", Mains: []string{"main"}}, "touch saved")
	p.awaitFile("run/ctr/wait")
	_ = helper.Process.Signal(syscall.SIGTERM)
	same(t, helper.end(0).Error, "container main left no report")
	same(t, exists(p.path("saved")), true)
}

func TestTheHelperSaysThatItHasStartedInTheFormAskedFor(t *testing.T) {
	said := func(variables ...string) string {
		p := newPod(t)
		p.env = append(p.env, variables...)
		p.start(Plan{HandOver: true}, "true").end(0)
		helper := p.start(Plan{Container: "wait", Mains: []string{"main"}}, "")
		helper.end(0)
		return helper.log.String()
	}
	holds(t, said(), ` level=INFO msg="Starting Workflow Executor`)
	holds(t, said(logFormatVariable+"=json"), `"msg":"Starting Workflow Executor`)
	same(t, said(logLevelVariable+"=warn"), "")
}

func TestTheInstalledLauncherIsThisProgram(t *testing.T) {
	p := newPod(t)
	p.start(Plan{Container: "init", Install: true}, "").end(0)
	installed, _ := os.Stat(p.path("run/launcher"))
	self, _ := os.Stat(os.Args[0])
	same(t, installed.Size(), self.Size())
	same(t, installed.Mode().Perm(), 0o755)
}

func TestALargeOutputWithoutRightsFailsWithItsNameAndSize(t *testing.T) {
	p := newPod(t)
	p.serve(http.StatusForbidden, http.StatusForbidden)
	fits := p.incompressible("out", 3000)
	same(t, p.start(Plan{Parameters: outParameter}, "true").end(0).Parameters["p"], fits)

	p.incompressible("out", 9000)
	report := p.start(Plan{Parameters: outParameter}, ": >main.message").end(0)
	holds(t, report.Error, "output parameter 'p' (9000 bytes)")
	holds(t, report.Error, "status 403")
	same(t, len(report.Parameters), 0)
}

func TestALargeOutputIsStoredThroughPassingFaults(t *testing.T) {
	p := newPod(t)
	accepted := p.serve(http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusConflict)
	value := p.incompressible("out", 200_000)
	report := p.start(Plan{Parameters: outParameter}, "true").end(0)
	stored := accepted()[0]
	same(t, stored.Metadata["name"], "uid")
	same(t, report.Stored, fmt.Sprintf("%x", sha256.Sum256([]byte(stored.Message))))
	same(t, unseal(t, stored.Message).Parameters["p"], value)
}

func TestProgressIsPublishedWhileTheCommandRuns(t *testing.T) {
	p := newPod(t)
	accepted := p.serve()
	p.env = append(p.env, "ARGO_PROGRESS_PATCH_TICK_DURATION=10ms")
	p.start(Plan{Progress: true},
		`printf '1/4\n3/4\n' >run/progress; until [ -e accepted ]; do sleep 0.01; done`).end(0)
	same(t, accepted()[0].Progress, "3/4")
}

func TestUsageCountsChildrenAndGivesWayToOutputs(t *testing.T) {
	p := newPod(t)
	used := p.start(Plan{}, "dd if=/dev/zero of=/dev/null bs=64M count=1; true").end(0).Used
	same(t, used.PeakKiB >= 64<<10 && !used.IsBound, true)
	same(t, p.start(Plan{HandOver: true}, "true").end(0).Used.IsBound, true)

	text := p.incompressible("large", 3000)
	report := p.start(Plan{Parameters: []Source{{Name: "p", Path: p.path("large")}}}, "true").end(0)
	same(t, report.Parameters["p"], text)
	same(t, report.Used, nil)
}
