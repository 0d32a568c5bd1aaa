package main

// The steps of a worker share a filesystem, but none may take another's file for its own.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const canWrite = 2 // W_OK

type files struct {
	plan    *Plan
	began   time.Time       // What has changed since is a step's work, and the rest is the image's.
	cleared map[string]bool // The paths of inputs and outputs that have been seen.
	own     map[string]bool // The folders that are, or may be, the image's.
	inputs  []string        // Of the last step.
	made    []string        // Its inputs and outputs, or the folders above them, that were not there before it.
}

func newFiles(plan *Plan) *files {
	for _, paths := range [][]string{plan.Volumes, plan.Scratch} {
		for index, path := range paths {
			paths[index] = resolved(path)
		}
	}
	// Files are stamped by a clock that lags a little.
	began := time.Now().Add(-20 * time.Millisecond)
	return &files{plan: plan, began: began, cleared: map[string]bool{}, own: map[string]bool{}}
}

// clear leaves the step's paths and its `emptyDir` volumes as a new pod would find them.
func (f *files) clear(job *Job) error {
	folders := []string{f.plan.folderOf(f.plan.Container), filepath.Join(f.plan.Folder, "outputs")}
	for _, folder := range append(folders, f.plan.Scratch...) {
		if err := f.empty(folder, func(string, fs.FileInfo) bool { return true }); err != nil {
			return err
		}
	}
	for _, folder := range f.made {
		if err := f.remove(folder, func(string, fs.FileInfo) bool { return true }); err != nil {
			return err
		}
	}
	named, earlier := slices.Clone(job.Outputs), f.inputs
	for path := range job.Inputs {
		named = append(named, path)
	}
	f.inputs, f.made = nil, nil
	for _, path := range append(earlier, named...) {
		path, _ = filepath.Abs(path)
		// It may be a link, and then what it leads to is taken for the output too.
		for _, each := range slices.Compact([]string{resolved(path), withinFolder(path)}) {
			if err := f.clearChanged(each); err != nil {
				return fmt.Errorf("cannot clear %s: %w", path, err)
			}
		}
	}
	for _, path := range named {
		if folder := firstMissing(path); folder != "" && !f.isOnVolume(folder) {
			f.made = append(f.made, folder)
		}
	}
	return nil
}

// firstMissing is the highest part of the path that does not exist, with links followed.
func firstMissing(path string) (missing string) {
	path, _ = filepath.Abs(path)
	for ; ; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = path
	}
	if missing == "" {
		return ""
	}
	return withinFolder(missing)
}

func (f *files) clearChanged(path string) error {
	if f.isOnVolume(path) {
		return nil
	}
	isNew := !f.cleared[path]
	f.cleared[path] = true
	return f.remove(path, func(path string, info fs.FileInfo) bool {
		stamp := info.Sys().(*syscall.Stat_t).Ctim
		isChanged := time.Unix(stamp.Unix()).After(f.began)
		// A folder also changes when a file is made in it, so one that is new to us may be old.
		if info.IsDir() && (isNew || !isChanged) {
			f.own[path] = true
		}
		return isChanged && !f.own[path]
	})
}

func (f *files) remove(path string, isDoomed func(string, fs.FileInfo) bool) error {
	info, err := os.Lstat(path)
	if err != nil || slices.Contains(f.plan.Volumes, path) {
		return nil
	}
	goes := isDoomed(path, info) && !slices.Contains(f.plan.Scratch, path)
	if info.IsDir() {
		if goes {
			_ = os.Chmod(path, 0o700) // A step may have made it read-only.
		}
		if err := f.empty(path, isDoomed); err != nil {
			return err
		}
	}
	if goes {
		if err := os.Remove(path); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
	}
	return nil
}

func (f *files) empty(folder string, isDoomed func(string, fs.FileInfo) bool) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, f.remove(filepath.Join(folder, entry.Name()), isDoomed))
	}
	return err
}

// isOnVolume is true where the step's own pod would have found earlier files too.
func (f *files) isOnVolume(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if slices.Contains(f.plan.Volumes, path) || slices.Contains(f.plan.Scratch, path) {
			return true
		}
	}
	return false
}

// checkInputs says why some input cannot be put at its path. In a pod of its own, it is mounted.
func (f *files) checkInputs(job *Job) error {
	for path := range job.Inputs {
		folder := filepath.Dir(path)
		if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
			folder = path
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the image has files at %s, where an input goes", path)
		}
		if os.MkdirAll(folder, 0o777) != nil || syscall.Access(folder, canWrite) != nil {
			return fmt.Errorf("the step's user cannot write %s, where an input goes", path)
		}
	}
	return nil
}

func (f *files) provide(job *Job) error {
	if job.Script != nil {
		if err := os.WriteFile(f.plan.ScriptFile, []byte(*job.Script), 0o755); err != nil {
			return err
		}
	}
	for path := range job.Inputs {
		f.inputs = append(f.inputs, path)
	}
	slices.Sort(f.inputs) // One may lie within another.
	for _, path := range f.inputs {
		source := job.Inputs[path]
		info, err := os.Lstat(source)
		if err != nil {
			continue // It is optional, and there is none.
		}
		if !info.IsDir() {
			_ = os.Remove(path)
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777)
		if err := (copier{}).copy(source, path); err != nil {
			return fmt.Errorf("cannot copy the input %s: %w", path, err)
		}
	}
	return nil
}

// withinFolder follows the links among the path's folders, but not the path itself.
func withinFolder(path string) string {
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}
