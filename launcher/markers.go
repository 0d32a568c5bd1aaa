package main

// The containers of a pod tell each other how far they are with files in a shared folder.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	exitMarker  = "exitcode"
	aliveMarker = "alive"

	pollTime    = 50 * time.Millisecond
	beatTime    = time.Second
	silenceTime = 3 * beatTime
)

var errStopped = errors.New("stopped while waiting")

func markExit(plan *Plan, code int) error {
	return writeWhole(plan.fileOf(plan.Container, exitMarker), func(to io.Writer) error {
		_, err := io.WriteString(to, strconv.Itoa(code))
		return err
	})
}

// writeWhole never lets a reader see half of the file.
func writeWhole(name string, write func(io.Writer) error) error {
	file, err := os.Create(name + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

func awaitFile(name string, signals *signals) ([]byte, error) {
	for {
		if data, err := os.ReadFile(name); err == nil {
			return data, nil
		}
		select {
		case <-signals.stop:
			return nil, errStopped
		case <-time.After(pollTime):
		}
	}
}

// Out of memory, a dependency's launcher may be killed with its command, or may outlive it. In the
// first case it leaves no marker, and the controller stops the pod. The second must end alike.
var errKilledDependency = errors.New("a dependency was killed")

func awaitDependencies(plan *Plan, signals *signals) error {
	for _, name := range plan.Dependencies {
		code, err := awaitFile(plan.fileOf(name, exitMarker), signals)
		if err != nil {
			return err
		}
		if string(code) == "137" {
			return errKilledDependency
		}
		if string(code) != "0" {
			return fmt.Errorf("dependency %q exited with non-zero code: %s", name, code)
		}
	}
	return nil
}

// awaitMains waits, in the helper, for the main containers. When the pod is stopped it goes on
// waiting for those that are still shutting down, but not for one that was killed.
func awaitMains(plan *Plan, signals *signals) {
	for _, name := range plan.Mains {
		exit := plan.fileOf(name, exitMarker)
		if _, err := awaitFile(exit, signals); err == nil {
			continue
		}
		for !exists(exit) && isFresh(plan.fileOf(name, aliveMarker)) {
			time.Sleep(pollTime)
		}
	}
}

// endWithStep stops a sidecar's command once the step's own containers have ended, as the kubelet
// would. The pod then ends without a call to the API server, which a quota or a webhook may refuse.
func endWithStep(plan *Plan, signals *signals) {
	for _, name := range plan.SidecarOf {
		if _, err := awaitFile(plan.fileOf(name, exitMarker), signals); err != nil {
			return
		}
	}
	signals.handle(syscall.SIGTERM)
	time.Sleep(time.Duration(plan.GraceSeconds) * time.Second)
	signals.handle(syscall.SIGKILL)
}

func beat(plan *Plan) {
	_ = os.MkdirAll(plan.folderOf(plan.Container), 0o777)
	for ; ; time.Sleep(beatTime) {
		_ = os.WriteFile(plan.fileOf(plan.Container, aliveMarker), []byte{'\n'}, 0o666)
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func isFresh(name string) bool {
	info, err := os.Stat(name)
	return err == nil && time.Since(info.ModTime()) < silenceTime
}

// pause holds the container for someone who debugs it, until they create the marker.
func pause(plan *Plan, variable, marker string, signals *signals) error {
	if os.Getenv(variable) != "true" {
		return nil
	}
	_, err := awaitFile(plan.fileOf(plan.Container, marker), signals)
	return err
}
