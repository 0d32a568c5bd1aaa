package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	planVariable = "TIPHYS_PLAN"
	planVersion  = 1
)

// Plan says what one container's launcher does. src/tiphys/pods/plan.py explains each field.
type Plan struct {
	Version   int
	Container string
	Folder    string

	Install      bool
	Dependencies []string
	Mains        []string
	SidecarOf    []string
	GraceSeconds int
	Attempts     int
	RetrySeconds float64

	Parameters  []Source
	Result      bool
	KeepLog     bool
	Copy        []string
	ShareCopies bool
	OutcomeFile string
	HandOver    bool
	Progress    bool

	Worker     string
	Slots      int
	Volumes    []string
	Scratch    []string
	ScriptFile string

	MessageFile   string
	MessageOfLog  bool
	SafeBytes     int
	MostBytes     int
	Namespace     string
	Pod           string
	Labels        map[string]string
	AccountFolder string

	podUID string
}

// Source is the file that an output parameter is read from.
type Source struct {
	Name     string
	Path     string
	Optional bool
}

// takePlan reads the plan, and hides it from the command. A value of "@FILE" names a file.
func takePlan() (*Plan, error) {
	text := []byte(os.Getenv(planVariable))
	if len(text) == 0 {
		return nil, fmt.Errorf("%s is not set: only the Tiphys controller starts this program", planVariable)
	}
	if text[0] == '@' {
		var err error
		if text, err = os.ReadFile(string(text[1:])); err != nil {
			return nil, err
		}
	}
	plan, err := parsePlan(text)
	return plan, errors.Join(err, os.Unsetenv(planVariable))
}

func parsePlan(text []byte) (*Plan, error) {
	plan := &Plan{
		Folder:        "/var/run/argo",
		MessageFile:   "/dev/termination-log",
		AccountFolder: "/var/run/secrets/kubernetes.io/serviceaccount",
		SafeBytes:     4096,
		MostBytes:     4096,
		podUID:        os.Getenv("ARGO_POD_UID"),
	}
	if err := json.Unmarshal(text, plan); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", planVariable, err)
	}
	if plan.Version != planVersion {
		return nil, fmt.Errorf("the plan has version %d, not %d: give the controller and the executor the same image",
			plan.Version, planVersion)
	}
	return plan, nil
}

// folderOf is where a container leaves its markers, for the pod's other containers.
func (plan *Plan) folderOf(container string) string {
	return filepath.Join(plan.Folder, "ctr", container)
}

func (plan *Plan) fileOf(container, name string) string {
	return filepath.Join(plan.folderOf(container), name)
}
