package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// install puts this program where the pod's other containers can run it.
func install(plan *Plan) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return copyFile(self, filepath.Join(plan.Folder, "launcher"), 0o755)
}

// copyOutput copies an output artifact to where the helper sees it. The helper knows whether an
// absent one is a fault.
func copyOutput(plan *Plan, path string) error {
	source, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	target := filepath.Join(plan.Folder, "outputs", filepath.Join("/", path))
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	shared, err := os.Stat(plan.Folder)
	if err != nil {
		return err
	}
	return copier{shared: shared, readable: plan.ShareCopies}.copy(source, target)
}

type copier struct {
	shared   fs.FileInfo // Never copied, since the copy is made inside it.
	readable bool        // The helper runs as another user, who is not root.
}

func (c copier) copy(source, target string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	if c.readable {
		mode |= 0o004
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case info.Mode().IsRegular():
		err = copyFile(source, target, mode)
	case info.IsDir() && (c.shared == nil || !os.SameFile(info, c.shared)):
		err = c.copyFolder(source, target, mode)
	default: // Sockets, pipes and devices have no content to save.
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chtimes(target, info.ModTime(), info.ModTime())
}

func (c copier) copyFolder(source, target string, mode fs.FileMode) error {
	if err := os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.copy(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())); err != nil {
			return err
		}
	}
	if c.readable {
		mode |= 0o001
	}
	return os.Chmod(target, mode)
}

func copyFile(source, target string, mode fs.FileMode) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
