package main

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	logTailBytes = 2048 // The kubelet's own limit for a message taken from the log.

	// A process left in the background keeps a pipe open. Once the command has ended, reading
	// stops when the pipe goes quiet, or has given more than the command can have left in it.
	quietTime   = 100 * time.Millisecond
	pipeBytes   = 1 << 20
	lingerLimit = 20 // Short reads, each of which found the pipe emptied.
)

// capture copies the command's output on its way to the container's log. Where nothing needs a
// copy, the command writes to the log itself.
type capture struct {
	result   *result
	logTail  *tail
	log      *os.File
	logFault error

	lock    sync.Mutex
	ended   atomic.Bool
	copying sync.WaitGroup
	pipes   [][2]*os.File
}

func (c *capture) open(plan *Plan) (err error) {
	if plan.Result {
		c.result = newResult()
	}
	if plan.MessageOfLog {
		c.logTail = &tail{limit: logTailBytes}
	}
	if plan.KeepLog {
		name := plan.fileOf(plan.Container, "combined")
		c.log, err = os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	}
	return err
}

// begin returns the files that one run of the command writes to.
func (c *capture) begin() (stdout, stderr *os.File, err error) {
	c.ended.Store(false)
	stdout, stderr = os.Stdout, os.Stderr
	wantsBoth := c.log != nil || c.logTail != nil
	if wantsBoth || c.result != nil {
		if stdout, err = c.tap(os.Stdout, c.result); err != nil {
			return nil, nil, err
		}
	}
	if wantsBoth {
		stderr, err = c.tap(os.Stderr, nil)
	}
	return stdout, stderr, err
}

func (c *capture) end() {
	c.ended.Store(true)
	for _, pipe := range c.pipes {
		pipe[1].Close()
		_ = pipe[0].SetReadDeadline(time.Now().Add(quietTime))
	}
	c.copying.Wait()
	for _, pipe := range c.pipes {
		pipe[0].Close()
	}
	c.pipes = nil
}

func (c *capture) tap(to io.Writer, result *result) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.pipes = append(c.pipes, [2]*os.File{reader, writer})
	c.copying.Add(1)
	go func() {
		defer c.copying.Done()
		c.copy(reader, to, result)
	}()
	return writer, nil
}

func (c *capture) copy(from *os.File, to io.Writer, result *result) {
	buffer := make([]byte, 32<<10)
	for bytesLeft, readsLeft := pipeBytes, lingerLimit; bytesLeft > 0 && readsLeft > 0; {
		ended := c.ended.Load()
		if ended {
			_ = from.SetReadDeadline(time.Now().Add(quietTime))
		}
		size, err := from.Read(buffer)
		c.keep(buffer[:size], result)
		_, _ = to.Write(buffer[:size]) // A broken log must not block the command.
		if ended {
			bytesLeft -= size
			if size < len(buffer) {
				readsLeft--
			}
		}
		// A deadline counts only if this read began with a fresh one.
		if err != nil && (ended || !os.IsTimeout(err)) {
			return
		}
	}
}

func (c *capture) keep(data []byte, result *result) {
	c.lock.Lock()
	defer c.lock.Unlock()
	result.add(data)
	c.logTail.add(data)
	if c.log != nil {
		if _, err := c.log.Write(data); err != nil {
			c.logFault = err
		}
	}
}

// tail keeps the last bytes of a stream. A nil one keeps nothing.
type tail struct {
	limit int
	data  []byte
}

func (t *tail) add(data []byte) {
	if t == nil {
		return
	}
	t.data = append(t.data, data...)
	if len(t.data) > 2*t.limit {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-t.limit:])]
	}
}

func (t *tail) text() string {
	if t == nil {
		return ""
	}
	return lastBytes(string(t.data), t.limit)
}

func lastBytes(text string, limit int) string {
	return text[max(0, len(text)-limit):]
}
